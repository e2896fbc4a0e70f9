"""Writes the test set, the adaptation set and the training lists."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from shutil import rmtree

import numpy as np

from evaluator.datasets.faults import Faults
from evaluator.datasets.importers.draft import Draft
from evaluator.datasets.importers.lrs2 import read_lrs2
from evaluator.datasets.inspecting import inspect_media
from evaluator.datasets.placing import place_media
from evaluator.datasets.speakers.choosing import Choice, choose, describe_choice
from evaluator.datasets.speakers.clustering import Clustering
from evaluator.datasets.speakers.corpus import Corpus, Mask, id_of
from evaluator.datasets.speakers.overlap import Findings
from evaluator.datasets.speakers.zero_shot import require_zero_shot
from evaluator.datasets.tracking import UNSHOWN
from evaluator.datasets.writing import new_folder, write_manifest
from evaluator.progress import Progress
from evaluator.testset import TestSet


def make(
    work: Path,
    target: Path,
    names: Sequence[str],
    minutes: float,
    seed: int = 0,
    margin: float | None = None,
    mouths: Path | None = None,
    jobs: int = 1,
    progress: Progress = UNSHOWN,
) -> Findings:
    clustering = Clustering.load(work)
    corpus, faults = clustering.corpus, Faults()
    choice = choose(clustering, names, minutes, seed, margin, faults)
    with new_folder(target) as folder:
        (scratch := folder / "scratch").mkdir()
        sets = {
            name: _read_set(Draft(scratch, progress, faults=faults), corpus, choice, clips, mouths, jobs)
            for name, clips in {"test": choice.test, "adaptation": choice.adaptation}.items()
            if clips.any()
        }
        rmtree(scratch)
        faults.refuse_if_any()
        require_zero_shot(clustering, choice.test, choice.training, margin)

        for name, test_set in sets.items():
            write_manifest(folder / name, place_media(test_set, folder / name, progress))
        for name, clips in choice.training.items():
            _write_list(folder / f"{name}.txt", corpus, clips)
        findings = describe_choice(clustering, choice)
        options = {
            "distance": clustering.distance,
            "min_clips": clustering.min_clips,
            "margin": clustering.margin(margin),
            "adaptation_minutes": minutes,
            "seed": seed,
        }
        (folder / "overlap.json").write_text(json.dumps(options | asdict(findings), indent=1), "utf-8")
    return findings


def _read_set(
    draft: Draft, corpus: Corpus, choice: Choice, clips: Mask, mouths: Path | None, jobs: int
) -> TestSet:
    _write_list(listed := draft.scratch / "clips.txt", corpus, clips)
    read_lrs2(draft, corpus.root, [listed], mouths)
    test_set = TestSet(
        [
            draft.utterances[id_of(corpus.keys[row])] | {"speaker": name}
            for name, own in choice.speakers.items()
            for row in np.flatnonzero(own & clips)
        ]
    )
    inspect_media(test_set, draft.faults, jobs, draft.progress, {})
    return test_set


def _write_list(path: Path, corpus: Corpus, clips: Mask) -> None:
    path.write_text("".join(f"{id_of(corpus.keys[row])}\n" for row in np.flatnonzero(clips)), "utf-8")
