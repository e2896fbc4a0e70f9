"""Decides which column of a table holds the ids, and which the hypotheses.

References are never consulted: a choice that looked at them could score them, or give them away.
"""

import re
from collections.abc import Sequence

from evaluator.messages import Refusal, gettext_noop, quote, quote_first
from evaluator.readers.ids import IdIndex

Row = Sequence[str]

MOST_COLUMNS = 100
NEMO_ID = "audio_filepath"
ID_NAME = re.compile(
    r"((utt|utterance|sample|segment|clip|file|audio|video|wav)_?)?(id|name|path|file|filepath)"
    r"|utt|utterance|key|clip|audio|video|wav|编号|文件名"
)
HYPOTHESIS_NAME = re.compile(
    r"(.*_)?(hyp|hypo|hypothes[ie]s|pred|prediction|predicted|decoded|recogni[sz]ed)s?"
    r"(_?(text|transcript|transcription|words|str))?(_?\d+|_?\(.*\))?|rec_text|识别结果|预测|预测文本"
)
# These may as well hold a status, a path or a model's name.
OUTPUT_NAME = re.compile(r"(.*_)?(output|asr|result)s?(_?(text|transcript|transcription|words|str))?")
TEXT_NAME = re.compile(r"(text|transcript|transcription|sentence|word)s?|文本")
REFERENCE_NAME = re.compile(
    r"(ref|reference|target|label|gold|truth|ground_?truth|gt|true)s?(_.*)?|标注|参考|参考文本"
)
REMARK_NAME = re.compile(
    r"(speaker|spk|note|comment|remark|language|lang|split|subset|scenario|condition|tag|face|mixture)s?"
    r"(_(id|name))?"
)
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?")
_FIGURE = re.compile(rf"[\W\d_]*|{_NUMBER.pattern}|true|false", re.IGNORECASE)
_READS_LIKE_SPEECH = re.compile(r"[^\W\d]\W? [^\W\d]|[\u4e00-\u9fff]")


def plain_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name[:100].strip(' \t"#\xa0').casefold())


def count_known_names(row: Row) -> int:
    names = [plain_name(cell) for cell in row[:MOST_COLUMNS]]
    patterns = (ID_NAME, HYPOTHESIS_NAME, OUTPUT_NAME, TEXT_NAME, REFERENCE_NAME)
    return sum(any(pattern.fullmatch(name) for pattern in patterns) for name in names)


def names_ids(header: Row, column: int) -> bool:
    return 0 <= column < len(header) and bool(ID_NAME.fullmatch(plain_name(header[column])))


def names_transcripts(name: str) -> bool:
    return any(pattern.fullmatch(plain_name(name)) for pattern in (HYPOTHESIS_NAME, OUTPUT_NAME, TEXT_NAME))


def names_references(name: str) -> bool:
    return bool(REFERENCE_NAME.fullmatch(plain_name(name))) and not names_transcripts(name)


def cells_of(rows: Sequence[Row], column: int) -> list[str]:
    return [row[column] if column < len(row) else "" for row in rows]


def choose_id_column(header: Row, sample: Sequence[Row], index: IdIndex) -> int:
    def evidence(column: int) -> tuple[bool, int, bool, bool]:
        cells = cells_of(sample, column)
        found = sum(map(index.knows, cells))
        is_named = names_ids(header, column)
        # On a tie, numeric ids win over the row numbers that pandas puts before them.
        follows_row_numbers = found > 0 and column == 1 and _is_numeric(cells_of(sample, 0))
        return is_named and found > 0, found, is_named, follows_row_numbers

    return max(range(_width(header, sample)), key=evidence)


def choose_text_column(header: Row, sample: Sequence[Row], id_column: int | None, name: str) -> int:
    columns = [column for column in range(_width(header, () if header else sample)) if column != id_column]
    names = {column: plain_name(header[column]) if column < len(header) else "" for column in columns}

    def named(pattern: re.Pattern[str]) -> list[int]:
        return [column for column in columns if pattern.fullmatch(names[column])]

    texts, outputs = named(TEXT_NAME), named(OUTPUT_NAME)
    known = {*texts, *outputs, *named(REFERENCE_NAME), *named(ID_NAME), *named(REMARK_NAME)}
    unknown = {column: cells_of(sample, column) for column in columns if column not in known}
    wordy = [column for column, cells in unknown.items() if _has_words(cells)]
    candidates = named(HYPOTHESIS_NAME)
    if not candidates:
        if NEMO_ID in map(plain_name, header):
            raise Refusal(
                "no_hypotheses",
                gettext_noop(
                    '%(file)s is a NeMo manifest without "pred_text". Its "text" is the reference, which '
                    "is never scored. Send the manifest that transcription wrote."
                ),
                file=quote(name),
            )
        if outputs:
            spoken = [column for column in outputs if _is_speech(cells_of(sample, column))]
            candidates = spoken or outputs + texts
        elif texts:
            # Beside a second column of speech, "text" may well be the reference.
            candidates = texts + [column for column, cells in unknown.items() if _is_speech(cells)]
        else:
            filled = [column for column, cells in unknown.items() if any(map(str.strip, cells))]
            candidates = wordy if header or wordy else [c for c in filled if c > (id_column or 0)]
    # "n_pred" or "result" may hold a count, a flag or a score.
    is_in_doubt = len(candidates) == 1 and not names[candidates[0]].startswith("hyp")
    if is_in_doubt and any(cells := cells_of(sample, candidates[0])) and not _has_words(cells):
        candidates += [column for column in texts + wordy if column not in candidates]
    if len(candidates) > 1:
        raise ambiguous_columns(name, [names[column] or str(column + 1) for column in candidates])
    if candidates:
        return candidates[0]
    if header:
        raise no_hypothesis_column(name, header)
    return (id_column or 0) + 1


def no_hypothesis_column(name: str, header: Row) -> Refusal:
    return Refusal(
        "no_hypotheses",
        gettext_noop(
            "%(file)s has no hypotheses: its columns or keys are %(columns)s, and references are never "
            'scored. Put your recogniser\'s output under "hypothesis".'
        ),
        file=quote(name),
        columns=quote_first(header),
    )


def ambiguous_columns(name: str, columns: Sequence[str]) -> Refusal:
    return Refusal(
        "ambiguous_columns",
        gettext_noop(
            "In %(file)s, any of the columns %(columns)s could hold the hypotheses. Keep one of them, "
            'or save a CSV whose header names one "hypothesis".'
        ),
        file=quote(name),
        columns=quote_first(columns),
    )


def _width(header: Row, sample: Sequence[Row]) -> int:
    return min(MOST_COLUMNS, max(1, len(header), *map(len, sample)))


def _is_numeric(cells: Sequence[str]) -> bool:
    return all(_NUMBER.fullmatch(cell) for cell in map(str.strip, cells) if cell)


def _has_words(cells: Sequence[str]) -> bool:
    return not all(map(_FIGURE.fullmatch, map(str.strip, cells)))


def _is_speech(cells: Sequence[str]) -> bool:
    return 2 * len({cell for cell in cells if _READS_LIKE_SPEECH.search(cell)}) > len(cells)
