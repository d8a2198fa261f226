"""Arrays with named dimensions, as xarray has them, laid out as a program's inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pgnn_dsl.data.cells import is_missing
from pgnn_dsl.data.failures import explained
from pgnn_dsl.data.names import find_names, quoted
from pgnn_dsl.data.rows.levels import ABSENT
from pgnn_dsl.data.rows.ticks import Ticks
from pgnn_dsl.data.units import Conversion, conversion, durations_in
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.semantics.program import Axis, Input, Program


@dataclass(frozen=True)
class Part:
    """One input. It holds nothing of the program, so that it can be sent to another process."""

    variable: Any  # An xarray Variable, which may still be on disk.
    dims: tuple[str, ...]  # In the order that the laws take: the batch, if it has one, and then its axes.
    conversion: Conversion


@dataclass(frozen=True)
class Grid:
    parts: dict[str, Part]
    dims: dict[str, str]  # Of each axis.
    batch: tuple[str, ...]
    sizes: dict[str, int]
    # Where a dimension is not taken as it is stored: the stored position of each point, or ABSENT.
    slots: dict[str, np.ndarray] = field(default_factory=dict)
    missing: Sequence[float] = ()  # Values that mark a gap.

    def read(self, name: str, box: Mapping[str, range]) -> np.ndarray:
        """In the laws' order and unit, with NaN at absent points. A range that leaves its dimension wraps."""
        part = self.parts[name]
        chosen = {dim: self._stored(dim, box.get(dim)) for dim in part.variable.dims}
        with explained(f"the values of `{name}` cannot be read"):
            variable = part.variable.isel(chosen).compute()
        sizes = {
            dim: variable.sizes.get(dim) or len(box.get(dim, range(self.sizes[dim]))) for dim in part.dims
        }
        values = variable.set_dims(sizes).values
        if self.missing and values.dtype.kind != "b":
            values = np.where(is_missing(values, self.missing), np.nan, values)
        values = np.asarray(part.conversion.apply(values))
        for at, dim in enumerate(part.dims):
            if isinstance(slots := chosen.get(dim), np.ndarray) and (slots == ABSENT).any():
                values = np.where(
                    (slots == ABSENT).reshape(-1, *[1] * (values.ndim - at - 1)), np.nan, values
                )
        return values

    def stored(self, name: str, values: np.ndarray, is_changed: np.ndarray) -> np.ndarray:
        """Undoes `read` for a whole input. Values that are not changed are those of the file."""
        part = self.parts[name]
        if len(part.dims) != part.variable.ndim:
            raise InputError(
                f"`{name}` lacks some of the dimensions {quoted(part.dims)}, so it cannot change"
            )
        is_same = ~is_changed
        for at, dim in enumerate(part.dims):
            if dim in self.slots:
                places = np.argsort(self.slots[dim])[-part.variable.sizes[dim] :]
                values, is_same = values.take(places, at), is_same.take(places, at)
        order = [part.dims.index(dim) for dim in part.variable.dims]
        return np.where(
            is_same.transpose(order), part.variable.values, part.conversion.undo(values.transpose(order))
        )

    def _stored(self, dim: str, points: range | None) -> slice | np.ndarray:
        size = self.sizes[dim]
        points = range(size) if points is None else points
        if dim not in self.slots and points.start >= 0 and points.stop <= size:
            return slice(points.start, points.stop)
        positions = np.arange(points.start, points.stop) % size
        return self.slots[dim][positions] if dim in self.slots else positions


def arrange(program: Program, variables: Mapping[str, Any], dims: Mapping[str, str]) -> Grid:
    """`variables` has a Variable for some inputs, and `dims` the dimension of each of their axes."""
    others = {}
    sizes: dict[str, int] = {}
    for name, variable in variables.items():
        source = program.inputs[name]
        own = [dims[axis] for axis in source.axes]
        if len(set(own)) < len(own):
            raise InputError(f"`{name}` has one dimension for two axes; pass it as a plain array")
        others[name] = [dim for dim in variable.dims if dim not in own]
        if not set(own) <= set(variable.dims) or set(others[name]) & set(dims.values()):
            raise InputError(
                f"`{name}` has the dimensions {quoted(variable.dims)}, but the laws give it the axes "
                f"[{', '.join(source.axes)}], which are the dimensions {quoted(own)}"
            )
        sizes |= variable.sizes
    batch = tuple(
        dict.fromkeys(dim for each in sorted(others.values(), key=len, reverse=True) for dim in each)
    )
    parts = {
        name: _part(program.inputs[name], each, batch if others[name] else (), dims)
        for name, each in variables.items()
    }
    return Grid(parts, dict(dims), batch, sizes)


