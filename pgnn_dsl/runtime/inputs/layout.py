"""The shape rules: what the shapes and dtypes of one call's inputs mean."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import torch

from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.plan.forms import mask_of
from pgnn_dsl.semantics.program import Input, Program

Shape = tuple[int, ...]
Signature = tuple[tuple[str, Shape, torch.dtype], ...]


@dataclass(frozen=True, eq=False)
class Layout:
    sizes: dict[str, int]
    batch: Shape
    batched: frozenset[str]  # The inputs that have the batch dimensions, and their masks.
    masked: frozenset[str]
    dtypes: dict[str, torch.dtype]

    def batch_of(self, names: Iterable[str]) -> Shape:
        return self.batch if any(name in self.batched for name in names) else ()

    def flat_shape(self, name: str, axes: Iterable[str]) -> Shape:
        """With all batch dimensions in one."""
        return (math.prod(self.batch) if name in self.batched else 1, *map(self.sizes.__getitem__, axes))


def lay_out(program: Program, signature: Signature, numbers: frozenset[str]) -> Layout:
    """`numbers` came as Python numbers, which take the precision of the others."""
    shapes = {name: tuple(shape) for name, shape, _ in signature if name in program.inputs}
    dtypes = {name: dtype for name, _, dtype in signature if name in program.inputs and name not in numbers}
    sizes = _axis_lengths(program, shapes)
    batch, batched = _batch(program, shapes)
    given = {name for name, _, _ in signature}
    masked = frozenset(name for name in shapes if mask_of(name) in given)
    return Layout(sizes, batch, batched | {mask_of(name) for name in batched & masked}, masked, dtypes)


def _axis_lengths(program: Program, shapes: dict[str, Shape]) -> dict[str, int]:
    found: dict[str, tuple[int, str]] = {}
    for name, shape in shapes.items():
        source = program.inputs[name]
        if len(shape) < len(source.axes):
            hint = "" if shape else "; to pass one value for all points, declare it without axes"
            raise InputError(
                f"`{name}` must end in the axes {_axes(source)}, but its shape is {list(shape)}{hint}"
            )
        for axis, length in zip(source.axes, shape[len(shape) - len(source.axes) :], strict=True):
            first_length, first = found.setdefault(axis, (length, name))
            if length != first_length:
                raise InputError(
                    f"the axis `{axis}` has length {length} in {_shown(source, shape)}, "
                    f"but {first_length} in {_shown(program.inputs[first], shapes[first])}"
                )
    return {axis: length for axis, (length, _) in found.items()}


def _batch(program: Program, shapes: dict[str, Shape]) -> tuple[Shape, frozenset[str]]:
    readings: dict[str, list[Shape]] = {}
    for name, shape in shapes.items():
        axes = program.inputs[name].axes
        leading = shape[: len(shape) - len(axes)]
        readings[name] = [leading[:-1], leading] if not axes and leading[-1:] == (1,) else [leading]
    batched = {name: found for name, found in readings.items() if found[0]}
    candidates: list[Shape] = next(iter(batched.values()), [()])
    for name, found in batched.items():
        if not any(each in found for each in candidates):
            first = next(iter(batched))
            raise InputError(
                f"{_shown(program.inputs[name], shapes[name])} has the batch dimensions {list(found[0])}, "
                f"but {_shown(program.inputs[first], shapes[first])} has {list(candidates[0])}; "
                "an input has the same ones as the others, or none"
            )
        candidates = [each for each in candidates if each in found]
    return candidates[0], frozenset(batched)


def _axes(source: Input) -> str:
    return f"[{', '.join(source.axes)}]"


def _shown(source: Input, shape: Shape) -> str:
    return f"`{source.name}` (shape {list(shape)}{f', axes {_axes(source)}' if source.axes else ''})"
