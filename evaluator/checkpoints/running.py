"""Runs a bundle over the utterances of one split, which share a sandbox with no other split."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from random import SystemRandom
from time import monotonic

from evaluator.checkpoints.failures import BundleFailure
from evaluator.checkpoints.inputs import Inputs, read_inputs
from evaluator.checkpoints.launching import Launcher
from evaluator.checkpoints.missing_video import Condition
from evaluator.checkpoints.model import Model, Output
from evaluator.checkpoints.outputs import OutputWriter
from evaluator.checkpoints.spot_check import RERUNS, require_no_memory
from evaluator.checkpoints.streaming import Decoys, Turn
from evaluator.messages import Message, Refusal, gettext_noop, message, quote
from evaluator.testset import TestSet


@dataclass
class Run:
    launcher: Launcher
    test_set: TestSet
    writer: OutputWriter
    condition: Condition | None = None
    lookahead_budget_ms: float | None = None
    checks_memory: bool = True
    # Called with each further number of utterances done.
    advance: Callable[[int], object] = int
    _started: float = field(default_factory=monotonic)
    _fitted: int = 0

    def execute(self) -> list[Message]:
        """Writes an output for each utterance, and gives the notices. Raises `BundleFailure`."""
        late = [
            found
            for speaker, rows in self._rows_by_checkpoint().items()
            for found in self._run(speaker, rows)
        ]
        if self.checks_memory:
            require_no_memory(SystemRandom().sample(late, min(RERUNS, len(late))), self._run_first)
        template = gettext_noop(
            "Outputs up to 0.1 s too short or long were padded or cut at the end (%(count)s)."
        )
        return [message("fitted", template, count=self._fitted)] if self._fitted else []

    def _rows_by_checkpoint(self) -> dict[str | None, list[int]]:
        if self.launcher.bundle.settings.per_speaker and not self.test_set.has_speakers:
            template = gettext_noop(
                "The test set has no speaker labels. Take per_speaker out of bundle.toml."
            )
            raise Refusal("bad_settings", template)
        rows = defaultdict(list)
        for row in range(len(self.test_set)):
            rows[self._checkpoint_of(row)].append(row)
        return rows

    def _checkpoint_of(self, row: int) -> str | None:
        return (
            str(self.test_set.utterances[row]["speaker"])
            if self.launcher.bundle.settings.per_speaker
            else None
        )

    def _run(self, speaker: str | None, rows: Sequence[int]) -> list[tuple[int, Output]]:
        """Gives a few of the later utterances with their outputs."""
        random, late = SystemRandom(), []
        with self.launcher.start(speaker) as model, ThreadPoolExecutor(1) as reader:
            self.launcher.log.note(
                f"Loaded on {model.device}, taking: {', '.join(model.inputs) or 'nothing'}"
            )
            decoys = Decoys(rows, model.inputs, self.lookahead_budget_ms)
            turns = [*map(Turn, rows), *decoys.turns]
            random.shuffle(turns)
            # Not simply the last ones, which a model could count towards.
            later = [
                turn for turn in turns[max(1, min(len(turns) // 2, len(turns) - RERUNS)) :] if turn.is_scored
            ]
            checked = random.sample(later, min(RERUNS, len(later)))

            def prepare(turn: Turn) -> Inputs:
                return decoys.inputs_for(turn, lambda row: self._inputs(row, model))

            coming = reader.submit(prepare, turns[0])
            for turn, following in zip(turns, [*turns[1:], None], strict=True):
                inputs = coming.result()
                coming = reader.submit(prepare, following) if following else coming
                with self._naming(turn.row):
                    decoys.record(turn, output := model.infer(inputs))
                if turn.is_scored:
                    self.writer.add(self.test_set.ids[turn.row], output)
                    late += [(turn.row, output)] if turn in checked else []
                self.advance(int(turn.is_scored))
            self._fitted += model.fitted
        decoys.require_within_budget()
        return late

    def _run_first(self, row: int) -> Output:
        self.launcher.log.note("Running a late utterance first, in a fresh sandbox")
        with self.launcher.start(self._checkpoint_of(row)) as model, self._naming(row):
            return model.infer(self._inputs(row, model))

    def _inputs(self, row: int, model: Model) -> Inputs:
        # The mixture gives an output's length, even to a model that takes only the video.
        names = list(dict.fromkeys([*model.inputs, *["mixture"] * model.extracts]))
        inputs = read_inputs(self.test_set, self.test_set.utterances[row], names)
        if self.condition and "video" in inputs:
            inputs["video"] = self.condition.apply(inputs["video"], self.test_set.ids[row])
        return inputs

    @contextmanager
    def _naming(self, row: int) -> Iterator[None]:
        minutes = self.launcher.limits.run_minutes
        if monotonic() - self._started > 60 * minutes:
            template = gettext_noop(
                "The bundle took more than the limit of %(minutes)s minutes for one split."
            )
            raise BundleFailure("too_slow", template, minutes=minutes)
        try:
            yield
        except BundleFailure as failure:
            template = gettext_noop("On %(id)s: %(failure)s")
            id_ = quote(self.test_set.ids[row])
            raise BundleFailure(failure.message.code, template, id=id_, failure=failure.message) from None
