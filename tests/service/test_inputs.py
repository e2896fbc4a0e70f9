import io
import json
import shutil
import tarfile

import av
import pytest

from evaluator.messages import Refusal
from tests.service.scene import API, OPEN_ROUND, TRACK, Entrant, work
from tests.support.bundles import mixed_set, spoken_set
from tests.support.data import read_manifest, shared_data
from tests.support.formats import zipped


def download(entrant, path=API + "inputs/"):
    with tarfile.open(fileobj=io.BytesIO(b"".join(entrant.get(path).streaming_content))) as archive:
        files = {entry.name: archive.extractfile(entry).read() for entry in archive}
    return files, [json.loads(line) for line in files["manifest.jsonl"].splitlines()]


def test_a_video_leaves_without_its_sound_its_name_or_its_words(scene):
    (folder := scene.folder / "set").mkdir()
    shutil.copyfile(shared_data("data/grid-video") / "video/bbaf2n.mpg", folder / "bbaf2n.mpg")
    row = {"speaker": "s1", "text": "bin blue", "face": "bbaf2n.mpg", "room": "hall"}
    scene.apply([row | {"id": "b/1"}, row | {"id": "../a", "split": "private"}], track="inputs = ['face']")
    lab = Entrant("lab")
    files, rows = download(lab, TRACK + "inputs/?download=all")
    assert rows == [{"id": "../a", "face": "face/%2E%2E%2Fa.mpg"}, {"id": "b/1", "face": "face/b/1.mpg"}]
    with av.open(io.BytesIO(files["face/b/1.mpg"])) as video, av.open(folder / "bbaf2n.mpg") as original:
        assert [len(each.streams.audio) for each in (video, original)] == [0, 1]
        assert len(list(video.decode(video=0))) == 75
    assert lab.enter(files["sample_submission.json"], file_name="s.json")["metrics"]["wer"] == 100


def test_audio_comes_with_a_sample_submission_and_no_target(scene):
    mixed_set(scene.folder / "set", public=2, sample=1)
    scene.apply(protocol="realssa-sim", rounds=OPEN_ROUND + "metrics = ['si_snr']")
    lab = Entrant("lab")
    files, rows = download(lab)
    assert {name.split("/")[0] for name in files} == {
        "mixture",
        "video",
        "sample_submission",
        "manifest.jsonl",
    }
    assert files[rows[0]["mixture"]] == (scene.folder / "set/public0-m.wav").read_bytes()
    sample, _ = download(lab, API + "inputs/?media=false")
    id_ = lab.send(zipped(sample), file_name="s.zip").json()["id"]
    work()
    assert lab.submission(id_)["metrics"]["si_snr"] == -80


@pytest.mark.parametrize(
    ("track", "ids", "fields"),
    [
        ("accepts = ['bundles']", ["sample0"], {"id", "split", "video"}),
        ("shares_inputs = false", ["public0", "sample0"], {"id", "split"}),
    ],
)
def test_a_track_can_keep_its_inputs(scene, track, ids, fields):
    spoken_set(scene.folder / "set", public=1, sample=1)
    scene.apply(track=track)
    files, rows = download(Entrant("lab"))
    assert ([row["id"] for row in rows], set(rows[-1]), "video/public0.npy" in files) == (ids, fields, False)


def test_nothing_leaves_before_its_round_opens(scene):
    scene.apply(rounds='[[rounds]]\nslug = "final"\nopens = 2999-01-01T00:00:00Z')
    lab = Entrant("lab")
    assert [lab.get(path).status_code for path in (API + "inputs/", TRACK + "inputs/?download=all")] == [
        403,
        403,
    ]


def test_a_reference_cannot_be_offered_as_an_input(scene):
    rows = [row | {"audio": f"./{row['target']}"} for row in read_manifest(mixed_set(scene.folder / "set"))]
    with pytest.raises(Refusal, match="are references too"):
        scene.apply(rows, track="inputs = ['mixture', 'audio']", protocol="realssa-sim")
