"""Loads each judge once in a process, from local files, and again only if its weights change."""

import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from evaluator.judges import store
from evaluator.judges.fetching import refuse_if
from evaluator.judges.interfaces import QualityRater, Recogniser, SpeakerEncoder
from evaluator.messages import SetupFault, gettext_noop, quote

if TYPE_CHECKING:
    from evaluator.judges.syncnet import SyncJudge

JUDGES_KEPT = 6
MOST_MEGABYTES_REUSED_BY_A_THREAD = 320

Judge = TypeVar("Judge")


def load_recogniser(name: str, jobs: int) -> Recogniser:
    refuse_if(store.judge_unavailable("asr", name))
    # CTranslate2 reads this on import. Without it, each layer's attention matrix is mapped afresh, and
    # page faults take a fifth of the time.
    os.environ.setdefault("CT2_CPU_ALLOCATOR_CACHE_MB", str(MOST_MEGABYTES_REUSED_BY_A_THREAD * max(jobs, 1)))
    from evaluator.judges.whisper import Whisper

    return _load(Whisper, "asr", name, jobs)


def load_speaker_encoder(name: str, jobs: int) -> SpeakerEncoder:
    refuse_if(store.judge_unavailable("speaker", name))
    if name == store.RESEMBLYZER:
        from evaluator.judges.resemblyzer import Resemblyzer

        return _load(Resemblyzer, "speaker", name, jobs)
    from evaluator.judges.xvector import XVector

    return _load(XVector, "speaker", name, jobs)


def load_nisqa(name: str, jobs: int) -> QualityRater:
    refuse_if(store.judge_unavailable("nisqa", name))
    from evaluator.judges.nisqa import Nisqa

    return _load(Nisqa, "nisqa", name, jobs)


def load_syncnet(name: str) -> "SyncJudge":
    refuse_if(store.judge_unavailable("syncnet", name))
    from evaluator.judges.syncnet import SyncJudge

    return _load(SyncJudge, "syncnet", name, 1)


def _load(make: Callable[[Path, int], Judge], kind: str, name: str, jobs: int) -> Judge:
    judge: Judge = _kept(make, store.location(kind, name), max(jobs, 1), store.judge_identity(kind, name))
    return judge


@lru_cache(JUDGES_KEPT)
def _kept(make: Callable[[Path, int], Any], place: Path, jobs: int, identity: str) -> Any:
    try:
        return make(place, jobs)
    except SetupFault:
        raise
    except Exception as error:  # Each library has its own errors for a damaged file.
        raise SetupFault(
            "judge_not_loaded",
            gettext_noop(
                "The judge %(judge)s could not be loaded (%(cause)s). Check that its files are complete "
                "and of the right model, and that there is memory for it."
            ),
            judge=quote(identity),
            cause=type(error).__name__,
        ) from error
