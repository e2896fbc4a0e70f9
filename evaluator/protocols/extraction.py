"""What the two extraction protocols share. Audio libraries load when they are used, not when a page is."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import pairwise
from pathlib import Path

import numpy as np

from evaluator.declarations import Declarations
from evaluator.limits import Limits
from evaluator.messages import Message, gettext_noop, message
from evaluator.protocols.base import Checked, Protocol, Ratio, Scores, Stage, Tallies, Totals, Work
from evaluator.protocols.extraction_metrics import IMPROVEMENT_KEYS, INTRUSIVE_METRICS
from evaluator.readers.archives import Member
from evaluator.readers.audio_uploads import AudioUpload, open_audio
from evaluator.testset import TestSet, Utterance

# None stands for the unprocessed mixture.
Outputs = Sequence[Member | None]


class ExtractionProtocol(Protocol[Outputs]):
    takes_audio = True
    inputs = ("mixture", "video")
    task = "extract"
    libraries = ("numpy", "soundfile", "soxr", "pesq", "speechmos", "ctranslate2", "torch", "transformers")
    upload_help = gettext_noop("A zip or tar with a .wav or .flac for each utterance, named after its id.")
    baseline_name = gettext_noop("Unprocessed mixture")
    groups = ("scenario", "near_speakers", "scenario,near_speakers", "overlap")

    def required_fields(self, keys: Sequence[str] | None) -> tuple[str, ...]:
        wanted = set(keys or [self.ranked.key])
        needs_mixture = not wanted.isdisjoint(IMPROVEMENT_KEYS)
        needs_target = any(metric.key in wanted for metric in INTRUSIVE_METRICS)
        return ("mixture",) * needs_mixture + ("target",) * needs_target

    def unavailable(
        self, test_set: TestSet, judges: Mapping[str, str], keys: Sequence[str]
    ) -> dict[str, Message]:
        from evaluator.extraction.availability import why_unavailable

        reasons = {metric.key: why_unavailable(metric, test_set, judges) for metric in self.select(keys)}
        return {key: reason for key, reason in reasons.items() if reason}

    def check_references(self, test_set: TestSet) -> None:
        from evaluator.readers.sound import check_reference_audio

        check_reference_audio(test_set)

    def open(
        self, path: Path, name: str, limits: Limits, scratch: Path
    ) -> AbstractContextManager[AudioUpload]:
        return open_audio(path, name, limits, scratch)

    def check(
        self, test_set: TestSet, upload: AudioUpload, declarations: Declarations, limits: Limits
    ) -> Checked[Outputs]:
        from evaluator.readers.audio import locate

        members, notices = locate(test_set, upload)
        return Checked(members, declarations, notices)

    def sample_submission(
        self, test_set: TestSet, stem: Callable[[Utterance], str]
    ) -> Iterator[tuple[str, bytes]]:
        from evaluator.readers.sound import expected_shapes, silence

        for utterance, shape in zip(test_set.utterances, expected_shapes(test_set), strict=True):
            if shape:
                yield f"sample_submission/{stem(utterance)}.flac", silence(shape)

    def collect(self, outputs: Sequence[Member], declarations: Declarations) -> Checked[Outputs]:
        return Checked(outputs, declarations, [])

    def inspect(self, test_set: TestSet, checked: Checked[Outputs]) -> list[Message]:
        from evaluator.readers.audio import inspect

        members = [member for member in checked.outputs if member]
        return inspect(test_set, members) if members else []

    def baseline(self, test_set: TestSet) -> Checked[Outputs]:
        return Checked([None] * len(test_set), {}, [])

    def divide(self, test_set: TestSet, stage: Stage) -> list[range]:
        from evaluator.readers.sound import expected_shapes

        ends = np.cumsum([shape.seconds if shape else 0 for shape in expected_shapes(test_set)])
        borders = np.flatnonzero(np.diff(ends // (stage.seconds_per_shard or np.inf))) + 1
        return [range(start, stop) for start, stop in pairwise([0, *borders.tolist(), len(test_set)])]

    def measure(self, test_set: TestSet, checked: Checked[Outputs], work: Work) -> Tallies:
        from evaluator.extraction.measuring import measure_stage

        return measure_stage(test_set, checked.outputs, work)

    def summarise(self, totals: Totals, declarations: Declarations) -> Scores:
        return {
            key: totals[key] / weight if (weight := totals[f"{key}_weight"]) else None
            for key in (metric.key for metric in self.metrics)
            if key in totals
        }

    def is_ratio(self, key: str) -> bool:
        return any(key in stage.keys for stage in self.stages)

    def ratio(self, key: str, tallies: Tallies) -> Ratio | None:
        return (tallies[key], tallies[f"{key}_weight"]) if f"{key}_weight" in tallies else None

    def notices(self, tallies: Tallies) -> list[Message]:
        notices = []
        if silent := int(np.sum(tallies.get("silent", 0))):
            template = gettext_noop("Silent or constant outputs take each metric's worst value (%(count)s).")
            notices.append(message("silent_outputs", template, count=silent))
        if failed := int(np.sum(tallies.get("pesq_failed", 0))):
            template = gettext_noop("PESQ failed on some outputs, which take its worst value (%(count)s).")
            notices.append(message("pesq_failed", template, count=failed))
        if "lag" in tallies:
            [(lag, count)] = Counter(tallies["lag"].astype(int).tolist()).most_common(1)
            if lag and 2 * count > len(tallies["lag"]):
                template = gettext_noop(
                    "Most outputs lag the target by %(samples)s samples (a negative lag is a lead). They are "
                    "scored as they are, and one sample can cost 10 dB of SI-SNR. Remove your system's delay."
                )
                notices.append(message("steady_lag", template, samples=lag))
        return notices
