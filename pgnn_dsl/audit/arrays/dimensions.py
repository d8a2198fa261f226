"""Finds the laws' inputs and axes among the arrays of a netCDF, Zarr or npz file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pgnn_dsl.audit.request import Request
from pgnn_dsl.data.files.datasets import Archive, ArrayTable, Store
from pgnn_dsl.data.grids import Grid, arrange, find_dims, step_slots
from pgnn_dsl.data.matching import read_inputs, require_all, require_known, used_axes
from pgnn_dsl.data.names import find_names, match_names
from pgnn_dsl.data.rows.levels import ABSENT
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.diagnostics.extras import require
from pgnn_dsl.diagnostics.labels import label_text
from pgnn_dsl.semantics.expressions import Position, parts, subscripts_in
from pgnn_dsl.semantics.program import Program


@dataclass(frozen=True)
class Matched:
    variables: dict[str, Any]  # By input.
    names: dict[str, str]  # The file's, for each input.
    dims: dict[str, str]
    slots: dict[str, np.ndarray]
    labels: dict[str, np.ndarray]
    missing: Sequence[float]
    notes: list[str]

    def grid(self, program: Program) -> Grid:
        """For a program with some of the constraints."""
        variables = {each.name: self.variables[each.name] for each in read_inputs(program)}
        grid = arrange(program, variables, {axis: self.dims[axis] for axis in used_axes(program)})
        sizes = grid.sizes | {dim: len(each) for dim, each in self.slots.items()}
        return replace(grid, slots=self.slots, sizes=sizes, missing=self.missing)


def as_table(program: Program, file: Store | Archive, mapping: Mapping[str, str]) -> ArrayTable | None:
    """If several axes are arrays along one dimension, each position on that is a row."""
    axes = [*used_axes(program), *(name for name in mapping if name not in (*program.axes, *program.inputs))]
    wanted = [
        mapping.get(axis) or (axis in program.axes and program.axes[axis].coordinate) or axis for axis in axes
    ]
    wanted += [mapping.get(each.name, each.name) for each in read_inputs(program)]
    found = find_names(wanted, list(file.arrays))

    def extent(name: str) -> tuple:
        array = file.arrays[name]
        return getattr(array, "dims", array.shape)

    extents = set(map(extent, found.values()))
    if len(axes) < 2 or len(found) < len(set(wanted)) or len(extents) > 1 or len(min(extents)) != 1:
        return None
    return ArrayTable(
        file, [name for name in file.arrays if name in found.values() or extent(name) in extents]
    )


def match(program: Program, file: Store | Archive, request: Request) -> Matched:
    mapping = request.columns
    for name in mapping:
        require_known(program, name)
    inputs, axes, header = read_inputs(program), used_axes(program), list(map(str, file.arrays))
    known = [*header, *map(str, file.dataset.dims)] if isinstance(file, Store) else header
    found = match_names(list(mapping.values()), list(dict.fromkeys(known)), "array")
    chosen = {name: found[each] for name, each in mapping.items()}
    spare = [name for name in header if name not in chosen.values() and name not in axes]
    names = find_names([each.name for each in inputs if each.name not in chosen], spare) | chosen
    if isinstance(file, Store):
        arrays, dims = file.arrays, _dims(program, file.dataset, chosen)
    else:
        arrays, dims = _with_dims(program, file, names), {axis: axis for axis in axes}
    positions: dict[str, Any] = {dims[axis]: arrays.get(chosen.get(axis, dims[axis])) for axis in axes}
    for axis in axes:
        if (coordinate := program.axes[axis].coordinate) and chosen.get(axis, dims[axis]) in arrays:
            names.setdefault(coordinate, chosen.get(axis, dims[axis]))
        if coordinate in names and positions[dims[axis]] is None:
            positions[dims[axis]] = arrays.get(names[coordinate])
    require_all(
        [each.name for each in inputs if names.get(each.name) not in arrays], header, names.values(), "array"
    )

    positions = {name: each for name, each in arrays.items() if each.dims == (name,)} | {
        dim: each for dim, each in positions.items() if each is not None and each.dims == (dim,)
    }
    slots, notes = _slots(program, dims, positions)
    # An absent point takes the label of the one before it.
    filled = {
        dim: each[np.maximum.accumulate(np.arange(len(each)) * (each != ABSENT))]
        for dim, each in slots.items()
    }
    labels = {dim: each.values[filled.get(dim, ...)] for dim, each in positions.items()}
    own = {each.name: names[each.name] for each in inputs}
    return Matched(
        {name: arrays[each] for name, each in own.items()}, own, dims, slots, labels, request.missing, notes
    )


def _dims(program: Program, dataset: Any, chosen: Mapping[str, str]) -> dict[str, str]:
    axes, dims = used_axes(program), {}
    for axis in axes:
        if name := chosen.get(axis) or chosen.get(program.axes[axis].coordinate or ""):
            along = (name,) if name in dataset.dims else dataset[name].dims
            if len(along) == 1:
                dims[axis] = along[0]
    present = [dim for dim in dataset.dims if dim not in dims.values()]
    dims = find_dims(program, [axis for axis in axes if axis not in dims], present, dataset.variables) | dims
    require_all([axis for axis in axes if axis not in dims], list(dataset.dims), dims.values(), "dimension")
    return dims


def _with_dims(program: Program, file: Archive, names: Mapping[str, str]) -> dict[str, Any]:
    """An archive's arrays follow the rules for tensors: their last dimensions are their axes."""
    variable = require("xarray", "files", "reading npz").Variable
    axes: dict[str, tuple[str, ...]] = {names[axis]: (axis,) for axis in used_axes(program) if axis in names}
    axes |= {names[each.name]: each.axes for each in read_inputs(program) if each.name in names}
    arrays = {}
    sizes: dict[str, tuple[int, str]] = {}
    for name, own in axes.items():
        values = file.arrays[name]
        values = values[..., 0] if not own and values.shape[-1:] == (1,) else values
        count = values.ndim - len(own)
        if count < 0 or len(set(own)) < len(own):
            raise InputError(f"{name!r} has the shape {list(values.shape)}, but the axes [{', '.join(own)}]")
        arrays[name] = variable([*(f"batch{k if count > 1 else ''}" for k in range(count)), *own], values)
        for dim, size in [*arrays[name].sizes.items(), *([("batch dimensions", count)] * bool(count))]:
            if sizes.setdefault(dim, (size, name))[0] != size:
                raise InputError(
                    f"{name!r} has {size} for `{dim}`, but {sizes[dim][1]!r} has {sizes[dim][0]}"
                )
    return arrays


