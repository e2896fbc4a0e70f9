"""LRS2: lists of `<video>/<clip>`, and `main/<video>/<clip>.mp4` with a `.txt` beside each."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from evaluator.datasets.importers.draft import Draft, Entry
from evaluator.datasets.importers.finding import child, children, mouth_file
from evaluator.messages import quote

_CLIP_ID = re.compile(r"([\w-]+/[\w-]+)(?:\.mp4)?")
_WORDS = re.compile(r"\s*Text[ \t]*:(.*)", re.IGNORECASE)


def read_lrs2(
    draft: Draft,
    source: Path,
    lists: Sequence[Path] = (),
    mouths: Path | None = None,
    speakers: Path | None = None,
    text_only: bool = False,
) -> None:
    clips = child(clips_root(source), "main")
    mouth_folders = [children(mouths).get("main", mouths)] if mouths else []
    speaker_table = draft.read_table(speakers) if speakers else None
    for path in lists or [child(source, "test.txt")]:
        for id_, entry in listed_clips(draft, path):
            speaker = draft.look_up(id_, speaker_table, speakers)
            draft.add(
                id_,
                entry.place,
                speaker=speaker and speaker.value,
                text=_words(draft, clips / f"{id_}.txt"),
                tag=entry.value or None,
                face=None if text_only else clips / f"{id_}.mp4",
                video=mouth_file(mouth_folders, id_) if mouths and not text_only else None,
            )
    if not speakers:
        draft.notices.append(
            "The set has no speakers, since an LRS2 folder is not one. Give --speakers, "
            "or find them with `avboard dataset speakers`."
        )


def clips_root(source: Path) -> Path:
    """The folder that holds `main` and `pretrain`."""
    return children(source).get("mvlrs_v1", source)


def listed_clips(draft: Draft, path: Path) -> Iterator[tuple[str, Entry]]:
    for written, entry in (draft.read_table(path) or {}).items():
        if match := _CLIP_ID.fullmatch(written.replace("\\", "/")):
            yield match[1], entry
        else:
            draft.fault(entry.place, f"{quote(written)} is not <video>/<clip>, then a space or nothing.")


def _words(draft: Draft, path: Path) -> str | None:
    if (text := draft.read_text(path)) is None:
        return None
    if (match := _WORDS.match(text)) and (words := match[1].split()):
        return " ".join(words)
    draft.fault(path, 'the first line must be "Text:" and the words.')
    return None
