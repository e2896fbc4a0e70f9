"""Mixtures of two clips, laid out as `avboard dataset simulate` lays out its scenes."""

from itertools import permutations

import numpy as np
import soundfile

from tests.support.data import read_manifest, write_manifest

LEVEL = 0.05


def paired_scenes(folder, clips, chosen=slice(None)):
    """Every pair at equal power, and each mixture twice: only the video tells which speaker is wanted."""
    (folder / "near").mkdir(parents=True)
    sounds = {}
    for row in read_manifest(clips)[chosen]:
        sound, _ = soundfile.read(clips / row["audio"])
        sounds[row["id"]] = sound * LEVEL / sound.std()
        soundfile.write(folder / f"{row['id']}.wav", sounds[row["id"]], 16_000, "FLOAT")
        np.save(folder / f"{row['id']}.npy", np.load(clips / row["video"]))
    rows = []
    for wanted, other in permutations(sounds, 2):
        id_, mixture = f"{wanted}-{other}", "+".join(sorted((wanted, other))) + ".wav"
        soundfile.write(folder / mixture, sounds[wanted] + sounds[other], 16_000, "FLOAT")
        soundfile.write(folder / f"near/{id_}-1.flac", sounds[other], 16_000)
        media = {"mixture": mixture, "target": f"{wanted}.wav", "video": f"{wanted}.npy"}
        rows.append({"id": id_, "speaker": wanted, "scenario": "dry", "near_speakers": 1} | media)
    return write_manifest(folder, rows)
