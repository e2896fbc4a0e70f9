"""Turns clips into batches. Every random choice follows from the seed, the epoch and the clip."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch.utils.data import DataLoader

from baselines.training.clips import Arrays, Clip
from baselines.training.recipe import AnyRecipe, Batch
from baselines.training.settings import Training
from evaluator.messages import Refusal
from evaluator.readers.video import FRAME_RATE

Rows = list[int]

MOST_BYTES_KEPT = 2**30


class Batches:
    def __init__(
        self, recipe: AnyRecipe, clips: Sequence[Clip], frames: Sequence[int], jobs: int, augmented: bool
    ) -> None:
        self.recipe, self.frames, self.augmented = recipe, np.array(frames), augmented
        self.training: Training = recipe.settings.training
        self.workers = 0 if self.training.in_memory else jobs - 1
        self.clips, self.room = clips, MOST_BYTES_KEPT if self.training.in_memory else 0
        self.kept: dict[int, Arrays] = {}

    def read(self, row: int) -> Arrays:
        if row in self.kept:
            return self.kept[row]
        arrays: Arrays = self.recipe.read(self.clips[row])
        if (size := sum(array.nbytes for array in arrays.values())) <= self.room:
            self.kept[row], self.room = arrays, self.room - size
        return arrays

    def plan(self, epoch: int) -> list[Rows]:
        random = np.random.default_rng([self.training.seed, epoch])
        rows = random.permutation(self.admitted(epoch))
        if self.training.batch_frames:
            rows = rows[np.argsort(self.frames[rows], kind="stable")]
        batches: list[Rows] = [[]]
        for row in rows.tolist():
            if batches[-1] and not self._has_room(batches[-1], row):
                batches.append([])
            batches[-1].append(row)
        return [batches[index] for index in random.permutation(len(batches))]

    def admitted(self, epoch: int) -> Rows:
        seconds, setting = self.training.longest_seconds or np.inf, "longest_seconds"
        if self.augmented and epoch < self.training.short_epochs:
            seconds, setting = min((seconds, setting), (self.training.short_seconds, "short_seconds"))
        if not (rows := np.flatnonzero(self.frames < seconds * FRAME_RATE).tolist()):
            template = "No clip is shorter than %(seconds)s s. Raise training.%(setting)s."
            raise Refusal("no_clips", template, seconds=f"{seconds:g}", setting=setting)
        return list(rows)

    def load(self, epoch: int, plan: Sequence[Rows]) -> Iterator[Batch]:
        def make(rows: Rows) -> Batch | Refusal:
            try:
                return collate([self._example(epoch, row) for row in rows])
            except Refusal as refusal:
                # Raised in a worker, it would arrive as a traceback.
                return refusal

        # Forked workers inherit `make`, which could not be pickled.
        context = "fork" if self.workers else None
        for batch in DataLoader(
            plan,  # type: ignore[arg-type]
            batch_size=None,
            collate_fn=make,
            num_workers=self.workers,
            multiprocessing_context=context,
        ):
            if isinstance(batch, Refusal):
                raise batch
            yield batch

    def _example(self, epoch: int, row: int) -> Arrays:
        if not self.augmented:
            return self.read(row)
        return self.recipe.augment(
            self.read(row), np.random.default_rng([self.training.seed, epoch, row + 1])
        )

    def _has_room(self, batch: Rows, longest: int) -> bool:
        size = len(batch) + 1
        most_clips, most_frames = self.training.batch_size or np.inf, self.training.batch_frames or np.inf
        return bool(size <= most_clips and size * self.frames[longest] <= most_frames)


def collate(examples: Sequence[Arrays]) -> Batch:
    batch = {}
    for name in examples[0]:
        arrays = [np.asarray(example[name]) for example in examples]
        largest = map(max, zip(*(array.shape for array in arrays), strict=True))
        padded = np.zeros((len(arrays), *largest), arrays[0].dtype)
        for row, array in enumerate(arrays):
            padded[row : row + 1][:, *(slice(size) for size in array.shape)] = array
        batch[name] = torch.from_numpy(padded)
        if arrays[0].ndim:
            batch[f"{name}_lengths"] = torch.tensor([len(array) for array in arrays])
    return batch