def find_dims(
    program: Program, axes: list[str], dims: list[str], coordinates: Mapping[str, Any]
) -> dict[str, str]:
    """A dimension has the name of its axis, or is or carries the coordinate that the axis is `at`."""
    found = find_names(axes, dims)
    carriers = {name: each.dims[0] for name, each in coordinates.items() if each.ndim == 1} | {
        d: d for d in dims
    }
    for axis in axes:
        name = program.axes[axis].coordinate
        if axis not in found and name and (carrier := find_names([name], carriers).get(name)):
            found[axis] = carriers[carrier]
    return found


def ticks_of(dim: str, coordinate: Any, axis: Axis) -> Ticks:
    values, unit = coordinate.values, _stated_unit(coordinate)
    values = _elapsed(values) if _is_calendar(values) else values.astype(values.dtype.newbyteorder("="))
    return Ticks(pd.Series(values, name=f"{dim} ({unit})" if unit else dim), axis)


def step_slots(dim: str, coordinate: Any, axis: Axis) -> np.ndarray:
    """For each step from the first coordinate to the last, where it is stored, or ABSENT."""
    count, values = coordinate.size, coordinate.values
    if values.dtype.kind in "iu" and not _stated_unit(coordinate) and (values == np.arange(count)).all():
        return np.arange(count)  # They number the points, and place none.
    ticks = ticks_of(dim, coordinate, axis)
    steps = ticks.steps[ticks.codes] - ticks.steps[0]
    whole = np.rint(steps).astype(np.int64)
    is_regular = len(ticks) == count == len(np.unique(whole)) and np.allclose(steps, whole, rtol=0, atol=0.05)
    if (
        not is_regular
        or (count > 1 and np.diff(np.sort(whole)).min() != 1)
        or whole.max(initial=0) > 1000 * count
    ):
        step = f"{float(axis.step or 0):g}" + f" {axis.unit}" * bool(axis.unit and axis.unit.names)
        raise InputError(
            f"the laws give `{axis.name}` a step of {step}, but the coordinate {dim!r} is not spaced so: "
            f"it starts {', '.join(map(str, values[:3]))}; "
            f"change the step, or declare `axis {axis.name} at {dim}`"
        )
    slots = np.full(whole.max(initial=-1) + 1, ABSENT)
    slots[whole] = np.arange(count)
    return slots


def _part(source: Input, variable: Any, batch: tuple[str, ...], dims: Mapping[str, str]) -> Part:
    order, what = (*batch, *(dims[axis] for axis in source.axes)), f"`{source.name}`"
    if variable.dtype.kind in "biuf":
        return Part(variable, order, conversion(_stated_unit(variable), source.unit, what))
    values = variable.values
    if values.dtype.kind not in "Mm" and not _is_calendar(values):
        raise InputError(f"{what} must hold numbers, not {values.dtype}")
    times = durations_in(values if values.dtype.kind == "m" else _elapsed(values), source.unit, what)
    return Part(variable.to_base_variable().copy(data=times), order, Conversion())


def _stated_unit(variable: Any) -> str:
    """`days since 2000-01-01`, where it was not decoded, is in days."""
    return str(variable.attrs.get("units", "")).partition(" since ")[0]


def _is_calendar(values: np.ndarray) -> bool:
    """Dates that are objects, as those of a model's 360-day year are."""
    return values.dtype == object and values.size > 0 and hasattr(values.flat[0], "year")


def _elapsed(dates: np.ndarray) -> np.ndarray:
    earliest = dates.min() if dates.dtype == object else np.nanmin(dates)
    return (dates - earliest).astype("timedelta64[us]" if dates.dtype == object else "timedelta64")
