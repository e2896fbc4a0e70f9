import sys
from io import BytesIO

import numpy as np
import pytest

from evaluator.messages import SetupFault
from evaluator.readers.video import read_mouths, write_without_sound

av = pytest.importorskip("av")
torch = pytest.importorskip("torch")

COLOUR = np.random.default_rng(0).integers(0, 256, (5, 96, 96, 3), np.uint8)
GREY = COLOUR[..., 0]
ANSWER = "the secret words"


def write_video(path, frames, rate=25, codec="libx264", with_sound=False):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate)
        stream.height, stream.width = frames.shape[1:3]
        if with_sound:
            container.metadata["title"] = stream.metadata["handler_name"] = ANSWER
            sound = container.add_stream("aac", rate=16000)
            samples = av.AudioFrame.from_ndarray(np.ones((1, 3200), np.float32), "fltp", "mono")
            samples.sample_rate = 16000
            container.mux(sound.encode(samples) + sound.encode())
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path


def saved(folder, array):
    np.save(folder / "clip.npy", array)
    return folder / "clip.npy"


def fading(count):
    return np.broadcast_to(np.arange(count, dtype=np.uint8)[:, None, None, None] * 4, (count, 96, 96, 3))


@pytest.mark.parametrize(
    "stored",
    [GREY, GREY[..., None], GREY[:, None], GREY[None, None], GREY / 255, GREY.astype("f2"), GREY.astype(int)],
)
def test_grey_arrays_come_back_as_they_are(tmp_path, stored):
    mouths = read_mouths(saved(tmp_path, stored))
    assert mouths.dtype == np.uint8
    assert np.array_equal(mouths, GREY)


@pytest.mark.parametrize("count", [1, 3, 5])
@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)])
def test_colour_goes_grey_by_bt601(tmp_path, count, axes):
    mouths = read_mouths(saved(tmp_path, COLOUR[:count].transpose(axes)))
    assert mouths.shape == (count, 96, 96)
    assert abs(mouths - COLOUR[:count] @ [0.299, 0.587, 0.114]).max() < 0.501


def test_frames_are_found_in_npz_and_pt_files(tmp_path):
    np.savez(tmp_path / "a.npz", data=GREY, audio=np.ones(9))
    np.savez(tmp_path / "b.npz", mouth=GREY)
    torch.save(torch.tensor(GREY), tmp_path / "c.PT")
    torch.save({"video": torch.tensor(GREY).bfloat16(), "text": ANSWER}, tmp_path / "d.pt")
    for path in tmp_path.iterdir():
        assert np.array_equal(read_mouths(path), GREY), path


@pytest.mark.parametrize("side", [88, 224])
def test_other_squares_are_resized_as_torch_does(tmp_path, side):
    frames = np.random.default_rng(1).integers(0, 256, (2, side, side), np.uint8)
    expected = torch.nn.functional.interpolate(
        torch.tensor(frames[None]).float(), (96, 96), mode="bilinear", antialias=True
    )
    assert abs(read_mouths(saved(tmp_path, frames)) - expected[0].numpy()).max() < 0.51


def test_an_mp4_equals_its_frames_saved_as_an_array(tmp_path):
    path = write_video(tmp_path / "clip.MP4", COLOUR)
    with av.open(str(path)) as container:
        frames = np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
    assert np.array_equal(read_mouths(path), read_mouths(saved(tmp_path, frames)))


