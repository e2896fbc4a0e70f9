"""`avboard baseline train`: from a manifest to a run's folder."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from shutil import rmtree

import torch
from accelerate import PartialState
from accelerate.utils import set_seed
from torch import nn

from baselines.blocks.weights import load_weights
from baselines.bundle_model import WEIGHTS_NAME
from baselines.registry import find_recipe
from baselines.training.batches import Batches
from baselines.training.clips import Clip, read_clips
from baselines.training.history import History
from baselines.training.loop import Diverged, Loop, Machine
from baselines.training.recipe import AnyRecipe, Preparation
from baselines.training.runs import RECORD_NAME, Record
from baselines.training.saving import save_weights
from baselines.weight_files import load_or_refuse, weights_file
from evaluator.datasets.faults import Faults
from evaluator.datasets.tracking import tracked
from evaluator.datasets.writing import new_folder, write_whole
from evaluator.extraction.pool import map_rows
from evaluator.messages import Message, Refusal, quote, quote_first
from evaluator.readers.manifest import manifest_path

# What only an unfinished run needs.
SCRATCH = "scratch"
RESCUED_NAME = "before-divergence.pt"
# Batch normalisation cannot learn from one.
FEWEST_FRAMES = 2


def train(
    model: str,
    data: Path,
    run: Path,
    *,
    size: str = "full",
    overrides: Sequence[str] = (),
    validation: Path | None = None,
    splits: Sequence[str] = (),
    leave_out: str | None = None,
    start_from: Path | None = None,
    machine: Machine = Machine(),  # noqa: B008
) -> Path:
    """Gives the weights file. The run is in RUN.unfinished until it ends, and the same call resumes it."""
    recipe = find_recipe(model).of_size(size, overrides)
    fields = [*recipe.fields(), *(["speaker"] if leave_out is not None else [])]
    clips = read_clips(data, fields, splits)
    if leave_out is not None:
        _require_speaker(clips, leave_out)
    held_out = _without(read_clips(validation, fields, splits), leave_out) if validation else []
    clips = _without(clips, leave_out)
    network = _new_network(recipe)
    if start_from:
        load_or_refuse(network, start_from := weights_file(start_from))
    recipe.initialise(network, is_pretrained=bool(start_from))
    record = Record(
        model=model,
        settings=recipe.settings.model_dump(mode="json"),
        left_out=leave_out,
        splits=sorted(set(splits)),
        data=_digest(manifest_path(data)),
        validation=_digest(manifest_path(validation)) if validation else None,
        start_from=_digest(start_from) if start_from else None,
        speakers=sorted({clip.row["speaker"] for clip in clips if "speaker" in clip.row}),
    )
    if start_from and leave_out is not None:
        _require_unheard(record, leave_out, start_from.parent)
    with new_folder(run, resumed_by="baseline train") as folder:
        record.begin_or_resume(folder)
        try:
            _Trainer(clips, machine).fit(recipe, network, folder, held_out, is_pretrained=bool(start_from))
        except Refusal:
            # With nothing to resume, the corrected command must not be refused for its other settings.
            if not any(folder.glob("**/step-*")) and not any(folder.glob("**/*.pt")):
                rmtree(folder)
            raise
        rmtree(folder / SCRATCH, ignore_errors=True)
    return run / WEIGHTS_NAME


@dataclass(frozen=True)
class _Trainer:
    clips: Sequence[Clip]
    machine: Machine

    def fit(
        self,
        recipe: AnyRecipe,
        network: nn.Module,
        folder: Path,
        held_out: Sequence[Clip] = (),
        is_pretrained: bool = False,
    ) -> None:
        if (weights := folder / WEIGHTS_NAME).exists():
            return load_weights(network.eval(), weights)
        (scratch := folder / SCRATCH).mkdir(parents=True, exist_ok=True)

        def train_part(name: str, part: AnyRecipe) -> nn.Module:
            self.machine.say(f"Preparing: {name}.")
            self.fit(part, helper := _new_network(part), scratch / "parts" / name)
            return helper

        batches = self._batches(recipe, self.clips, scratch / "training.json", augmented=True)
        validation = self._batches(recipe, held_out, scratch / "validation.json", False) if held_out else None
        checkpoints, progress = scratch / "checkpoints", self.machine.progress
        device, is_resuming = (
            PartialState(cpu=self.machine.device == "cpu").device,
            any(checkpoints.glob("step-*")),
        )
        recipe.prepare(
            network, Preparation(self.clips, is_pretrained, is_resuming, device, train_part, progress)
        )
        loop = Loop(recipe, network, batches, validation, checkpoints, self.machine)
        size = sum(parameter.numel() for parameter in network.parameters() if parameter.requires_grad)
        used = len(batches.admitted(recipe.settings.training.epochs - 1))
        self.machine.say(f"Training {size:,} parameters on {used:,} of {len(self.clips):,} clips ({device}).")
        history = _run(loop, folder)
        losses = enumerate(zip(history.training_losses, history.watched_losses, strict=True), 1)
        lines = [f"{epoch},{loss},{watched if held_out else ''}\n" for epoch, (loss, watched) in losses]
        (folder / "losses.csv").write_text("".join(["epoch,training,validation\n", *lines]))
        save_weights(network.state_dict(), weights)

    def _batches(self, recipe: AnyRecipe, clips: Sequence[Clip], kept: Path, augmented: bool) -> Batches:
        if not kept.exists():
            write_whole(kept, json.dumps(self._measure(recipe, clips)).encode())
        batches = Batches(recipe, clips, json.loads(kept.read_bytes()), self.machine.jobs, augmented)
        # Refuses now, and not after hours, a limit that leaves no clip.
        for epoch in (0, recipe.settings.training.epochs - 1):
            batches.admitted(epoch)
        return batches

    def _measure(self, recipe: AnyRecipe, clips: Sequence[Clip]) -> list[int]:
        """Reads every clip, so that all faulty ones are named before training starts."""

        def attempt(row: int) -> int | Message:
            try:
                clips[row].require_frames(frames := recipe.frames(recipe.read(clips[row])), FEWEST_FRAMES)
                return frames
            except Refusal as refusal:
                return refusal.message

        attempts = map_rows(attempt, range(len(clips)), self.machine.jobs)
        results = list(tracked(self.machine.progress, attempts, len(clips), "Reading clips"))
        Faults(result for result in results if isinstance(result, Message)).refuse_if_any()
        return [result for result in results if not isinstance(result, Message)]


def _run(loop: Loop, folder: Path) -> History:
    try:
        return loop.run()
    except torch.OutOfMemoryError:
        template = "The GPU ran out of memory. Lower training.batch_frames or training.batch_size."
        raise Refusal("out_of_memory", template) from None
    except Diverged as error:
        template = "%(cause)s in epoch %(epoch)s. Start another run with a lower training.learning_rate."
        # Resuming would only diverge again.
        if loop.history.kept:
            save_weights(loop.history.result(), folder / RESCUED_NAME)
            template += " The weights from before are in %(path)s."
        path = str(folder / RESCUED_NAME)
        raise Refusal(
            "diverged", template, cause=str(error), epoch=loop.history.epoch + 1, path=path
        ) from None


def _new_network(recipe: AnyRecipe) -> nn.Module:
    set_seed(recipe.settings.training.seed)
    network: nn.Module = recipe.network()
    return network


def _require_speaker(clips: Sequence[Clip], speaker: str) -> None:
    if speaker not in (speakers := sorted({clip.row["speaker"] for clip in clips})):
        template = "The manifest has no speaker %(speaker)s to leave out. It has: %(speakers)s."
        raise Refusal("unknown_speaker", template, speaker=quote(speaker), speakers=quote_first(speakers))


def _require_unheard(record: Record, speaker: str, start: Path) -> None:
    if (start / RECORD_NAME).exists() and speaker in record.speakers_heard_by(Record.read(start)):
        template = "%(start)s was trained on %(speaker)s, who is to be left out. Start from other weights."
        raise Refusal("speaker_heard", template, start=str(start), speaker=quote(speaker))


def _without(clips: Sequence[Clip], speaker: str | None) -> list[Clip]:
    if not (kept := [clip for clip in clips if speaker is None or clip.row["speaker"] != speaker]):
        template = "%(path)s has no speaker but the one who is left out. Add others."
        raise Refusal("no_clips", template, path=str(clips[0].source.folder))
    return kept


def _digest(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest()
