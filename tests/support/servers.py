"""Scratch servers on loopback. As a program, it runs a command with a Postgres and a Redis of its own."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def postgres_programs():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).parent


def wait_for_port(port, seconds=120):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
    raise TimeoutError(f"Nothing listens on port {port}")


class Postgres:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"postgres://avboard@127.0.0.1:{self.port}/postgres"
        # Postgres refuses to run as root.
        self.owner = "postgres" if os.geteuid() == 0 else None
        if self.owner:
            shutil.chown(folder, self.owner)
        self.run(
            "initdb", "--auth=trust", "--username=avboard", "--encoding=UTF8", "--no-locale", "--no-sync"
        )

    def run(self, program, *arguments):
        command = [postgres_programs() / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.owner, stdout=subprocess.DEVNULL, check=True)

    def start(self):
        self.run(
            "pg_ctl", "start", "--wait", "-l", "log", "-o", f"-h 127.0.0.1 -p {self.port} -k {self.folder}"
        )

    def stop(self):
        """As a power cut would."""
        self.run("pg_ctl", "stop", "-m", "immediate")


class Server:
    process = None

    def start(self):
        self.process = subprocess.Popen(self.command, cwd=self.folder, env=os.environ | self.keys, **QUIET)
        wait_for_port(self.port)

    def stop(self):
        self.process.kill()
        self.process.wait()


class Redis(Server):
    keys = {}

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]


class SeaweedFS(Server):
    keys = {"AWS_ACCESS_KEY_ID": "scratch", "AWS_SECRET_ACCESS_KEY": "scratch-secret"}

    def __init__(self, folder):
        self.folder = folder
        ports = {
            f"{part}.port{kind}": free_port()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        }
        self.port = ports["s3.port"]
        self.environment = self.keys | {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        options = ports | {
            "ip": "127.0.0.1",
            "dir": folder,
            "s3.port.iceberg": 0,
            "s3.localSocket": folder / "s3.sock",
            "filer.localSocket": folder / "filer.sock",
            "master.telemetry": "false",
            "master.electionTimeout": "500ms",
            "master.volumeSizeLimitMB": 1000,
            "volume.max": 40,
            "volume.minFreeSpace": "10MiB",
        }
        self.command = ["weed", "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]

    def create_bucket(self, name):
        import boto3

        keys = {name.lower(): value for name, value in self.keys.items()}
        s3 = boto3.resource("s3", endpoint_url=self.environment["AWS_ENDPOINT_URL"], **keys)
        return s3.create_bucket(Bucket=name)


@contextmanager
def running(kind):
    with TemporaryDirectory() as folder:
        (server := kind(Path(folder))).start()
        try:
            yield server
        finally:
            server.stop()


if __name__ == "__main__":
    with running(Postgres) as postgres, running(Redis) as redis:
        addresses = {"AVBOARD_TEST_DATABASE_URL": postgres.url, "AVBOARD_TEST_REDIS_URL": redis.url}
        sys.exit(subprocess.run(sys.argv[1:], env=os.environ | addresses).returncode)
