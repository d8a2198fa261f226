"""Adds to a report what it needs to be read and drawn: the labels of xarray inputs, and an input's values."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pgnn_dsl.plan.forms import mask_of
from pgnn_dsl.reports.instances import Field, relabelled
from pgnn_dsl.reports.report import Outcome, Report
from pgnn_dsl.runtime.call import Call
from pgnn_dsl.runtime.inputs import is_labelled
from pgnn_dsl.runtime.schedule import Task
from pgnn_dsl.semantics.program import Constraint, Input, Program


def described(report: Report, call: Call, given: Mapping[str, Any]) -> Report:
    tasks = call.schedule.tasks
    outcomes = [_with_field(report[task.name], task, call) for task in tasks]
    if not any(map(is_labelled, given.values())):
        return Report(outcomes)
    from pgnn_dsl.runtime.labelled import Labelled  # It imports pandas.

    labelled = Labelled.of(call.setting.program, given)
    coordinates = {name: each.values for name, each in labelled.coordinates.items() if each.dims == (name,)}
    grid = labelled.grid
    return Report(
        (
            with_labels(outcome, task, grid.batch, grid.dims, coordinates)
            for outcome, task in zip(outcomes, tasks, strict=True)
        ),
        grid.dims,
    )


def with_labels(
    outcome: Outcome,
    task: Task,
    batch: tuple[str, ...],
    dims: Mapping[str, str],
    labels: Mapping[str, np.ndarray],
) -> Outcome:
    """Batch dimensions get their names, and points their coordinates."""
    names = list(outcome.instances.places)
    renamed = dict(zip(names[: len(task.batch)], batch, strict=False))
    indexed = zip(names[len(task.batch) :], task.ranges, strict=True)
    along = renamed | dict(dims) | {name: dims.get(index.axis or "", "") for name, index in indexed}
    by_name = {name: labels[dim] for name, dim in along.items() if dim in labels}

    def placed(holder: Any) -> dict[str, np.ndarray]:
        return {renamed.get(name, name): each for name, each in relabelled(holder, by_name).places.items()}

    shown = outcome.shown and replace(outcome.shown, places=placed(outcome.shown))
    return replace(outcome.at(placed(outcome.instances)), shown=shown)


def main_input(program: Program, constraint: Constraint) -> Input | None:
    """The first of a constraint's inputs that have the most axes, coordinates aside."""
    coordinates = {axis.coordinate for axis in program.axes.values()}
    inputs = [
        program.inputs[each]
        for each in constraint.reads
        if each in program.inputs and each not in coordinates
    ]
    candidates = [
        each for each in inputs if each.kind == "real" and 0 < len(each.axes) == len(set(each.axes))
    ]
    return max(candidates, key=lambda each: len(each.axes), default=None)


def field_of(source: Input, call: Call) -> Field:
    """A copy, since the caller may change the input before the report is drawn. It has no places yet."""
    values = np.array(call.tensors[source.name].detach().cpu().numpy())
    if mask_of(source.name) in call.tensors:
        values[~call.tensors[mask_of(source.name)].cpu().numpy()] = np.nan
    return Field(source.name, "" if source.unit is None else str(source.unit), values, {})


def _with_field(outcome: Outcome, task: Task, call: Call) -> Outcome:
    source = main_input(call.setting.program, task.plan.constraint) if outcome.violated else None
    if source is None:
        return outcome
    shown = field_of(source, call)
    names = [*list(outcome.instances.places)[: shown.values.ndim - len(source.axes)], *source.axes]
    places = dict(zip(names, np.ix_(*map(np.arange, shown.values.shape)), strict=True))
    return replace(outcome, shown=replace(shown, places=places))
