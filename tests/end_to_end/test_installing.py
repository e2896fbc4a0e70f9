"""The packages work once installed away from the checkout. These tests download dependencies."""

import os
import re
import subprocess
import sys
from zipfile import ZipFile

import pytest

from tests.support.data import ROOT
from tests.support.installation import installed

pytestmark = pytest.mark.skipif(not os.environ.get("CI"), reason="Installs packages; set CI=1 to run it")


def install(folder, *arguments):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    subprocess.run(
        [*pip, "install", "--quiet", "--no-compile", "--only-binary", ":all:", *arguments], check=True
    )
    return subprocess.run([*pip, "freeze"], check=True, capture_output=True, text=True).stdout.lower()


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def test_a_git_address_installs_what_the_wheel_does(tmp_path, wheel):
    install(tmp_path / "venv", "--no-deps", f"git+{ROOT.as_uri()}")
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    with ZipFile(wheel) as built:
        names = [name for name in built.namelist() if not name.endswith("/RECORD")]
        assert [name for name in names if (packages / name).read_bytes() != built.read(name)] == []
    assert {"leaderboard/locale/zh_Hans/LC_MESSAGES/django.mo", "baselines/packing.py"} < set(names)


def test_the_installed_server_runs_the_demo(tmp_path, wheel):
    install(tmp_path / "venv", wheel)
    with installed(tmp_path, programs=tmp_path / "venv/bin") as site:
        site.serve("--demo")
        assert str(ROOT) not in site.log.read_text()
        page = site.http.get(f"{site.url}/challenges/demo/tracks/english/").text
        assert "Whisper small" in page
        assert site.api("challenges/demo/tracks/mixtures/board/").json()["count"] == 4
        assert "leaves out the track that is ranked by judges" in site.log.read_text()
        assert site.http.get(site.url + re.search(r'stylesheet" href="([^"]+)', page)[1]).status_code == 200


def test_the_client_installs_alone(tmp_path):
    packages = install(tmp_path / "venv", ROOT / "client")
    assert "avboard-client" in packages.replace("_", "-")
    assert not re.search("django|numpy", packages)
    with installed(tmp_path, programs=tmp_path / "venv/bin") as site:
        assert "avb login URL" in site.run("avb", "board", status=1).stderr
