"""CDSD: `Audio/<speaker>/<id>.wav`, and `Text/<speaker>_label.txt` with lines of `id text`."""

import re
from collections.abc import Sequence
from pathlib import Path

from evaluator.datasets.importers.draft import Draft
from evaluator.datasets.importers.finding import child, children, mouth_file
from evaluator.datasets.inspecting import is_file
from evaluator.messages import quote, quote_first

LABEL_SUFFIX = "_label.txt"
_NOISE = re.compile(r"[<\[(（【]\s*(?i:noise)\s*[>\])）】]|(?<![A-Za-z])(?:NOISE)+(?![A-Za-z])")
_STRAY_SPACE = re.compile(r"(?<![A-Za-z0-9]) | (?![A-Za-z0-9])")


def clean_label(text: str) -> str:
    """Without NOISE marks, which would score as five letters, or spaces but those between Latin words."""
    return _STRAY_SPACE.sub("", " ".join(_NOISE.sub(" ", text).split()))


def read_cdsd(draft: Draft, source: Path, speakers: Sequence[str] = (), mouths: Path | None = None) -> None:
    audio_root, text_root = child(source, "Audio"), child(source, "Text")
    folders = {path.name: path for path in children(audio_root).values() if path.is_dir()}
    labels = {
        path.name[: -len(LABEL_SUFFIX)]: path
        for name, path in children(text_root).items()
        if name.endswith(LABEL_SUFFIX)
    }
    known = sorted(folders.keys() | labels.keys())
    unlabelled, wordless = [], []
    for speaker in dict.fromkeys(speakers) or known:
        if speaker not in known:
            draft.fault(source, f"there is no speaker {quote(speaker)}. It has: {quote_first(known)}")
            continue
        if (table := draft.read_table(labels.get(speaker, text_root / f"{speaker}{LABEL_SUFFIX}"))) is None:
            continue
        recordings = children(folders[speaker]) if speaker in folders else {}
        for written, entry in table.items():
            id_ = written.removesuffix(".wav")
            audio = recordings.pop(f"{id_}.wav".lower(), audio_root / speaker / f"{id_}.wav")
            # A line with another separator looks wordless too, but names no recording.
            if not (text := clean_label(entry.value)) and is_file(audio):
                wordless.append(id_)
            elif not text:
                draft.fault(entry.place, f"{quote(written)} is not an id, a space and the words.")
            else:
                video = mouth_file([mouths / speaker, mouths], id_) if mouths else None
                draft.add(
                    id_, entry.place, speaker=speaker, text=text, language="zh", audio=audio, video=video
                )
        unlabelled += [path.name for name, path in recordings.items() if name.endswith(".wav")]
    draft.left_out("Recordings with no label", unlabelled)
    draft.left_out("Labels with no words", wordless)
