"""Adds to a report what it needs to be read and drawn: the labels of xarray inputs, and an input's values."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pgnn_dsl.plan.forms import mask_of
from pgnn_dsl.reports.instances import Field, Labels, Places, grid_places
from pgnn_dsl.reports.report import Outcome, Report
from pgnn_dsl.runtime.call import Call
from pgnn_dsl.runtime.inputs.names import is_labelled
from pgnn_dsl.runtime.schedule import Task
from pgnn_dsl.semantics.program import Constraint, Input, Program
from pgnn_dsl.semantics.subscripts import Index


def described(report: Report, call: Call, given: Mapping[str, Any]) -> Report:
    outcomes = {task: _with_field(report[task.name], task, call) for task in call.schedule.tasks}
    if not any(map(is_labelled, given.values())):
        return Report(outcomes.values())
    from pgnn_dsl.runtime.inputs.labelled import Labelled  # It imports pandas.

    labelled = Labelled.of(call.setting.program, given)
    grid, found = labelled.grid, []
    coordinates = {name: each.values for name, each in labelled.coordinates.items() if each.dims == (name,)}
    for task, outcome in outcomes.items():
        names = dict(zip(list(outcome.instances.places)[: len(task.batch)], grid.batch, strict=False))
        places = _renamed(outcome.instances.places, names)
        shown = outcome.shown and replace(outcome.shown, places=_renamed(outcome.shown.places, names))
        labels = labels_by_place(places, task.ranges, grid.dims, coordinates)
        found.append(replace(outcome.at(places, labels), shown=shown))
    return Report(found, grid.dims)


def labels_by_place(
    places: Places, indices: Iterable[Index], dims: Mapping[str, str], coordinates: Labels
) -> Labels:
    """The last places are those of the indices. `dims` names each axis's dimension, as `coordinates` do."""
    indexed = zip(reversed(list(places)), reversed(list(indices)), strict=False)
    along = (
        {name: name for name in places}
        | dict(dims)
        | {name: dims.get(i.axis or "", "") for name, i in indexed}
    )
    return {name: coordinates[dim] for name, dim in along.items() if dim in coordinates}


def main_input(program: Program, constraint: Constraint) -> Input | None:
    """The first of a constraint's inputs that have the most axes, coordinates aside."""
    coordinates = {axis.coordinate for axis in program.axes.values()}
    inputs = [program.inputs[n] for n in constraint.reads if n in program.inputs and n not in coordinates]
    candidates = [
        each for each in inputs if each.kind == "real" and 0 < len(each.axes) == len(set(each.axes))
    ]
    return max(candidates, key=lambda each: len(each.axes), default=None)


def field_of(source: Input, values: Tensor, valid: Tensor | None, places: Places) -> Field:
    """A copy, since the caller may change the input before the report is drawn."""
    copied = values.detach().cpu().to(torch.float64, copy=True).numpy()
    if valid is not None:
        copied[~valid.cpu().numpy()] = np.nan
    return Field(source.name, unit_text(source), copied, places)


def unit_text(source: Input) -> str:
    return "" if source.unit is None else str(source.unit)


def _with_field(outcome: Outcome, task: Task, call: Call) -> Outcome:
    source = main_input(call.setting.program, task.plan.constraint) if outcome.violated else None
    if source is None:
        return outcome
    values = call.tensors[source.name]
    names = [*list(outcome.instances.places)[: values.ndim - len(source.axes)], *source.axes]
    places = grid_places(dict(zip(names, map(range, values.shape), strict=True)))
    return replace(outcome, shown=field_of(source, values, call.tensors.get(mask_of(source.name)), places))


def _renamed(places: Places, names: Mapping[str, str]) -> Places:
    return {names.get(name, name): points for name, points in places.items()}
