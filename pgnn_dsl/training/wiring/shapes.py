"""Whether an output's last dimension of 1 is an extra one, or an axis of length 1."""

from collections.abc import Collection, Iterator, Mapping
from itertools import combinations, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.runtime.inputs.layout import Layout, Shape, lay_out
from pgnn_dsl.runtime.inputs.masks import Masked
from pgnn_dsl.semantics.program import Program

_MOST_READINGS = 256


def shape_of(value: Any) -> Shape:
    if isinstance(value, Tensor):
        return value.shape
    return shape_of(value.values) if isinstance(value, Masked) else np.shape(value)


def squeezed(value: Any) -> Any:
    if isinstance(value, Masked):
        is_alike = value.valid is not None and len(shape_of(value.valid)) == len(shape_of(value.values))
        return Masked(squeezed(value.values), squeezed(value.valid) if is_alike else value.valid)
    return value.squeeze(-1)


def extra_dimensions(
    program: Program, shapes: Mapping[str, Shape], outputs: Collection[str], may_drop: Collection[str]
) -> tuple[str, ...]:
    """Those of `may_drop` whose last dimension goes: all that end in 1, unless other inputs contradict it."""
    doubtful = [
        name
        for name in may_drop
        if shapes[name][-1:] == (1,) and 0 < len(program.inputs[name].axes) < len(shapes[name])
    ]
    fitting = []
    for dropped in islice(_subsets(doubtful), _MOST_READINGS):
        layout = _layout(program, shapes, dropped)
        if layout is not None:
            # Where anything has a batch, the model has most likely made an output for each sample.
            if not layout.batch or layout.batched.intersection(outputs):
                return dropped
            fitting.append(dropped)
    return fitting[0] if fitting else tuple(doubtful)


def check_columns(
    program: Program,
    shapes: Mapping[str, Shape],
    dropped: Collection[str],
    outputs: Collection[str],
    columns: Collection[str],
) -> None:
    """A column with too few axes would pass for a batch, and meet the outputs of every other sample."""
    layout = _layout(program, shapes, dropped)
    if layout is None or layout.batched.intersection(outputs):
        return
    for name in layout.batched.intersection(columns):
        output = next(iter(outputs))
        raise InputError(
            f"inputs: `{name}` has shape {list(shapes[name])}, more dimensions than its axes "
            f"[{', '.join(program.inputs[name].axes)}], while `{output}` has no batch; give it the axes "
            f"[{', '.join(program.inputs[output].axes)}], or pass it by keyword"
        )


def _subsets(names: list[str]) -> Iterator[tuple[str, ...]]:
    """The largest first."""
    for size in range(len(names), -1, -1):
        yield from combinations(names, size)


def _layout(program: Program, shapes: Mapping[str, Shape], dropped: Collection[str]) -> Layout | None:
    signature = tuple(
        (name, shape[:-1] if name in dropped else shape, torch.float32) for name, shape in shapes.items()
    )
    try:
        return lay_out(program, signature, frozenset())
    except InputError:
        return None
