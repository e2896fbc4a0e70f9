"""The bubblewrap command that confines the runner."""

import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from shutil import which

from evaluator.checkpoints.runtimes import Runtime
from evaluator.limits import MEGABYTE

RUNNER = Path(__file__).with_name("runner")
RUNNER_INSIDE, BUNDLE_INSIDE = Path("/runner"), Path("/bundle")
DEVICES = Path("/dev")
NOBODY = "65534"
# Never a whole prefix: people keep checkouts and data in /usr/src, /usr/local/share and beside a venv's lib.
SYSTEM = (
    *("/bin", "/sbin", "/lib", "/lib64", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/local/lib"),
    *("/usr/share/zoneinfo", "/etc/alternatives", "/etc/ld.so.cache"),
)
OF_A_PREFIX = ("bin", "lib", "lib64", "pyvenv.cfg")
FOR_GPUS = ("/sys", "/usr/local/cuda", "/usr/local/nvidia")
# Under root, bubblewrap's user only looks unprivileged: outside it is still root, which owns the device
# nodes and escapes the limit on processes. So root becomes nobody first. Nobody may have no way to the
# sources, such as an interpreter under /root, so they are mounted where it has, in a private namespace.
STAGING = "/dev/pts"
LEAVE_ROOT = f"""
set -e
mount -t tmpfs -o mode=755 staging {STAGING}
place=0
while [ "$1" != -- ]; do
  if [ -d "$1" ]; then mkdir {STAGING}/$place; else : > {STAGING}/$place; fi
  mount --no-mtab --rbind "$1" {STAGING}/$place
  place=$((place + 1))
  shift
done
exec setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups -- env -i "$@"
"""


def gpu_devices() -> list[Path]:
    # After a boot, CUDA makes its nodes through this setuid program, which the sandbox cannot run.
    if not (DEVICES / "nvidia-uvm").exists() and (maker := which("nvidia-modprobe")):
        subprocess.run([maker, "-u", "-c=0"], capture_output=True)
    return sorted(DEVICES.glob("nvidia*")) if any(DEVICES.glob("nvidia[0-9]*")) else []


def confine(
    command: Sequence[str],
    environment: Mapping[str, str],
    runtime: Runtime,
    bundle: Path,
    hidden: Sequence[Path],
    tmp_mb: int,
    use_gpu: bool,
) -> list[str]:
    """To be started with an empty environment, by a thread that outlives it.

    `hidden` names folders to cover, should one lie inside something that the sandbox is given.
    """
    system = [Path(path) for path in (*SYSTEM, *(FOR_GPUS if use_gpu else ["/sys/devices/system/cpu"]))]
    system = [path for path in system if path.exists()]
    own = [path for path in _runtime_paths(runtime) if not any(map(path.is_relative_to, system))]
    sources = {path: path for path in own} | {RUNNER_INSIDE: RUNNER, BUNDLE_INSIDE: bundle}
    is_root = os.geteuid() == 0

    options = ["--unshare-all", "--unshare-user", "--disable-userns", "--uid", NOBODY, "--gid", NOBODY]
    options += ["--cap-drop", "ALL", "--die-with-parent", "--new-session", "--hostname", "sandbox"]
    options += ["--proc", "/proc", "--dev", "/dev"]
    for place in ("/tmp", "/dev/shm"):
        options += ["--size", str(tmp_mb * MEGABYTE), "--tmpfs", place]
    for device in gpu_devices() if use_gpu else ():
        options += ["--dev-bind", str(device), str(device)]
    for path in system:
        options += ["--ro-bind", str(path), str(path)]
    for number, (inside, source) in enumerate(sources.items()):
        options += ["--ro-bind", f"{STAGING}/{number}" if is_root else str(source), str(inside)]
    for link in _links_to(runtime.python):
        if not any(map(link.is_relative_to, system + own)):
            options += ["--symlink", str(link.resolve()), str(link)]
    for cover in _covers(hidden, system + own):
        options += ["--tmpfs", str(cover), "--remount-ro", str(cover)]
    # Both are in memory, and would have no size limit.
    options += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/"]
    for name, value in environment.items():
        options += ["--setenv", name, value]

    confined = [which("bwrap") or "bwrap", *options, "--", *command]
    if not is_root:
        return confined
    return ["unshare", "--mount", "sh", "-c", LEAVE_ROOT, "sh", *map(str, sources.values()), "--", *confined]


def _runtime_paths(runtime: Runtime) -> list[Path]:
    paths = [prefix / part for prefix in dict.fromkeys(runtime.prefixes) for part in OF_A_PREFIX]
    return [path for path in (*paths, runtime.user_packages) if path and path.exists()]


def _links_to(python: Path) -> Iterator[Path]:
    while python.is_symlink():
        yield python
        python = Path(os.path.normpath(python.parent / python.readlink()))


def _covers(hidden: Sequence[Path], bound: Sequence[Path]) -> list[Path]:
    """A folder can show under several names, such as lib and lib64."""
    covers = {
        place / folder.resolve().relative_to(place.resolve())
        for folder in hidden
        for place in bound
        if folder.is_dir() and folder.resolve().is_relative_to(place.resolve())
    }
    return sorted(cover for cover in covers if covers.isdisjoint(cover.parents))
