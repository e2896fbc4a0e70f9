"""Long recordings with utterances planted at known times."""

from fractions import Fraction

import av
import numpy as np
import soundfile
import soxr
from scipy.signal import lfilter

from tests.support.data import read_manifest, shared_data, write_manifest

RATE = 16000
CAMERA_RATE = 44100
TOLERANCE = 0.02
BITS = 10


def syllables(seed, seconds=1.0, take=0):
    """Like speech. Another take has the same loudness and formants throughout, and another waveform."""
    sentence, voice = np.random.default_rng(seed), np.random.default_rng([seed, take, 1])
    parts = []
    while sum(map(len, parts)) < seconds * RATE:
        length, angle = sentence.integers(1200, 3600), 2 * np.pi * sentence.uniform(300, 3000) / RATE
        part = lfilter([1], [1, -1.9 * np.cos(angle), 0.9025], voice.normal(size=length))
        parts.append(part / part.std() * np.hanning(length) * sentence.uniform(0.03, 0.12))
    return np.concatenate(parts)[: round(seconds * RATE)]


def joined(pieces, seed=0, gaps=(0.2, 1.5)):
    """The sound, and the second at which each piece starts."""
    random = np.random.default_rng(seed)
    parts = [np.zeros(round(random.uniform(*gaps) * RATE)) for _ in range(2 * len(pieces) + 1)]
    parts[1::2] = pieces
    return np.concatenate(parts), (np.cumsum(list(map(len, parts)))[:-1:2] / RATE).tolist()


def numbered_frame(number):
    """Its number in stripes along the top half, and a white square at 32,32 of side 32 below."""
    picture = np.zeros((64, 16 * BITS, 3), np.uint8)
    picture[:32] = np.repeat(255 * (number >> np.arange(BITS) & 1), 16)[:, None]
    picture[32:, 32:64] = 255
    return picture


def frame_numbers(path):
    with av.open(str(path)) as container:
        stripes = [frame.to_ndarray(format="gray")[16, 8::16] > 128 for frame in container.decode(video=0)]
    return [int(bits @ 2 ** np.arange(BITS)) for bits in stripes]


def write_recording(
    path, sound, frame_rate=None, sound_delay=0.0, filmed=None, rotation=0, codecs=("aac", "libx264")
):
    """32 kb/s, with numbered frames if they have a rate."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as output:
        voice = output.add_stream(
            codecs[0], CAMERA_RATE, {"aac_coder": "fast"}, layout="mono", bit_rate=32000
        )
        packets = []
        if frame_rate:
            picture = output.add_stream(
                codecs[1],
                frame_rate,
                {"g": "40", "bf": "2", "preset": "ultrafast"},
            )
            picture.height, picture.width = np.rot90(numbered_frame(0), -rotation // 90).shape[:2]
            if rotation:
                picture.set_display_rotation(rotation)
            for number in range(round((filmed or len(sound) / RATE + sound_delay) * frame_rate)):
                pixels = np.ascontiguousarray(np.rot90(numbered_frame(number), -rotation // 90))
                frame = av.VideoFrame.from_ndarray(pixels)
                frame.pts, frame.time_base = number, 1 / Fraction(frame_rate)
                packets += picture.encode(frame)
            packets += picture.encode()
        frame = av.AudioFrame.from_ndarray(
            soxr.resample(np.float32(sound), RATE, CAMERA_RATE)[None], "flt", "mono"
        )
        frame.sample_rate, frame.pts = CAMERA_RATE, round(sound_delay * CAMERA_RATE)
        packets += [*voice.encode(frame), *voice.encode()]
        output.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def write_labelled(folder, speakers):
    """`speakers` maps each to its sounds, which get the ids `SPEAKER-0` and so on."""
    (folder / "audio").mkdir(parents=True)
    utterances = []
    for speaker, sounds in speakers.items():
        for number, sound in enumerate(sounds):
            id_ = f"{speaker}-{number}"
            soundfile.write(folder / f"audio/{id_}.wav", sound, RATE)
            utterances.append(
                {"id": id_, "speaker": speaker, "text": f"第{number}句", "audio": f"audio/{id_}.wav"}
            )
    return write_manifest(folder, utterances)


def real_pieces(seed=0):
    """All the shared speech, in pieces of about 0.4 to 5 s, less those that are only a pause."""
    random, pieces = np.random.default_rng(seed), []
    for name in ("aishell-audio", "librispeech-audio"):
        for utterance in read_manifest(folder := shared_data(f"data/{name}")):
            sound, _ = soundfile.read(folder / utterance["audio"])
            edges = np.cumsum(random.uniform(0.4, 5, 80) * RATE).astype(int)
            cut = np.split(sound, edges[edges < len(sound) - 0.4 * RATE])
            pieces += [piece for piece in cut if piece.std() > 0.1 * sound.std()]
    return pieces


def plant(folder, pieces, snr, recordings=4):
    """Writes `set` and `videos`, with every sixth piece absent. Gives the others' places, by id."""
    write_labelled(folder / "set", {"01": pieces})
    noises = sorted(shared_data("data/noise").glob("*.flac"))
    present = [number for number in range(len(pieces)) if number % 6 != 5]
    truth = {}
    for index, numbers in enumerate(np.array_split(present, recordings)):
        speech = [pieces[number] for number in numbers]
        sound, starts = joined(speech, index)
        noise = np.resize(soundfile.read(noises[index % len(noises)])[0], len(sound))
        sound += noise * np.concatenate(speech).std() / noise.std() * 10 ** (-snr / 20)
        write_recording(folder / "videos" / (name := f"01/{index}.mp4"), sound * 10 ** (-12 / 20))
        truth |= {f"01-{number}": (name, start) for number, start in zip(numbers, starts, strict=True)}
    return truth


def tally(utterances, truth):
    """Of a report's utterances: those found within 20 ms, those found elsewhere, and absent ones found."""
    found = [each for each in utterances if "start" in each]
    planted = [(each, *truth[each["id"]]) for each in found if each["id"] in truth]
    right = sum(
        each["recording"] == name and abs(each["start"] - start) <= TOLERANCE for each, name, start in planted
    )
    return right, len(planted) - right, len(found) - len(planted)


def sliding_scores(features, query):
    """Normalised correlation by its definition."""
    wanted = query - query.mean(axis=0)
    wanted /= np.linalg.norm(wanted)
    windows = (features[start : start + len(query)] for start in range(len(features) - len(query) + 1))
    centred = (window - window.mean(axis=0) for window in windows)
    return np.array([np.vdot(window, wanted) / np.linalg.norm(window) for window in centred])
