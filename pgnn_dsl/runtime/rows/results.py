"""Results by instance, told in the table's own terms."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pgnn_dsl.data.rows.batches import Batch
from pgnn_dsl.reports.instances import Field, Instances, Places
from pgnn_dsl.reports.report import Outcome, Report
from pgnn_dsl.runtime.inputs.masks import Masked
from pgnn_dsl.runtime.inputs.scaling import Scaling
from pgnn_dsl.runtime.reporting.showing import field_of, main_input, unit_text
from pgnn_dsl.runtime.rows.feeding import Fed
from pgnn_dsl.semantics.program import Input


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


def table_report(pieces: Sequence[Report], fed: Fed, scalings: Mapping[str, Scaling]) -> Report:
    """From reports on the rewritten program, which hold each constraint's instances in order."""
    table, outcomes = fed.batch.table, dict(pieces[0])
    for name, indexed in fed.batch.indexed.items():
        *leading, _ = outcomes[name].instances.places.items()
        own = {
            name: points if indexed.block.count else np.zeros(1, int)
            for name, points in indexed.places.items()
        }
        places = dict(leading) | {name: each.reshape([1] * len(leading) + [-1]) for name, each in own.items()}
        outcome = _joined([each[name] for each in pieces], places, indexed.labels)
        source = (
            main_input(table.program, indexed.constraint) if outcome.violated and indexed.levels else None
        )
        shown = None if source is None else _field(source, fed, dict(leading), scalings)
        outcomes[name] = replace(outcome, shown=shown)
    return Report(outcomes.values(), table.columns.keys | table.columns.inputs)


def with_places(message: str, batch: Batch) -> str:
    """A message that names instances by their numbers, as in `#0=17`, with their places instead."""
    by_axis = {each.block.axis: each for each in batch.indexed.values()}

    def place(found: re.Match[str]) -> str:
        indexed = by_axis[found[1]]
        points = {name: each[int(found[2])] for name, each in indexed.places.items()}
        labels = {
            name: indexed.labels[name][at] if name in indexed.labels else at for name, at in points.items()
        }
        return Report([], batch.table.columns.keys).place_text(labels)

    return re.sub(r"(#\d+)=(\d+)", place, message)


def _joined(pieces: Sequence[Outcome], places: Places, labels: Places) -> Outcome:
    instances = replace(Instances.joined([each.instances for each in pieces], places), labels=labels)
    found, start = Outcome.of(pieces[0].name, pieces[0].unit, instances), 0
    for piece in pieces:
        length = piece.instances.violation.shape[-1]
        if piece.trouble:
            sample, at = divmod(piece.trouble[0], length)
            return found.because((sample * instances.violation.shape[-1] + start + at, piece.trouble[1]))
        start += length
    return found


def _field(source: Input, fed: Fed, leading: Places, scalings: Mapping[str, Scaling]) -> Field:
    batch, table, name = fed.batch, fed.batch.table, source.name
    codes = {axis: batch.of(table.ticks[axis].codes) for axis in table.in_order(source.axes)}
    if name not in fed.passed and name not in scalings:
        return Field(name, unit_text(source), batch.of(table.values[name]), codes)
    given = fed.passed[name] if name in fed.passed else torch.tensor(batch.of(table.values[name]))
    values, valid = given if isinstance(given, Masked) else (given, None)
    values = scalings[name].restore(values.double()) if name in scalings else values
    return field_of(source, values, valid, {**(leading if values.ndim > 1 else {}), **codes})
