"""Reads transcripts in any supported format, and lines them up with the test set."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from evaluator.limits import Limits
from evaluator.messages import Message, Refusal, gettext_noop, message, quote, quote_first
from evaluator.readers.archives import is_zip
from evaluator.readers.ids import IdIndex, Matching
from evaluator.readers.text import decode, not_text, other_format, without_colours
from evaluator.readers.transcripts.entries import Entries
from evaluator.readers.transcripts.folder import is_folder_of_utterances, read_folder
from evaluator.readers.transcripts.lines import read_lines
from evaluator.readers.transcripts.records import JSON_START, read_json
from evaluator.readers.transcripts.workbook import read_workbook
from evaluator.readers.uploads import Upload

OLD_EXCEL_START = b"\xd0\xcf\x11\xe0"
OTHER_FORMAT_STARTS = (b"Rar!\x1a", b"7z\xbc\xaf", b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"{\\rtf", b"%PDF-")
_JSON_OBJECT = re.compile(r'\{\s*"')
_CODE_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)
_BINARY = re.compile(r"[\x00-\x08]")
_WORDS = re.compile(r"[^\W\d]\D*")
CHARACTERS_INSPECTED = 4096


@dataclass(frozen=True)
class Transcripts:
    """A hypothesis for each utterance of the test set, in its order."""

    texts: list[str]
    notices: list[Message]


def read_transcripts(upload: Upload, index: IdIndex, limits: Limits) -> Transcripts:
    if not upload.is_one_file and is_folder_of_utterances(upload.files, index):
        entries, notices = read_folder(upload.files, upload.name)
        return _line_up(entries, index.match(entries.ids), notices, upload.name, limits)
    if len(upload.files) > 1:
        raise Refusal(
            "several_files",
            gettext_noop(
                "%(file)s holds %(count)s files (%(files)s), and none is named after an utterance, as "
                "%(example)s is. Send one transcript file, or a file for each utterance."
            ),
            file=quote(upload.name),
            count=len(upload.files),
            files=quote_first(upload.files),
            example=quote(index.required[0] + ".txt"),
        )
    [(path, data)] = upload.files.items()
    return _read_file(data, index, path.rpartition("/")[2], limits)


def _read_file(data: bytes, index: IdIndex, name: str, limits: Limits) -> Transcripts:
    if data.startswith(OLD_EXCEL_START):
        template = gettext_noop("%(file)s is an old or encrypted Office file. Save it as .xlsx or CSV.")
        raise Refusal("unreadable", template, file=quote(name))
    if data.startswith(OTHER_FORMAT_STARTS):
        raise other_format(name)
    if is_zip(data):
        entries = read_workbook(data, index, name, limits)
        return _line_up(entries, index.match(entries.ids), [], name, limits)

    decoded = decode(data, name)
    text = without_colours(_CODE_FENCE.sub("", decoded.text) if "```" in decoded.text else decoded.text)
    if not text or text.isspace():
        raise _empty(name)
    limits.check_row_count(text.count("\n"))
    try:
        if JSON_START.match(text) or (
            name.lower().endswith((".json", ".jsonl")) and _JSON_OBJECT.search(text)
        ):
            limits.check_row_count(text.count("{") + text.count("["))
            readings: Iterable[Entries] = [read_json(text, index, name)]
        else:
            readings = read_lines(text, index, name)
        return _line_up(*_most_complete(readings, index), decoded.notices, name, limits)
    except Refusal:
        if _BINARY.search(text, 0, CHARACTERS_INSPECTED):
            raise not_text(name) from None
        raise


def _most_complete(readings: Iterable[Entries], index: IdIndex) -> tuple[Entries, Matching]:
    tried: list[tuple[Entries, Matching]] = []
    try:
        for entries in readings:
            tried.append((entries, index.match(entries.ids)))
            if tried[-1][1].missing_count == 0:
                break
    except Refusal:
        # A less likely reading's complaint would hide what is wrong with the likeliest.
        if not tried:
            raise
    return min(tried, key=lambda reading: reading[1].missing_count)


def _line_up(
    entries: Entries, matching: Matching, notices: list[Message], name: str, limits: Limits
) -> Transcripts:
    if not entries.ids:
        raise _empty(name)
    texts = [entries.texts[place] for place in matching.complete_places(name)]
    if max(map(len, texts)) > limits.utterance_characters:
        raise Refusal(
            "utterance_too_long",
            gettext_noop(
                "In %(file)s, the hypothesis of %(id)s is over the limit of %(limit)s characters. "
                "The recogniser may have looped: cap its output length."
            ),
            file=quote(name),
            id=quote(matching.index.required[texts.index(max(texts, key=len))]),
            limit=limits.utterance_characters,
        )
    notices = notices + matching.notices() + _lines_without_ids(matching)
    if empty := sum(not text or text.isspace() for text in texts):
        template = gettext_noop("Empty hypotheses count as deletions (%(count)s of %(total)s).")
        notices.append(message("empty_hypotheses", template, count=empty, total=len(texts)))
    return Transcripts(texts, notices)


def _lines_without_ids(matching: Matching) -> list[Message]:
    """Where every id has a digit, a word with none that follows a hypothesis may be the rest of it."""
    if not matching.extra:
        return []
    steps = zip(matching.rows, matching.rows[1:], matching.written[1:], strict=False)
    strays = [id_ for above, row, id_ in steps if above is not None and row is None and _WORDS.fullmatch(id_)]
    if not strays or any(map(_WORDS.fullmatch, matching.index.required)):
        return []
    template = gettext_noop(
        "Lines with no id were not scored, such as the one with %(start)s. "
        "If they continue a hypothesis, put each hypothesis on one line."
    )
    return [message("lines_without_ids", template, start=quote(strays[0]))]


def _empty(name: str) -> Refusal:
    template = gettext_noop("%(file)s is empty. Send a file with an id and a hypothesis for each utterance.")
    return Refusal("empty_file", template, file=quote(name))
