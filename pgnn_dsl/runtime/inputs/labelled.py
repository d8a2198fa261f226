"""xarray objects as inputs. They are known by their attributes, so that xarray is never imported here."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgnn_dsl.data.grids import Grid, arrange, find_dims, step_slots
from pgnn_dsl.data.matching import read_inputs
from pgnn_dsl.data.names import find_names, quoted
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.runtime.inputs.masks import Masked
from pgnn_dsl.runtime.inputs.names import DATASET, declared_input, is_labelled
from pgnn_dsl.semantics.program import Program


@dataclass(frozen=True)
class Labelled:
    grid: Grid
    coordinates: dict[str, Any]
    masks: dict[str, Any]
    others: dict[str, Any]  # The inputs that are no xarray objects.

    @classmethod
    def of(cls, program: Program, given: Mapping[str, Any]) -> "Labelled":
        given = _by_input(program, given)
        others = {name: each for name, each in given.items() if not is_labelled(each)}
        masks = {
            name: each.valid
            for name, each in given.items()
            if isinstance(each, Masked) and name not in others
        }
        arrays = {
            name: given[name].values if name in masks else given[name] for name in given if name not in others
        }
        coordinates = _agreed_coordinates(
            arrays | {f"the mask of {n}": m for n, m in masks.items() if is_labelled(m)}
        )
        dims = _dims(program, arrays, coordinates)
        variables = {name: each.variable for name, each in arrays.items()}
        at = {program.axes[axis].coordinate: dim for axis, dim in dims.items()}
        for source in read_inputs(program):
            found = coordinates.get(source.name, coordinates.get(at.get(source.name, "")))
            if source.name not in given and found is not None and set(source.axes) <= dims.keys():
                variables[source.name] = found
        for axis, dim in dims.items():
            if program.axes[axis].step is not None and dim in coordinates:
                _require_steps(program, axis, dim, coordinates[dim])
        return cls(arrange(program, variables, dims), coordinates, masks, others)

    def plain(self) -> dict[str, Any]:
        """As NumPy arrays with their axes in the declared order, in the declared units."""
        found: dict[str, Any] = {name: self.grid.read(name, {}) for name in self.grid.parts}
        for name, valid in self.masks.items():
            found[name] = Masked(found[name], self._mask(name, valid))
        return found | self.others

    def _mask(self, name: str, valid: Any) -> Any:
        if valid is None:
            return None
        part = self.grid.parts[name]
        if not is_labelled(valid) and np.shape(valid) == part.variable.shape:
            variable = type(part.variable)(part.variable.dims, np.asarray(valid))
        elif is_labelled(valid) and set(valid.dims) <= set(part.dims):
            variable = valid.variable
        else:
            raise InputError(
                f"the mask of `{name}` must be a DataArray with some of its dimensions, or have its shape"
            )
        return variable.set_dims({dim: self.grid.sizes[dim] for dim in part.dims}).values


def _by_input(program: Program, given: Mapping[str, Any]) -> dict[str, Any]:
    """Of a Dataset, only the variables that the laws read."""
    found = {declared_input(program, key).name: each for key, each in given.items() if key != DATASET}
    if DATASET not in given:
        return found
    dataset, wanted = given[DATASET], [each.name for each in read_inputs(program) if each.name not in found]
    return {name: dataset[key] for name, key in find_names(wanted, list(dataset.data_vars)).items()} | found


def _agreed_coordinates(arrays: Mapping[str, Any]) -> dict[str, Any]:
    """Arrays pair up by position, so along a dimension that they share they must have the same points."""
    coordinates: dict[str, Any] = {}
    first: dict[str, tuple[str, Any]] = {}
    for name, array in arrays.items():
        for dim in array.dims:
            other, seen = first.setdefault(dim, (name, array))
            is_indexed = dim in array.indexes and dim in seen.indexes
            if array.sizes[dim] != seen.sizes[dim] or (
                is_indexed and not array.indexes[dim].equals(seen.indexes[dim])
            ):
                raise InputError(
                    f"`{other}` and `{name}` have different points along {dim!r}; use xarray.align"
                )
            if dim in array.indexes:
                first[dim] = name, array
        coordinates = {key: each.variable for key, each in array.coords.items()} | coordinates
    return coordinates


def _dims(program: Program, arrays: Mapping[str, Any], coordinates: Mapping[str, Any]) -> dict[str, str]:
    axes = list(dict.fromkeys(axis for name in arrays for axis in program.inputs[name].axes))
    present = list(dict.fromkeys(dim for each in arrays.values() for dim in each.dims))
    dims = find_dims(program, axes, present, coordinates)
    for name, array in arrays.items():
        for axis in (axis for axis in program.inputs[name].axes if axis not in dims):
            raise InputError(
                f"`{name}` has no dimension for the axis `{axis}`; its dimensions are {quoted(array.dims)}: "
                f"rename one, as in .rename({{DIMENSION: '{axis}'}}), or declare `axis {axis} at DIMENSION`"
            )
    return dims


def _require_steps(program: Program, axis: str, dim: str, coordinate: Any) -> None:
    slots = step_slots(dim, coordinate, program.axes[axis])
    if not np.array_equal(slots, np.arange(coordinate.size)):
        raise InputError(
            f"`{axis}` has a step, but the coordinate {dim!r} skips steps or does not ascend; "
            "use .sortby, or .reindex and pgnn_dsl.masked"
        )
