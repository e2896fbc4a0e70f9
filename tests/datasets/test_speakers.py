import json
import shutil
from itertools import islice

import av
import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score
from typer.testing import CliRunner

from avboard.cli import app
from evaluator.datasets.speakers import embedding, links
from evaluator.datasets.speakers.clustering import Clustering, cluster
from evaluator.datasets.speakers.corpus import Corpus
from evaluator.datasets.speakers.faces import Crop, FaceModel
from tests.support.data import read_manifest, shared_data, write_manifest, write_tsv

# Clips of 0.4 s on each list. They lie on axes of their own, but for two who lie 0.5 from Ann: beyond
# DBSCAN's 0.4 and within the margin of 0.6.
CAST = {
    "ann": {"pretrain": 3, "train": 5, "val": 1, "test": 2},
    "bob": {"train": 4, "test": 3},
    "cat": {"pretrain": 4, "train": 2},
    "dan": {"val": 2, "test": 1},
    "ann in profile": {"pretrain": 2},
    "ann in the dark": {"train": 1},
}


def run(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


def speakers(*arguments, **options):
    return run("dataset", "speakers", *arguments, **options)


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def write_clip(root, list_name, id_, frames):
    key = f"{'pretrain' if list_name == 'pretrain' else 'main'}/{id_}"
    (root / key).parent.mkdir(parents=True, exist_ok=True)
    with av.open(root / f"{key}.mp4", "w") as container:
        stream = container.add_stream("mpeg4", 25, bit_rate=2_000_000, thread_count=1)
        stream.height, stream.width = frames[0].shape[:2]
        for frame in frames:
            container.mux(
                stream.encode(
                    av.VideoFrame.from_ndarray(frame, "rgb24").reformat(format="yuv420p", threads=1)
                )
            )
        container.mux(stream.encode())
    (root / f"{key}.txt").write_text("Text:  GOOD EVENING TO YOU\nConf:  4\n")
    with (root / f"{list_name}.txt").open("a") as file:
        file.write(f"{id_} NF\n" if list_name == "test" else f"{id_}\n")
    return key


def write_model(path, channels_last=False, scales_itself=False):
    """Its embedding is the face at 14 × 14, with each colour standardised unless it scales by itself."""
    constants = {"mean": 127.5, "gain": 1 / 127.5, "ones": np.ones(3), "zeros": np.zeros(3)}
    steps = [("Transpose", [], {"perm": [0, 3, 1, 2]})] * channels_last
    steps += [("Sub", ["mean"], {}), ("Mul", ["gain"], {})] * scales_itself
    steps += [("AveragePool", [], {"kernel_shape": [8, 8], "strides": [8, 8]})]
    steps += [("InstanceNormalization", ["ones", "zeros"], {})] * (not scales_itself) + [("Flatten", [], {})]
    shape = [1, 112, 112, 3] if channels_last else [1, 3, 112, 112]
    graph = helper.make_graph(
        [
            helper.make_node(op, [f"x{n}", *more], [f"x{n + 1}"], **kw)
            for n, (op, more, kw) in enumerate(steps)
        ],
        "face",
        [helper.make_tensor_value_info("x0", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(f"x{len(steps)}", TensorProto.FLOAT, [1, 588])],
        [numpy_helper.from_array(np.asarray(value, np.float32), name) for name, value in constants.items()],
    )
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), path)
    return path


@pytest.fixture(scope="module")
def lrs2(tmp_path_factory):
    """The tree, and whose each clip is. As in LRS2, `pretrain` and `main` use the same ids."""
    root = tmp_path_factory.mktemp("lrs2")
    axes = np.eye(len(CAST))
    axes[4:] = 0.5 * axes[0] + 0.75**0.5 * axes[4:]
    counts, person_of, vectors = {True: 0, False: 0}, {}, []
    for (person, lists), axis in zip(CAST.items(), axes, strict=True):
        for name in (name for name, count in lists.items() for _ in range(count)):
            counts[name == "pretrain"] += 1
            id_ = f"6330311066473698535/{counts[name == 'pretrain']:05}"
            person_of[write_clip(root, name, id_, np.zeros((10, 32, 32, 3), np.uint8))] = person
            vectors.append(7 * axis)
    np.savez(root / "ready.npz", ids=list(person_of), embeddings=vectors)
    return root, person_of


