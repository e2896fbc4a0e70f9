"""How judges run under torch: on the GPU if there is one, in true float32."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

from evaluator.judges.interfaces import Floats
from evaluator.judges.threads import Result, map_clips

Item = TypeVar("Item")


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def exact_arithmetic() -> Iterator[None]:
    """By default cuDNN rounds to TF32, and a score would then depend on the worker that computed it."""
    precision = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        with torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False):
            yield
    finally:
        torch.set_float32_matmul_precision(precision)


def infer_clips(function: Callable[[Floats], Result], clips: Sequence[Floats], jobs: int) -> list[Result]:
    with _a_thread_a_clip():
        return map_clips(torch.inference_mode()(function), clips, jobs)


def infer_each(function: Callable[[Item], Result], items: Sequence[Item], jobs: int) -> Iterator[Result]:
    """In order, for a function that reads its own clip."""
    with _a_thread_a_clip(), ThreadPoolExecutor(jobs) as pool:
        yield from pool.map(torch.inference_mode()(function), items)


@contextmanager
def _a_thread_a_clip() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with exact_arithmetic():
            yield
    finally:
        torch.set_num_threads(threads)
