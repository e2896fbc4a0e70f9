import io
import shutil
import tarfile

import pytest

from tests.client.test_display import WER


def received_files(server):
    with tarfile.open(fileobj=io.BytesIO(server.received)) as archive:
        return {entry.name: archive.extractfile(entry).read() for entry in archive if entry.isfile()}


def test_a_folder_travels_with_its_links_followed_and_without_litter(avb, server, bundle, tmp_path):
    for name in (".git/HEAD", "__pycache__/model.pyc", "venv/pyvenv.cfg", "../../store/w.bin"):
        (bundle / name).parent.mkdir()
        (bundle / name).write_text("data")
    (bundle / "weights").symlink_to(tmp_path / "store")
    (bundle / "best.pt").symlink_to(tmp_path / "store/w.bin")
    assert avb("submit", "c", "t", bundle.parent, "--trial").exit_code == 0
    assert received_files(server) == {"best.pt": b"data", "model.py": b"code", "weights/w.bin": b"data"}
    assert (server.upload["trial"], server.upload["architecture"]) == (True, "")


@pytest.mark.parametrize(("target", "cause"), [("..", "folder that holds it"), ("gone", "link to nothing")])
def test_a_link_that_cannot_be_followed_is_named(avb, server, bundle, target, cause):
    (bundle / "link").symlink_to(target)
    assert cause in avb("submit", "c", "t", bundle).stderr
    assert server.upload is None


@pytest.mark.parametrize("kind", ["zip", "gztar"])
@pytest.mark.parametrize(("top", "is_bundle"), [(".", True), ("..", True), ("../..", False)])
def test_an_archive_is_a_bundle_by_where_its_model_lies(
    avb, server, bundle, tmp_path_factory, kind, top, is_bundle
):
    archive = shutil.make_archive(tmp_path_factory.mktemp("out") / "a", kind, bundle / top)
    assert avb("submit", "c", "t", archive).exit_code == 0
    assert bool(server.upload) == is_bundle


@pytest.mark.parametrize(("name", "architecture"), [("w.SafeTensors", ""), ("w.npz", "falcon")])
def test_bare_weights_travel_as_they_are(avb, server, tmp_path, name, architecture):
    (tmp_path / name).write_text("weights")
    assert avb("submit", "c", "t", tmp_path / name, "--architecture", architecture).exit_code == 0
    assert server.received == b"weights"
    assert server.upload.items() >= {"file_name": name, "architecture": architecture, "trial": False}.items()


def test_where_no_bundles_are_taken_only_a_trial_goes_as_one(avb, server, bundle):
    server.tracks[0]["takes_bundles"] = False
    avb("submit", "c", "t", bundle)
    assert server.paths[-1].endswith("/submissions/")
    avb("submit", "c", "t", bundle, "--trial")
    assert server.upload["trial"]


def test_what_cannot_be_run_is_refused_before_it_is_sent(avb, server, bundle):
    assert "--trial" in avb("check", "c", "t", bundle).stderr
    assert "is a folder" in avb("submit", "c", "t", bundle, "--architecture", "falcon").stderr
    assert f"Give that: {bundle}" in avb("submit", "c", "t", bundle / "model.py").stderr
    (bundle / "model.py").rename(bundle / "hyp.txt")
    assert "A trial runs a model" in avb("submit", "c", "t", bundle, "--trial").stderr
    server.tracks[0]["takes_outputs"] = False
    assert "takes only models" in avb("submit", "c", "t", bundle / "hyp.txt").stderr
    assert set(server.paths) == {"challenges/c/"}


def test_a_trial_is_submitted_by_its_id_alone(avb, server):
    assert avb("submit", "c", "t").exit_code == 2
    assert avb("submit", "c", "--from-trial", 6).exit_code == 2
    assert avb("submit", "--from-trial", 6).stdout.startswith("Submission 7 is queued")
    assert server.paths == ["submissions/6/submit/"]


def test_a_passed_trial_shows_its_figures_and_how_to_submit_it(avb, server):
    server.submission |= {
        "status": "scored",
        "is_trial": True,
        "columns": [WER],
        "metrics": {"wer": 20},
        "log": "loading",
        "figures": [{"label": "Latency", "value": "12 ms", "remark": "one thread"}],
        "missing_video": [{"condition": "all", "title": "All frames", "metrics": {"wer": 95}}],
    }
    said = " ".join(avb("status", 7).stdout.split())
    for expected in ("Latency 12 ms one thread", "WER ↓ All frames 95.0", "avb submit --from-trial 7"):
        assert expected in said
    assert "loading" not in said
    assert "loading" in avb("status", 7, "--log").stdout


def test_a_failure_shows_the_end_of_its_log_without_escapes(avb, server):
    log = (
        "".join(f"line {n}\r\n" for n in range(50)) + "10%\r100%\n\x1b]0;title\x07\x1b[31mError\x1b[0m\x9b\n"
    )
    server.submission |= {"status": "failed", "message": "It \x1b[2Jraised.", "log": log}
    done = avb("status", 7)
    assert (done.exit_code, done.stderr) == (1, "It raised.\n")
    heading, *lines = done.stdout.splitlines()[2:]
    assert "avb status 7 --log" in heading
    assert lines == [*(f"line {n}" for n in range(12, 50)), "100%", "Error "]
    assert "line 0\n" in avb("status", 7, "--log").stdout