@pytest.fixture(scope="module")
def work(lrs2, tmp_path_factory):
    work = tmp_path_factory.mktemp("speakers") / "work"
    speakers("embed", lrs2[0], work, "--embeddings", lrs2[0] / "ready.npz", "--jobs", 1)
    speakers("cluster", work)
    return work


@pytest.fixture(scope="module")
def made(work):
    options = "--speakers", "1,2", "--adaptation-minutes", 0.02, "--json"
    return work.parent / "made", json.loads(speakers("make", work, work.parent / "made", *options))


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.integers(1, 60), st.integers(1, 6), st.floats(0.01, 0.3))
def test_few_links_give_the_clusters_of_dbscan_on_all_pairs(seed, size, min_clips, distance):
    rng = np.random.default_rng(seed)
    vectors = unit(rng.normal(size=(size, 3)))[rng.integers(size, size=size)]
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"BLOCK": 17, "TILE": 23, "LINKS_AT_ONCE": 20}.items():
            patch.setattr(links, name, value)
        graph = links.find_links(vectors, 0.31, min_clips)
    found = links.dbscan(graph, distance, min_clips)
    expected = DBSCAN(distance, min_samples=min_clips, metric="cosine").fit(vectors)
    assert found.tolist() == expected.labels_.tolist()
    assert graph.nnz <= 2 * size * (min_clips + 1)


@pytest.mark.parametrize("min_clips", [2, 3])
def test_planted_identities_are_recovered_and_the_links_are_kept(tmp_path, monkeypatch, min_clips):
    rng = np.random.default_rng(0)
    people = rng.permutation(np.repeat(np.arange(301), [600, *[5] * 200, *[1] * 100]))
    vectors = unit(rng.normal(size=(301, 512))[people] + 0.6 * rng.normal(size=(len(people), 512)))
    keys = [f"main/1/{n}" for n in range(len(people))]
    Corpus(tmp_path, Crop(), keys, np.full(len(keys), "train"), np.ones(len(keys)), vectors).save(tmp_path)
    found = cluster(tmp_path, 0.4, min_clips).speakers
    assert adjusted_rand_score(people, found) == 1
    assert set(found[people == 0]) == {1}

    monkeypatch.setattr("evaluator.datasets.speakers.clustering.find_links", None)
    assert cluster(tmp_path, 0.45, min_clips).speakers.tolist() == found.tolist()
    assert cluster(tmp_path, 0.1, min_clips).speakers.max() == len(people)


def test_the_overlap_tables(work):
    tables = json.loads(speakers("cluster", work, "--json"))["tables"]
    sizes = [(row["list"], row["clips"], row["speakers"]) for row in tables["lists"]]
    assert sizes == [("pretrain", 9, 3), ("train", 12, 4), ("val", 3, 2), ("test", 6, 3)]
    seen = {row["list"]: row for row in tables["test_overlap"] if row["test_speakers"] == "seen"}
    assert {name: row["speakers"] for name, row in seen.items()} == {"val": 2, "train": 2, "pretrain": 1}
    assert seen["train"]["hours_percent"] == pytest.approx(100 * 5 / 6)
    assert tables["speakers"][0]["usable_minutes"] == pytest.approx(8 * 0.4 / 60)


def test_the_sets_hold_the_chosen_and_the_lists_neither_them_nor_their_look_alikes(lrs2, made):
    (_, person_of), (folder, findings) = lrs2, made
    test, adaptation = read_manifest(folder / "test"), read_manifest(folder / "adaptation")
    assert sorted(row["speaker"] for row in adaptation) == ["1"] * 3 + ["2"] * 3
    assert sorted((f"main/{row['id']}", row["speaker"]) for row in test + adaptation) == [
        (key, {"ann": "1", "bob": "2"}[person])
        for key, person in person_of.items()
        if person in ("ann", "bob") and key.startswith("main")
    ]
    assert all((folder / "test" / row["face"]).is_file() for row in test)
    for name, tree, people in ("pretrain", "pretrain", ["cat"] * 4), ("train", "main", ["cat"] * 2):
        assert [person_of[f"{tree}/{id_}"] for id_ in (folder / f"{name}.txt").read_text().split()] == people
    total = findings["tables"]["speakers"][-1]
    assert [total[f"{part}_clips"] for part in ("test", "adaptation", "pretrain", "alike")] == [9, 6, 3, 3]


