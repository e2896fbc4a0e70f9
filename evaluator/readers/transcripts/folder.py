"""A folder with a file for each utterance, as Whisper writes it."""

from collections.abc import Mapping

from evaluator.messages import Message
from evaluator.readers.ids import IdIndex
from evaluator.readers.text import decode_together, without_colours
from evaluator.readers.transcripts.entries import Entries
from evaluator.readers.transcripts.records import hypotheses_of, parse_json


def is_folder_of_utterances(files: Mapping[str, bytes], index: IdIndex) -> bool:
    return any(index.knows(_stem(path)) for path in files if _suffix(path) in ("txt", "json"))


def read_folder(files: Mapping[str, bytes], name: str) -> tuple[Entries, list[Message]]:
    texts, notices = decode_together(
        {p: data for p, data in files.items() if _suffix(p) in ("txt", "json")}, name
    )
    texts = {path: without_colours(text) for path, text in texts.items()}
    json_paths = [path for path in texts if _suffix(path) == "json"]
    for path in json_paths:
        values = parse_json(texts[path], path)
        texts[path] = hypotheses_of([values[0] if len(values) == 1 else values], [_stem(path)], path)[0]

    # Whisper writes both a .txt and a .json by default. Where they agree, they are one hypothesis.
    distinct = {(_stem(path), "".join(text.split())): text for path, text in texts.items()}
    return Entries([stem for stem, _ in distinct], list(distinct.values())), notices


def _stem(path: str) -> str:
    return path.rpartition(".")[0]


def _suffix(path: str) -> str:
    return path.rpartition(".")[2].lower()
