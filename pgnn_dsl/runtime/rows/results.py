"""Results by instance, told in the table's own terms."""

import re
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pgnn_dsl.data.rows.batches import Batch
from pgnn_dsl.reports.instances import Field
from pgnn_dsl.reports.report import Outcome, Report
from pgnn_dsl.runtime.call import Call
from pgnn_dsl.runtime.showing import field_of, main_input


def by_row(residuals: Tensor, batch: Batch, name: str) -> Tensor:
    """Where several instances stand at one row, as pairs do, they take one more dimension."""
    if name not in batch.indexed:
        return residuals
    home = np.searchsorted(batch.rows, batch.indexed[name].home)
    order = np.argsort(home, kind="stable")
    slot = np.empty_like(home)
    slot[order] = np.arange(len(home)) - np.searchsorted(home[order], home[order])
    found = residuals.new_full((*residuals.shape[:-1], len(batch), slot.max(initial=0) + 1), torch.nan)
    found[..., torch.from_numpy(home), torch.from_numpy(slot)] = residuals[..., : len(home)]
    return found.squeeze(-1)


def table_report(report: Report, call: Call, batch: Batch) -> Report:
    columns = batch.table.columns
    outcomes = [
        _placed(each, call, batch) if name in batch.indexed else each for name, each in report.items()
    ]
    return Report(outcomes, columns.keys | columns.inputs)


def with_places(message: str, batch: Batch) -> str:
    """A message that names instances by their numbers, as in `#0=17`, with their places instead."""
    by_axis = {each.block.axis: each for each in batch.indexed.values()}
    titles = Report([], batch.table.columns.keys)

    def place(found: re.Match[str]) -> str:
        places = by_axis[found[1]].take(np.array([int(found[2])])).places(batch.table)
        return titles.place_text({name: labels[0] for name, labels in places.items()})

    return re.sub(r"(#\d+)=(\d+)", place, message)


def _placed(outcome: Outcome, call: Call, batch: Batch) -> Outcome:
    indexed, table = batch.indexed[outcome.name], batch.table
    *leading, _ = outcome.instances.places.items()
    shape = [1] * len(leading) + [-1]
    places = indexed.places(table)
    if not indexed.block.count:
        places = {name: np.zeros(1) for name in places}
    outcome = outcome.at(dict(leading) | {name: each.reshape(shape) for name, each in places.items()})
    source = main_input(table.program, indexed.constraint)
    if not outcome.violated or source is None or indexed.levels is None:
        return outcome
    shown: Field = field_of(source, call)
    ticks = {name: table.ticks[name] for name in table.in_order(source.axes)}
    is_placed = np.logical_and.reduce([each.codes[batch.rows] >= 0 for each in ticks.values()])
    rows = batch.rows[is_placed]
    labels = {name: each.labels[each.codes[rows]] for name, each in ticks.items()}
    own = dict(leading) if shown.values.ndim > 1 else {}
    return replace(outcome, shown=replace(shown, values=shown.values[..., is_placed], places=own | labels))