def test_the_test_set_scores(made, tmp_path):
    hypotheses = {row["id"]: "good evening to me" for row in read_manifest(made[0] / "test")}
    submission = write_tsv(tmp_path / "run.tsv", hypotheses)
    report = json.loads(run("score", "lrs2-id", made[0] / "test", submission, "--json"))
    assert report["metrics"]["wer"] == 25
    assert set(report["groups"]["speaker"]) == {"1", "2"}


def test_the_seed_decides_the_sets_and_numbers_can_be_joined(work, tmp_path):
    def adaptation(name, seed):
        speakers(
            "make", work, tmp_path / name, "--speakers", "1+6", "--adaptation-minutes", 0.02, "--seed", seed
        )
        return read_manifest(tmp_path / name / "adaptation")

    assert adaptation("a", 0) == adaptation("b", 0) != adaptation("c", 1)
    assert [row["speaker"] for row in read_manifest(tmp_path / "a/test")] == ["1+6"] * 6


def test_a_bad_choice_is_refused_with_every_fault(work, made, tmp_path):
    error = speakers(
        "make", work, tmp_path / "new", "--speakers", "1,1,4,99", "--adaptation-minutes", 0.02, status=1
    )
    assert all(text in error for text in ("chosen twice", "Speaker 4 has 0.02 minutes", 'no speaker "99"'))
    assert list(tmp_path.iterdir()) == []
    assert "never overwritten" in speakers(
        "make", work, made[0], "--speakers", 1, "--adaptation-minutes", 0, status=1
    )


def test_check_passes_our_lists_and_refuses_the_originals(lrs2, work, made):
    ours = [made[0] / f"{name}.txt" for name in ("pretrain", "train", "val")]
    counts = json.loads(speakers("check", work, made[0] / "test", *ours, "--json"))
    assert counts == {"test_clips": 9, "test_speakers": 2, "training_clips": 8}
    error = speakers("check", work, made[0] / "test", lrs2[0] / "train.txt", status=1)
    assert "speaker 1, who is in the test set (5)" in error
    assert "speaker 6, who lies within 0.6 of a test speaker (1)" in error


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("main/6330311066473698535/00009", None),
        ("lrs2,lrs2_video_seg24s/pretrain/6330311066473698535/00004.mp4,10,5 6", None),
        ("lrs2,lrs2_video_seg24s/main/6330311066473698535/00004.mp4,10,5 6", "speaker 1, who is in"),
        (r"D:\lrs2\pretrain\6330311066473698535\00009.mp4", "speaker 5, who lies within"),
        ("6330311066473698535/00004", "speaker 1, who is in"),
        ("1/00001", "were not embedded"),
        ("", "lists no clips"),
    ],
)
def test_check_reads_lists_made_elsewhere(work, tmp_path, line, cause):
    test_set = write_manifest(tmp_path / "set", [{"id": "6330311066473698535/00008"}])
    (tmp_path / "mine.csv").write_text(f"{line}\r\n", "utf-16")
    assert (cause or "Zero-shot") in speakers(
        "check", work, test_set, tmp_path / "mine.csv", status=bool(cause)
    )


