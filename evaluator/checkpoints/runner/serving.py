"""Answers the parent's requests, one at a time, until its pipe closes."""

from __future__ import annotations

import os
import time
import traceback
from pathlib import Path
from typing import IO, Any, Dict, Tuple

from . import wire
from .calling import (
    as_samples,
    as_text,
    call,
    has_method,
    inputs_named,
    loaded_torch,
    reseed,
    without_gradients,
)
from .faults import Fault
from .loading import choose_device, enter, load_model

Arrays = Dict[str, Any]
Reply = Tuple[Dict[str, Any], Arrays]

LONGEST_ERROR = 1000


class Host:
    """Each public method is a request."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._adapter: Any = None

    def load(self, request: dict[str, Any], _: Arrays) -> Reply:
        self._device = choose_device(request["may_use_gpu"])
        self._model = model = load_model(self._folder, self._device, request["speaker"])
        self._frozen = request["frozen"]
        self._method = request["method"] or ("extract" if has_method(model, "extract") else "transcribe")
        names = inputs_named(model, self._method, request["offered"])
        if request["adaptation"]:
            if not has_method(model, "logits"):
                raise Fault("no_logits")
            from .adaptation import Adapter

            names += inputs_named(model, "logits", request["offered"])
            self._adapter = Adapter(model, request["adaptation"], self._frozen)
        return {"inputs": names, "method": self._method, "device": self._device}, {}

    def infer(self, _: dict[str, Any], inputs: Arrays) -> Reply:
        reseed()
        if self._adapter:
            return {"texts": self._adapter.adapt(inputs)}, {}
        if self._method == "extract":
            return {}, {"samples": as_samples(self._run(inputs), self._method)}
        return {"texts": {0: as_text(self._run(inputs), self._method)}}, {}

    def time(self, _: dict[str, Any], inputs: Arrays) -> Reply:
        reseed()
        if self._device == "cuda" and loaded_torch():
            cuda = loaded_torch().cuda
            start, end = cuda.Event(enable_timing=True), cuda.Event(enable_timing=True)
            start.record()
            self._run(inputs)
            end.record()
            cuda.synchronize()
            gpu = {"gpu": cuda.get_device_name(), "gpu_bytes": cuda.max_memory_allocated()}
            return {"milliseconds": start.elapsed_time(end), **gpu}, {}
        started = time.perf_counter()
        self._run(inputs)
        return {"milliseconds": 1000 * (time.perf_counter() - started)}, {}

    def count(self, _: dict[str, Any], inputs: Arrays) -> Reply:
        from .costs import count_macs, count_parameters

        reseed()
        macs = count_macs(self._model, lambda: self._run(inputs), self._frozen)
        return {**count_parameters(self._model, self._frozen), **macs}, {}

    def _run(self, inputs: Arrays) -> Any:
        with without_gradients():
            return call(self._model, self._method, inputs)


def serve(folder: Path, requests: IO[bytes], replies: IO[bytes]) -> None:
    def read(size: int) -> bytearray:
        if len(data := bytearray(requests.read(size))) < size:
            os._exit(0)
        return data

    def send(reply: Reply) -> None:
        replies.writelines(wire.pack(*reply))
        replies.flush()

    enter(folder)
    host = Host(folder)
    send(({"ready": True}, {}))
    while True:
        request, arrays = wire.unpack(read)
        try:
            reply = getattr(host, request["do"])(request, arrays)
        except BaseException as error:
            fault = _as_fault(error)
            reply = {"fault": fault.code, "values": fault.values}, {}
        send(reply)


def _as_fault(error: BaseException) -> Fault:
    if isinstance(error, Fault):
        return error
    traceback.print_exc()
    if isinstance(error, ModuleNotFoundError):
        return Fault("missing_package", name=error.name)
    is_memory = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
    described = f"{type(error).__name__}: {error}"[:LONGEST_ERROR]
    return Fault("allocation_failed" if is_memory else "raised", error=described)
