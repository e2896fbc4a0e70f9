"""`avboard baseline pack`: a bundle that needs only torch and NumPy."""

import ast
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from importlib.util import resolve_name
from pathlib import Path
from shutil import copyfile

import tomli_w

from baselines import bundle_model
from baselines.bundle_model import DESCRIPTION_NAME, WEIGHTS_NAME
from baselines.training.recipe import AnyRecipe
from baselines.training.runs import Record
from baselines.weight_files import load_or_refuse
from evaluator.checkpoints.bundle_settings import FILE_NAME
from evaluator.checkpoints.recognising import ENTRY_POINT
from evaluator.datasets.writing import new_folder
from evaluator.messages import Refusal, quote, quote_first

ROOT = Path(__file__).parents[1]
# The only protocol that tells a bundle who speaks.
PER_SPEAKER_PROTOCOL = "cdsd-tta"


def pack_runs(runs: Sequence[Path], target: Path, with_weights: bool = True) -> AnyRecipe:
    """Each run serves the speaker that it left out. One that left none out serves all others."""
    records = [Record.read(run) for run in runs]
    weights: dict[str | None, Path] = {}
    for run, record in zip(runs, records, strict=True):
        if other := [
            name for name in record.differences(records[0]) if name.startswith(("model", "network"))
        ]:
            template = "%(run)s differs from %(first)s in: %(names)s. A bundle holds one architecture."
            raise Refusal("other_network", template, run=str(run), first=str(runs[0]), names=", ".join(other))
        if record.left_out in weights:
            who = "no speaker" if record.left_out is None else quote(record.left_out)
            raise Refusal("repeated_speaker", "Two runs left out %(who)s. Pack only one of them.", who=who)
        weights[record.left_out] = run / WEIGHTS_NAME
    if with_weights and None in weights:
        _require_unheard(records)
    pack(recipe := records[0].recipe(), target, weights if with_weights else {})
    return recipe


def _require_unheard(records: Sequence[Record]) -> None:
    """Beside runs that leave a speaker out, the one for all others must not serve a speaker that it knows."""
    (general,) = (record for record in records if record.left_out is None)
    heard = {
        name for record in records if record is not general for name in record.speakers_heard_by(general)
    }
    if unserved := sorted(heard.difference(record.left_out for record in records)):
        template = (
            "The run with no --leave-out was trained on %(speakers)s, and would serve them. "
            "Add a run that leaves out each."
        )
        raise Refusal("speaker_heard", template, speakers=quote_first(unserved))


def pack(recipe: AnyRecipe, target: Path, weights: Mapping[str | None, Path]) -> None:
    """`weights` are by the speaker that they left out. With none, the bundle is an architecture."""
    if not recipe.protocols:
        raise Refusal("no_bundle", "This model is no entry to a track. Use its run's weights.pt as it is.")
    if PER_SPEAKER_PROTOCOL not in recipe.protocols and weights:
        if len(weights) > 1:
            template = "Only %(protocol)s takes a checkpoint for each speaker. Pack one run."
            raise Refusal("several_runs", template, protocol=PER_SPEAKER_PROTOCOL)
        weights = dict.fromkeys([None], *weights.values())
    network = recipe.network()
    for path in weights.values():
        load_or_refuse(network, path)

    # Speakers' names may be any text, so their files are numbered.
    speakers = [speaker for speaker in weights if speaker is not None]
    files = {speaker: f"weights-{number}.pt" for number, speaker in enumerate(speakers, 1)}
    classes = {"network_class": type(network), "settings_class": type(recipe.settings.network)}
    description = {key: f"{kind.__module__}:{kind.__name__}" for key, kind in classes.items()} | {
        "settings": asdict(recipe.settings.network),
        "weights_by_speaker": files,
    }
    settings = recipe.bundle_settings() | ({"per_speaker": True} if files else {"weights": WEIGHTS_NAME})
    modules = [bundle_model.__name__, *(kind.__module__ for kind in classes.values())]
    with new_folder(target) as folder:
        for source in source_files(modules):
            copy = folder / (
                ENTRY_POINT if source.samefile(bundle_model.__file__) else source.relative_to(ROOT)
            )
            copy.parent.mkdir(parents=True, exist_ok=True)
            copyfile(source, copy)
        for speaker, path in weights.items():
            copyfile(path, folder / (WEIGHTS_NAME if speaker is None else files[speaker]))
        (folder / DESCRIPTION_NAME).write_text(json.dumps(description, indent=2) + "\n")
        (folder / FILE_NAME).write_text(tomli_w.dumps(settings), "utf-8")


def source_files(modules: Sequence[str]) -> set[Path]:
    """Of these modules, their packages, and all that they import from `baselines`, however indirectly."""
    found: set[Path] = set()
    due = list(modules)
    while due:
        parts = due.pop().split(".")
        base = ROOT.joinpath(*parts)
        for source in (base / "__init__.py", base.with_suffix(".py")):
            if parts[0] == __package__ and source.is_file() and source not in found:
                found.add(source)
                due += [".".join(parts[:-1]) or parts[0], *_imported_by(source)]
    return found


def _imported_by(source: Path) -> Iterator[str]:
    package = ".".join(source.parent.relative_to(ROOT).parts)
    for node in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
