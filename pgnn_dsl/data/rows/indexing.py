"""From a program and a table to a program over rows, with the arrays that it reads."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from sympy import Expr

from pgnn_dsl.data.matching import place_names
from pgnn_dsl.data.rows.blocks import ROW, Block
from pgnn_dsl.data.rows.levels import Levels
from pgnn_dsl.data.rows.points import Points
from pgnn_dsl.data.rows.rewriting import Rewriter, with_indices
from pgnn_dsl.data.rows.table import Table
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.semantics.expressions import Read, subscripts_in, transform
from pgnn_dsl.semantics.program import Axis, Constraint, Input, Program
from pgnn_dsl.semantics.subscripts import Access, Index, Subscript
from pgnn_dsl.syntax.limits import deep_recursion


@dataclass(frozen=True)
class Indexed:
    """One constraint on a table."""

    constraint: Constraint
    block: Block
    home: np.ndarray  # The row at which each instance stands.
    places: dict[str, np.ndarray]  # Each instance's code for each index, or its integer for a plain range.
    labels: dict[str, np.ndarray]  # What the codes stand for.
    levels: Levels | None  # None where each row stands alone.

    def take(self, chosen: np.ndarray) -> "Indexed":
        places = {name: each[chosen] for name, each in self.places.items()}
        return replace(self, block=self.block.take(chosen), home=self.home[chosen], places=places)


def index_table(table: Table) -> dict[str, Indexed]:
    """Each constraint that reads an input."""
    found = {}
    for number, constraint in enumerate(table.program.constraints):
        inputs = [table.program.inputs[name] for name in constraint.reads if name in table.program.inputs]
        for source in inputs:
            _require_meaning(constraint, source)
        has_axes = any(True for _ in subscripts_in(constraint.residual, constraint.condition))
        if inputs or has_axes:
            with deep_recursion():
                found[constraint.name] = (_along_axes if has_axes else _by_row)(
                    table, constraint, f"#{number}"
                )
    return found


def program_over_rows(program: Program, indexed: dict[str, Indexed]) -> Program:
    """Every input has the one axis `row`. The other inputs are those of `arrays_of`."""
    inputs = {name: replace(each, axes=(ROW,)) for name, each in program.inputs.items()}
    inputs |= {source.name: source for each in indexed.values() for source in _added_inputs(each)}
    axes = {axis: Axis(axis) for source in inputs.values() for axis in source.axes}
    constraints = (
        indexed[each.name].constraint if each.name in indexed else each for each in program.constraints
    )
    return replace(program, axes=axes, inputs=inputs, constraints=tuple(constraints))


def _added_inputs(indexed: Indexed) -> Iterator[Input]:
    span = indexed.constraint.span
    for block in indexed.block.walk():
        for name in block.rows:
            yield Input(name, span, (block.axis,), kind="index", points_of=ROW)
        for name, values in block.facts.items():
            yield Input(name, span, (block.axis,), kind="bool" if values.dtype == bool else "real")
        for inner in block.reductions:
            yield Input(inner.axis, span, (inner.axis,), kind="bool")
            for name, axis in zip(inner.names, (inner.terms.axis, block.axis), strict=True):
                yield Input(name, span, (axis,), kind="index", points_of=inner.axis)


def _require_meaning(constraint: Constraint, source: Input) -> None:
    if source.kind == "index" or len(set(source.axes)) < len(source.axes):
        problem = f"picks points of `{source.points_of}`" if source.kind == "index" else "has one axis twice"
        raise InputError(
            f"`{constraint.name}` has no meaning on a table: `{source.name}` {problem}; pass arrays instead"
        )


def _along_axes(table: Table, constraint: Constraint, axis: str) -> Indexed:
    levels = table.levels(constraint.reads)
    groups = [Index(name, name) for name in table.columns.groups]
    order = [*table.ticks, None]
    indices = sorted([*groups, *constraint.indices], key=lambda index: order.index(index.axis))
    points, _ = Points(table, levels).bind(indices, {})
    context = with_indices({}, indices)
    rewriter = Rewriter(points, tuple(indices), Block(axis, points.count))
    residual, condition, harm = rewriter.rewrite(constraint.residual, constraint.condition, context)
    places = {
        new: constraint.places[old] for new, old in rewriter.rewritten.items() if old in constraint.places
    }
    names = place_names(indices)
    found = Indexed(
        replace(constraint, residual=residual, condition=condition, indices=(rewriter.index,), places=places),
        rewriter.block,
        points.rows(context, context),
        {name: points.values[index] for name, index in names.items()},
        {name: table.ticks[index.axis].labels for name, index in names.items() if index.axis},
        levels,
    )

    return found.take(harm == 0) if harm.any() else found


def _by_row(table: Table, constraint: Constraint, axis: str) -> Indexed:
    """Where nothing has an axis, each row is an instance."""
    rows, index, name = table.levels(constraint.reads).rows, Index(axis, axis, serial=1), f"{axis}.0"
    at = Subscript(ROW, ((Access(name, (Subscript.of(index),)), 1),))

    def gathered(part: Expr) -> Expr:
        is_input = isinstance(part, Read) and part.label.name in table.program.inputs
        return Read(replace(part.label, subscripts=(at,))) if is_input else part

    residual, condition = (transform(each, gathered) for each in (constraint.residual, constraint.condition))
    noun = table.noun + "_" * (table.noun in table.ticks)
    return Indexed(
        replace(constraint, residual=residual, condition=condition, indices=(index,)),
        Block(axis, len(rows), {name: rows}),
        rows,
        {**{name: ticks.codes[rows] for name, ticks in table.ticks.items()}, noun: rows},
        {**{name: ticks.labels for name, ticks in table.ticks.items()}, noun: table.index.to_numpy()},
        None,
    )