def test_every_bad_clip_is_named_and_the_run_goes_on_from_there(lrs2, tmp_path):
    root, work = shutil.copytree(lrs2[0], tmp_path / "lrs2"), tmp_path / "work"
    ready, measured = embedding.from_file(root / "ready.npz", Crop()), []
    source = embedding.Source(
        ready.settings, Crop(), lambda *clip: measured.append(clip) or ready.measure(*clip)
    )
    first, second = (root / f"{key}.mp4" for key in list(lrs2[1])[:2])
    whole = first.read_bytes()
    first.write_bytes(whole[:100])
    second.unlink()
    command = "embed", root, work, "--jobs", 2
    error = speakers(*command, "--embeddings", root / "ready.npz", status=1)
    assert str(first) in error and str(second) in error

    second.write_bytes(whole)
    assert str(first) in speakers(*command, "--embeddings", root / "ready.npz", status=1)
    assert not work.exists()
    first.write_bytes(whole)
    assert "other settings" in speakers(*command, "--model", write_model(tmp_path / "face.onnx"), status=1)
    assert len(embedding.embed(root, work, source).keys) == len(lrs2[1])
    assert [video for _, video in measured] == [first]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda ids, vectors: (ids[1:], vectors[1:]), "has no embedding for"),
        (lambda ids, vectors: (ids[1:], vectors), "not a file of embeddings"),
        (lambda ids, vectors: (ids, vectors * np.nan), "not finite"),
        (lambda ids, vectors: ([id_.partition("/")[2] for id_ in ids], vectors), "lack their folder"),
        (lambda ids, vectors: ([ids[0]] * len(ids), vectors), "repeats ids"),
    ],
)
def test_bad_embeddings_are_refused(lrs2, tmp_path, change, cause):
    with np.load(lrs2[0] / "ready.npz") as ready:
        ids, vectors = change(ready["ids"], ready["embeddings"])
    np.savez(path := tmp_path / "bad.npz", ids=ids, embeddings=vectors)
    assert cause in speakers("embed", lrs2[0], tmp_path / "work", "--embeddings", path, "--jobs", 1, status=1)


@pytest.mark.parametrize("channels_last", [False, True])
def test_a_model_gets_rgb_scaled_once_and_its_outputs_are_averaged(tmp_path, channels_last):
    model = FaceModel(write_model(tmp_path / "face.onnx", channels_last, scales_itself=True))
    faces = [Image.new("RGB", (112, 112), colour) for colour in ((255, 0, 0), (255, 0, 255))]
    assert model.embed(faces) == pytest.approx(np.repeat([1, -1, 0], 196), abs=1e-5)
    assert not FaceModel(write_model(tmp_path / "other.onnx", channels_last)).raw_pixels


def test_pieces_of_real_clips_are_grouped_by_face_through_a_model(tmp_path):
    videos = [
        path for path in sorted(shared_data("data/grid-video").glob("video/*")) if path.stem != "swwp2s"
    ]
    for number, video in enumerate(videos):
        with av.open(video) as container:
            frames = [
                f.reformat(180, 144, "rgb24", threads=1).to_ndarray()
                for f in islice(container.decode(video=0), 60)
            ]
        for piece in range(3):
            write_clip(tmp_path, "train", f"{number}/0000{piece}", frames[20 * piece : 20 * piece + 8])
    model, work = write_model(tmp_path / "face.onnx"), tmp_path / "work"
    speakers("embed", tmp_path, work, "--model", model, "--lists", "train", "--crop", 0.5, "--lower", 0.1)
    speakers("cluster", work, "--distance", 0.08)
    assert Clustering.load(work).speakers.tolist() == np.repeat(np.arange(1, 11), 3).tolist()

    speakers("faces", work, tmp_path / "sheet.png", "--speakers", 1)
    line = np.asarray(Image.open(tmp_path / "sheet.png"))[14:126]
    assert [line[:, left : left + 112].min() < 255 for left in range(0, 448, 112)] == [True] * 3 + [False]
    sheet = (tmp_path / "sheet.png").read_bytes()
    clustering = Clustering.load(work)
    gone = tmp_path / f"{clustering.corpus.keys[clustering.speakers.argmin()]}.mp4"
    gone.unlink()
    assert gone.name in speakers("faces", work, tmp_path / "sheet.png", "--speakers", 1, status=1)
    assert (tmp_path / "sheet.png").read_bytes() == sheet
    assert "not an ONNX model" in speakers(
        "embed", tmp_path, tmp_path / "other", "--model", videos[0], status=1
    )