@pytest.mark.parametrize(("rate", "name"), [(25, "a.mkv"), (50, "a.mp4"), (30, "a.mp4"), (10, "a.mov")])
def test_other_frame_rates_are_resampled(tmp_path, rate, name):
    mouths = read_mouths(write_video(tmp_path / name, fading(rate), rate))
    assert len(mouths) == 25
    sources = mouths.mean(axis=(1, 2)) / 4
    assert abs(sources + 0.5 - (np.arange(25) + 0.5) * rate / 25).max() < 1.1


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        ((GREY / 255 - 0.421) / 0.165, "normalised"),
        (GREY * 2.0, "from 0 to 510"),
        (GREY * np.nan, "nan"),
        (GREY > 9, "bool"),
        (GREY[:0], "no frames"),
        (GREY[:, :80], "96 × 80"),
        (GREY[0], "shape 96 × 96"),
        (COLOUR[0], "shape 96 × 96 × 3"),
        (COLOUR.transpose(3, 0, 1, 2), "shape 3 × 5 × 96 × 96"),
        (np.array([{}]), "damaged"),
    ],
)
def test_unusable_arrays_are_refused_with_the_cause(tmp_path, stored, cause):
    with pytest.raises(SetupFault, match=cause) as refusal:
        read_mouths(saved(tmp_path, stored))
    assert refusal.value.message.code == "bad_video"


def test_unusable_files_are_refused_with_the_cause(tmp_path):
    np.savez(tmp_path / "two.npz", left=GREY, right=GREY)
    torch.save(GREY, tmp_path / "pickled.pt")
    write_video(tmp_path / "face.mp4", COLOUR[:, :64])
    causes = {"two.npz": '"left", "right"', "pickled.pt": "not safe", "face.mp4": "not a square mouth crop"}
    for suffix in ("mp4", "npy", "npz", "pt"):
        (tmp_path / f"empty.{suffix}").touch()
        causes |= {f"empty.{suffix}": "damaged", f"absent.{suffix}": "missing"}
    for name, cause in causes.items():
        with pytest.raises(SetupFault, match=cause):
            read_mouths(tmp_path / name)


def test_a_missing_package_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(SetupFault, match=r"package torch.*avboard\[models\]"):
        read_mouths(tmp_path / "clip.pt")


def without_sound(path):
    write_without_sound(path, target := BytesIO())
    copy = path.with_stem("copy")
    copy.write_bytes(target.getvalue())
    assert np.array_equal(read_mouths(copy), read_mouths(path))
    assert ANSWER.encode() not in target.getvalue()
    return copy


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.MKV", "libx264"), ("a.avi", "mpeg4")])
def test_a_container_loses_its_sound_and_metadata(tmp_path, name, codec):
    path = write_video(tmp_path / name, COLOUR, codec=codec, with_sound=True)
    assert ANSWER.encode() in path.read_bytes()
    with av.open(str(without_sound(path))) as copy, av.open(str(path)) as original:
        assert [stream.type for stream in copy.streams] == ["video"]
        assert copy.format.name == original.format.name


def test_array_files_keep_the_frames_alone(tmp_path):
    np.savez(tmp_path / "a.npz", data=COLOUR, text=np.bytes_(ANSWER))
    assert np.load(without_sound(tmp_path / "a.npz")).files == ["data"]

    storage = torch.tensor([*ANSWER.encode(), *GREY.flat], dtype=torch.uint8)
    torch.save({"data": storage[len(ANSWER) :].view(GREY.shape), "text": ANSWER}, tmp_path / "a.pt")
    without_sound(tmp_path / "a.pt")

    with saved(tmp_path, GREY).open("ab") as file:
        file.write(ANSWER.encode())
    without_sound(tmp_path / "clip.npy")


def test_an_array_with_a_damaged_header(tmp_path):
    path = saved(tmp_path, GREY)
    path.write_bytes(path.read_bytes().replace(b"}", b"(", 1))
    with pytest.raises(SetupFault, match="damaged"):
        read_mouths(path)


def test_a_video_in_an_unknown_codec(tmp_path):
    path = write_video(tmp_path / "clip.mkv", COLOUR)
    path.write_bytes(path.read_bytes().replace(b"V_MPEG4", b"V_XXXXX"))
    with pytest.raises(SetupFault, match="damaged"):
        write_without_sound(path, BytesIO())
