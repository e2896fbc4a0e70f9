"""The multiply-accumulates of one of torch's operators.

Convolutions and matrix products count, and so recurrent layers and attention, which are made of them.
Element-wise work, norms, FFTs and solvers do not. `FlopCounterMode` has such a table too, but it takes an
operator that it does not know for free, and so undercounts in silence.
"""

from __future__ import annotations

import re
from math import prod
from typing import Any, Callable, Sequence

Formula = Callable[[Sequence[Any], Any], int]

REAL_PRODUCTS_IN_A_COMPLEX_ONE = 4
OWN_NAMESPACES = {"aten", "prim", "prims", "profiler"}
COSTLY_WORD = re.compile(
    r"conv(olution|\dd)?|\w*mm|matmul|(tri)?linear|attention|transformer|rnn|lstm|gru|[cp]?dist|mkldnn"
)


def _product(left: int) -> Formula:
    def formula(arguments: Sequence[Any], output: Any) -> int:
        right = arguments[left + 1]
        return int(arguments[left].numel() * (right.shape[-1] if right.dim() > 1 else 1))

    return formula


def _convolution(arguments: Sequence[Any], output: Any) -> int:
    signal, weight, is_transposed = arguments[0], arguments[1], arguments[6]
    return int((signal if is_transposed else output).numel() * prod(weight.shape[1:]))


def _attention(arguments: Sequence[Any], output: Any) -> int:
    query, key, value = arguments[:3]
    return int(prod(query.shape[:-1]) * key.shape[-2] * (query.shape[-1] + value.shape[-1]))


FORMULAS: dict[str, Formula] = {
    **dict.fromkeys(("mm", "bmm", "mv", "dot", "vdot"), _product(left=0)),
    **dict.fromkeys(("addmm", "addbmm", "baddbmm", "addmv", "_addmm_activation"), _product(left=1)),
    **dict.fromkeys(("convolution", "_convolution"), _convolution),
    "_scaled_dot_product_flash_attention_for_cpu": _attention,
}


def macs_of(operator: Any, arguments: Sequence[Any], output: Any) -> int | None:
    """None for one that may be costly and has no formula, such as a quantised, fused or custom one."""
    namespace, _, name = operator._schema.name.partition("::")
    if namespace not in OWN_NAMESPACES:
        return None
    if formula := FORMULAS.get(name.rstrip("_")):
        return formula(arguments, output) * (
            REAL_PRODUCTS_IN_A_COMPLEX_ONE if arguments[0].is_complex() else 1
        )
    return None if any(COSTLY_WORD.fullmatch(word) for word in name.split("_")) else 0
