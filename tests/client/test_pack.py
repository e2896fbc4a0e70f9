import json
import os
import tarfile
from zipfile import ZipFile

import pytest

# A build back end that needs nothing, and hands over the wheel that lies beside it.
BACK_END = """import glob, shutil
def build_wheel(wheel_directory, *args, **kwargs):
    return shutil.copy(glob.glob("*.whl")[0], wheel_directory).rpartition("/")[2]
"""
PROJECT = '[build-system]\nrequires = []\nbuild-backend = "back_end"\nbackend-path = ["."]\n'


def make_wheel(folder, name, version, *requires, tag="py3-none-any", files=()):
    folder.mkdir(exist_ok=True)
    info = f"{name}-{version}.dist-info"
    headers = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    with ZipFile(path := folder / f"{name}-{version}-{tag}.whl", "w") as wheel:
        wheel.writestr(f"{info}/METADATA", "\n".join(headers + [f"Requires-Dist: {r}" for r in requires]))
        wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        for file in (f"{name}/__init__.py", *files):
            wheel.writestr(file, tag)
    return path


@pytest.fixture
def index(tmp_path, monkeypatch):
    (folder := tmp_path / "index").mkdir()
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
    return folder


@pytest.fixture
def pack(avb, server, bundle, index):
    def run(requirements, *options):
        (bundle / "requirements.txt").write_text(requirements)
        return json.loads(avb("pack", bundle, "--json", *options).stdout)

    return run


def test_wheels_and_markers_are_the_runtimes_and_what_it_has_is_left_out(pack, bundle, index):
    fitting = "cp39-cp39-manylinux_2_28_aarch64"
    for tag in (fitting, "cp39-cp39-manylinux_2_34_aarch64", "cp311-cp311-manylinux_2_28_x86_64"):
        make_wheel(index, "fast", "1.0", "numpy>=1", tag=tag, files=["fast/.libs/a.so", "fast/.other/b.so"])
    make_wheel(index, "old", "1.0", files=["old-1.0.data/purelib/moved.py", "old-1.0.data/scripts/run"])
    requires = ["torch>=2", "old; python_version < '3.10'", "absent; platform_machine == 'x86_64'"]
    make_wheel(index, "net", "1.0", *requires, "fast; extra == 'quick'", "absent; extra == 'dev'")
    packed = pack("Net[quick]  # ours\ntorch==2.8.0+cu128\nabsent; sys_platform == 'win32'\n")
    assert packed["packed"] == {"fast": "1.0", "net": "1.0", "old": "1.0"}
    assert packed["in_runtime"] == {"numpy": "2.0.0", "torch": "2.8.0+cpu"}
    assert (bundle / "packages/fast/__init__.py").read_text() == fitting
    assert [path.name for path in bundle.glob("packages/[!.]*") if path.is_file()] == ["moved.py"]
    assert (bundle / "packages/fast/.libs/a.so").exists()
    assert "fast/.other/b.so" in packed["notices"][0]


def test_versions_give_way_to_the_runtimes_torch_and_others_may_be_replaced(pack, index):
    make_wheel(index, "torch", "2.9.0")
    make_wheel(index, "numpy", "1.26.0")
    make_wheel(index, "torchaudio", "2.9.0", "torch==2.9.0")
    make_wheel(index, "torchaudio", "2.8.0", "torch==2.8.0", "numpy<2")
    packed = pack("torchaudio")
    assert packed["packed"] == {"numpy": "1.26.0", "torchaudio": "2.8.0"}
    assert "takes the place of the runtime's 2.0.0" in packed["notices"][0]
    assert packed["notices"][1].endswith("/whl/cpu")
    assert "the runtime has torch 2.8.0+cpu" in pack("torch>=2.9")["detail"]


def test_packing_again_gives_the_same_bytes_and_removes_only_its_own(pack, bundle, tmp_path):
    wheel = make_wheel(tmp_path / "elsewhere", "net", "1.0")
    (bundle / "packages/mine").mkdir(parents=True)
    (bundle / "packages/mine/a.py").touch()
    pack(str(wheel), "--output", output := bundle / "bundle.tar")
    first = output.read_bytes()
    pack(str(wheel), "--output", output)
    assert output.read_bytes() == first
    with tarfile.open(output) as archive:
        assert {"model.py", "packages/net/__init__.py", "packages/mine/a.py"} < set(archive.getnames())
    assert pack(str(make_wheel(wheel.parent, "mine", "1.0")))["code"] == "exists"
    pack("numpy")
    assert [path.name for path in bundle.glob("packages/[!.]*")] == ["mine"]


@pytest.mark.parametrize("tag", ["py3-none-any", "cp311-cp311-linux_x86_64"])
def test_source_is_built_here_only_if_it_is_pure_python(pack, index, tmp_path, tag):
    source = make_wheel(tmp_path / "raw-1.0", "raw", "1.0", tag=tag).parent
    (source / "back_end.py").write_text(BACK_END)
    (source / "pyproject.toml").write_text(PROJECT)
    with tarfile.open(index / "raw-1.0.tar.gz", "w:gz") as archive:
        archive.add(source, source.name)
    packed = pack("raw")
    if tag.endswith("any"):
        assert packed["packed"] == {"raw": "1.0"}
    else:
        assert "is not pure Python" in packed["detail"]
        assert "put the wheel's path in requirements.txt" in packed["detail"]


def test_what_is_unclear_is_refused_with_the_choices(pack, server, bundle):
    assert pack("two words")["code"] == "bad_requirement"
    server.tracks.append(server.tracks[0] | {"slug": "alike"})
    assert pack("numpy")["in_runtime"] == {"numpy": "2.0.0"}
    assert "--challenge c --track alike" in pack("numpy", "--track", "absent")["detail"]
    server.tracks.append(server.tracks[0] | {"slug": "other"})
    assert "--challenge c --track other" in pack("numpy")["detail"]
    assert pack("numpy", "--track", "t")["in_runtime"] == {"numpy": "2.0.0"}
    (bundle / "bundle.toml").write_text('runtime = "fairseq"', "utf-16")
    assert pack("numpy", "--track", "t")["detail"].endswith("bundle.toml: default.")
