"""Runs one stage over some rows, and turns the clips' values into tallies."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from evaluator.cache import cache_folder
from evaluator.extraction import judged_measures, signal_measures
from evaluator.extraction.clips import Clip
from evaluator.extraction.pool import map_rows
from evaluator.extraction.signal_measures import Values
from evaluator.protocols.base import Tallies, Work
from evaluator.readers.archives import Member
from evaluator.readers.sound import expected_shapes
from evaluator.testset import TestSet

CLIPS_A_BATCH = 16
SECONDS_A_BATCH = 480
SIGNAL_MEASURES = {
    "separation": signal_measures.measure_separation,
    "sdr": signal_measures.measure_sdr,
    "stoi": signal_measures.measure_stoi,
    "pesq": signal_measures.measure_pesq,
    "dnsmos": signal_measures.measure_dnsmos,
}
JUDGED_MEASURES = {
    "asr": judged_measures.measure_error_rates,
    "speaker": judged_measures.measure_similarity,
    "nisqa": judged_measures.measure_nisqa,
    "syncnet": judged_measures.measure_sync,
}
# What a stage records for the notices, besides its metrics.
SIDE_COLUMNS = {"separation": ("lag",), "pesq": ("pesq_failed",)}


def measure_stage(test_set: TestSet, members: Sequence[Member | None], work: Work) -> Tallies:
    """A metric has a column of weighted values and a column of weights, which are 0 where it is undefined."""

    shapes, cache = expected_shapes(test_set), cache_folder("references")

    def clip_in(row: int) -> Clip:
        return Clip(test_set.folder, cache, test_set.utterances[row], shapes[row], members[row])

    measured = []
    for values in (_judged if work.stage.name in JUDGED_MEASURES else _signal)(clip_in, work):
        measured.append(values)
        work.advance(1)

    tallies: Tallies = {}
    for key in (*work.stage.keys, *SIDE_COLUMNS.get(work.stage.name, ()), "silent"):
        tallies[key] = np.array([values.get(key, 0) for values in measured], np.float64)
    for key in work.stage.keys:
        weights = [values.get(f"{key}_weight", key in values) for values in measured]
        tallies[f"{key}_weight"] = np.array(weights, np.int64)
    return tallies


def _signal(clip_in: Callable[[int], Clip], work: Work) -> Iterator[Values]:
    if work.stage.name == "dnsmos":
        from evaluator.metrics.dnsmos import load_dnsmos

        load_dnsmos()

    def measure(row: int) -> Values:
        clip = clip_in(row)
        return {"silent": clip.is_silent, **SIGNAL_MEASURES[work.stage.name](clip)}

    return map_rows(measure, work.rows, work.jobs)


def _judged(clip_in: Callable[[int], Clip], work: Work) -> Iterator[Values]:
    batch: list[Clip] = []
    for row in work.rows:
        batch.append(clip_in(row))
        seconds = sum(len(clip.output) / clip.rate for clip in batch)
        if len(batch) == CLIPS_A_BATCH or seconds >= SECONDS_A_BATCH or row == work.rows[-1]:
            measured = JUDGED_MEASURES[work.stage.name](batch, work.judges[work.stage.name], work.jobs)
            yield from (
                {"silent": clip.is_silent, **values} for clip, values in zip(batch, measured, strict=True)
            )
            batch = []
