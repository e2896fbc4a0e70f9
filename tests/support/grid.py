"""The GRID clips as a test set that has mouths and sound too."""

import av
import numpy as np
import soundfile
import soxr

from tests.support.data import read_manifest, shared_data, write_manifest

# GRID's talkers sit still, so one box of 96 pixels holds every mouth.
MOUTH = np.s_[165:261, 128:224]


def grid_set(folder, count=11, frames=slice(None)):
    """Each clip is its own speaker's. `frames` cuts the video and the sound, and leaves the text."""
    source, rows = shared_data("data/grid-video"), []
    folder.mkdir(parents=True)
    for row in read_manifest(source)[:count]:
        name, face = row["id"], source / row["face"]
        with av.open(face) as clip:
            video = np.stack(
                [frame.to_ndarray(format="gray", threads=1)[MOUTH] for frame in clip.decode(video=0)]
            )
        with av.open(face) as clip:
            sound = np.concatenate([frame.to_ndarray()[0] for frame in clip.decode(audio=0)]) / 2**15
            sound = soxr.resample(sound, clip.streams.audio[0].rate, 16_000)
        start, stop, _ = frames.indices(len(video))
        np.save(folder / f"{name}.npy", video[frames])
        soundfile.write(folder / f"{name}.wav", sound[640 * start : 640 * stop], 16_000, "FLOAT")
        (folder / face.name).write_bytes(face.read_bytes())
        rows.append(
            row | {"speaker": name, "video": f"{name}.npy", "audio": f"{name}.wav", "face": face.name}
        )
    return write_manifest(folder, rows)
