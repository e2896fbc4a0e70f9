"""A Kaldi data folder: `text`, and any of `wav.scp`, `utt2spk` and `segments`."""

import re
from pathlib import Path

import soundfile

from evaluator.datasets.importers.draft import Draft, Entry
from evaluator.datasets.importers.finding import child, children, listed_file
from evaluator.datasets.inspecting import is_file, missing_file
from evaluator.datasets.writing import write_sound
from evaluator.messages import quote
from evaluator.protocols.base import Stage

READING = Stage("read", "Reading the utterances", ())
# As in Kaldi's extract-segments.
LONGEST_OVERSHOOT_SECONDS = 0.5
_SECONDS = r"(?:\d{1,9}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,2})?"
_SEGMENT = re.compile(rf"(\S+)\s+({_SECONDS})\s+(?:({_SECONDS})|-1(?:\.0*)?)(?:\s+(\d{{1,4}}))?")


def read_kaldi(
    draft: Draft, source: Path, root: Path | None = None, language: str | None = None, text_only: bool = False
) -> None:
    files = children(source)
    texts = draft.read_table(child(source, "text")) or {}
    wanted = ["utt2spk"] if text_only else ["utt2spk", "wav.scp", "segments"]
    tables = {name: draft.read_table(files[name]) for name in wanted if name in files}

    def look_up(id_: str, name: str) -> Entry | None:
        return draft.look_up(id_, tables.get(name), files.get(name))

    def recording(id_: str) -> Path | None:
        if (entry := look_up(id_, "wav.scp")) is None:
            return None
        if re.search(r"\||^-$|\.ark:\d+$", entry.value):
            cause = (
                "this is a command or an archive, and is never run. Name an audio file, or give --text-only."
            )
            draft.fault(entry.place, cause)
            return None
        return listed_file(entry.value, source, root)

    def audio(id_: str) -> Path | None:
        if "segments" not in tables:
            return recording(id_)
        if (entry := look_up(id_, "segments")) is None:
            return None
        if not (segment := _SEGMENT.fullmatch(entry.value)):
            draft.fault(
                entry.place, f"{quote(entry.value)} is not a recording, a start and an end in seconds."
            )
            return None
        whole = recording(segment[1])
        return whole and _cut(draft, whole, segment, entry.place)

    draft.progress.start(READING, len(texts))
    for id_, entry in texts.items():
        speaker, text = look_up(id_, "utt2spk"), " ".join(entry.value.split())
        draft.add(
            id_,
            entry.place,
            speaker=speaker and speaker.value,
            text=text,
            language=language,
            audio=audio(id_),
        )
        draft.progress.advance(1)
    if texts and not any(entry.value for entry in texts.values()):
        draft.fault(files["text"], "no line has words. Put a space or a tab after each id.")
    listed = tables.get("segments") or tables.get("wav.scp") or tables.get("utt2spk") or {}
    draft.left_out("Utterances with no line in text", [id_ for id_ in listed if id_ not in texts])
    if not text_only and "wav.scp" not in files:
        draft.notices.append("There is no wav.scp, so the set has no audio.")


def _cut(draft: Draft, whole: Path, segment: re.Match[str], place: str) -> Path | None:
    if not is_file(whole):
        draft.faults.append(missing_file("recording", str(whole)))
        return None
    try:
        with soundfile.SoundFile(whole) as file:
            rate, length = file.samplerate, file.frames
            start, end = (
                round(float(segment[2]) * rate),
                round(float(segment[3]) * rate) if segment[3] else length,
            )
            if not start < min(end, length) or end > length + LONGEST_OVERSHOOT_SECONDS * rate:
                draft.fault(place, f"the segment is empty, or outside the recording's {length / rate:.2f} s.")
                return None
            if int(segment[4] or 0) >= file.channels:
                draft.fault(place, f"the recording has no channel {segment[4]}. They count from 0.")
                return None
            kind, subtype = ("int16", "PCM_16") if file.subtype == "PCM_16" else ("float32", "FLOAT")
            file.seek(start)
            samples = file.read(min(end, length) - start, kind, always_2d=True)
    except soundfile.SoundFileError:
        draft.fault(whole, "the recording is damaged or not audio.")
        return None
    piece = draft.scratch_file(place, "piece.wav")
    write_sound(piece, samples[:, int(segment[4])] if segment[4] else samples, rate, subtype)
    return piece
