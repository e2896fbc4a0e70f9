"""A message is the length of a JSON header, the header, and the bytes of the arrays that it lists."""

from __future__ import annotations

import json
import struct
from typing import Any, Callable, Mapping

import numpy as np

LENGTH = struct.Struct("<I")
DTYPES = {"float32": np.float32, "uint8": np.uint8}


def pack(header: Mapping[str, Any], arrays: Mapping[str, Any]) -> list[bytes]:
    listed = [[name, array.dtype.name, array.shape] for name, array in arrays.items()]
    text = json.dumps({**header, "arrays": listed}).encode()
    return [LENGTH.pack(len(text)) + text, *(array.tobytes() for array in arrays.values())]


def unpack(read: Callable[[int], bytearray]) -> tuple[dict[str, Any], dict[str, Any]]:
    """`read` gives exactly that many bytes, or raises."""
    header = json.loads(read(LENGTH.unpack(read(LENGTH.size))[0]))
    arrays = {}
    for name, dtype, shape in header.pop("arrays"):
        size = int(np.prod(shape, dtype=np.float64)) * np.dtype(DTYPES[dtype]).itemsize
        arrays[name] = np.frombuffer(read(size), DTYPES[dtype]).reshape(shape)
    return header, arrays