def _slots(
    program: Program, dims: Mapping[str, str], positions: Mapping[str, Any]
) -> tuple[dict[str, np.ndarray], list[str]]:
    """As in a table, `d+1` is at the next larger coordinate, and a step is never bridged."""
    written = [expr for each in program.constraints for expr in (each.residual, each.condition)]
    ordered = {
        each.axis
        for each in subscripts_in(*written)
        if not each.indices or not each.lone_atom or each.indices[0].window != (None, None)
    }
    ordered |= {
        index.axis for each in parts(*written) if isinstance(each, Position) for index in each.label.indices
    }
    ordered -= {each.points_of for each in read_inputs(program)}
    slots, notes = {}, []
    for axis, dim in dims.items():
        if axis not in ordered or dim not in positions or positions[dim].dtype.kind in "SUT":
            continue
        if program.axes[axis].step is not None:
            order = step_slots(dim, positions[dim], program.axes[axis])
        else:
            order = np.argsort(positions[dim].values, kind="stable")
            values = positions[dim].values[order]
            for repeated in values[1:][values[1:] == values[:-1]]:
                raise InputError(f"{dim!r} has two points at {label_text(repeated)}, so they have no order")
        if (np.diff(order[order != ABSENT]) < 0).any():
            notes.append(f"Took {dim!r} in ascending order, which is not how it is stored.")
        if skipped := np.count_nonzero(order == ABSENT):
            notes.append(f"{dim!r} skips {skipped:,} of its {len(order):,} steps; these count as gaps.")
        if not np.array_equal(order, np.arange(len(order))):
            slots[dim] = order
    return slots, notes
