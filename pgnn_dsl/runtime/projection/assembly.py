"""Writes a call's constraints out as a system: the variables and constants that each instance reads."""

import math
from functools import lru_cache

import numpy as np
import torch
from sympy import Expr
from torch import Tensor

from pgnn_dsl.plan.folds import Folds
from pgnn_dsl.plan.forms import Fold, Scatter, both, depends_on, operands_of
from pgnn_dsl.plan.plan import Plan
from pgnn_dsl.runtime.call import Call
from pgnn_dsl.runtime.plain.lowering import Frame
from pgnn_dsl.runtime.plain.picking import pick
from pgnn_dsl.runtime.projection.builder import Builder, Terms
from pgnn_dsl.runtime.projection.conditions import FAR, possibly, unless_escaped, varies
from pgnn_dsl.runtime.projection.elements import Elements
from pgnn_dsl.runtime.projection.formula import Slot, formula_of
from pgnn_dsl.runtime.projection.kinks import Radicand, as_maxima, pieces
from pgnn_dsl.runtime.projection.system import Array, System
from pgnn_dsl.runtime.schedule import Task
from pgnn_dsl.semantics.expressions import TRUE, Position, Read, branch, multiply, negate, number
from pgnn_dsl.semantics.subscripts import Access, Index

_OF_NOTHING = {"sum": 0.0, "prod": 1.0, "max": -FAR}
_FACTORS = Read(Access("a")), Read(Access("b"))
_PRODUCT = formula_of(multiply(*_FACTORS), frozenset({("a", ()), ("b", ())}))


def assemble(call: Call, elements: Elements, as_bands: bool = False) -> System:
    """`as_bands` writes each equality as two inequalities, so that they can be moved apart."""
    builder = Builder(call.data(), elements)
    first = 0
    for task in call.schedule.tasks:
        if task.flat_shape.numel() and not elements.sources.isdisjoint(_sources(task)):
            _Assembly(builder, elements).constrain(task, first, as_bands)
        first += task.flat_shape.numel()
    return builder.finish(call.schedule.epsilon)


def _sources(task: Task) -> list[tuple[str, tuple]]:
    return [(name, ()) for name in task.plan.constraint.reads]


@lru_cache(maxsize=1 << 13)
def _residual(plan: Plan) -> Expr:
    """Without the plan's shared shifts, which hide what each instance reads."""
    return Folds(plan.program).lower(plan.cancelled)


class _Assembly:
    """A mask marks the points of a frame at which an expression is needed."""

    def __init__(self, builder: Builder, elements: Elements) -> None:
        self._builder, self._elements, self._adjusted = builder, elements, elements.sources
        self._defined: dict[tuple, tuple[Tensor, Tensor]] = {}
        self._is_optional = False  # Inside a branch that the variables may avoid.

    def constrain(self, task: Task, first_instance: int, as_bands: bool) -> None:
        plan, adjusted = task.plan, self._adjusted
        frame = self._builder.data.frame(task.ranges)
        mask = frame.tensor(possibly(plan.keep, adjusted)).expand(task.flat_shape)

        def sign_of(factor: Expr) -> int:
            values = frame.tensor(factor, None if factor.is_Number else mask)
            return next((sign for sign in (1, -1) if ((sign * values >= 0) | ~mask).all()), 0)

        residual = as_maxima(_residual(plan), adjusted)
        escape = both(*(each for each in operands_of("and", plan.keep) if varies(each, adjusted)))
        is_equality = plan.constraint.is_equality
        if not is_equality:
            found = pieces(residual, adjusted, sign_of)
        elif as_bands or escape != TRUE:
            found, is_equality = [residual, negate(residual)], False
        else:
            found = [residual]
        points = _points(mask)
        for piece in found:
            piece = piece if escape == TRUE else as_maxima(unless_escaped(piece, escape, adjusted), adjusted)
            arguments = self._arguments(piece, frame, mask, points)
            self._builder.constrain(arguments, first_instance + points.cpu().numpy(), is_equality)

    def _arguments(self, expr: Expr, frame: Frame, mask: Tensor, points: Tensor) -> Terms:
        """The formula of an expression, and its variables and constants at these points of the mask."""
        formula = formula_of(expr, self._adjusted)

        def needed(slot: Slot) -> Tensor:
            return mask if slot.guard == TRUE else mask & frame.tensor(slot.guard)

        def at_points(values: Tensor) -> Tensor:
            return values.expand(mask.shape).take(points)

        reads = np.empty((len(formula.variables), len(points)), dtype=np.int64)
        for row, slot in zip(reads, formula.variables, strict=True):
            was_optional, self._is_optional = self._is_optional, self._is_optional or slot.is_optional
            variables = self._variables(slot.expr, frame, needed(slot))
            self._is_optional = was_optional
            variables = variables if slot.guard == TRUE else variables.where(needed(slot), -1)
            row[:] = self._builder.filled(at_points(variables).cpu().numpy(), 1.0)
        for slot in () if self._is_optional else formula.positives:
            inside = _points(needed(slot))
            arguments = self._arguments(negate(slot.expr), frame, needed(slot), inside)
            self._builder.constrain(arguments, np.full(len(inside), -1), is_equality=False)
        is_whole = len(points) == mask.numel()
        constants = [
            frame.tensor(slot.expr, None if is_whole and slot.guard == TRUE else needed(slot))
            for slot in formula.constants
        ]
        return Terms(
            formula,
            reads,
            [each.flatten() if each.numel() == 1 else at_points(each) for each in constants],
        )

    def _variables(self, expr: Expr, frame: Frame, mask: Tensor) -> Tensor:
        """The variable that holds a read, a reduction or a maximum at each point; -1 where there is none."""
        if isinstance(expr, Read):
            return pick(self._elements.numbers[expr.label.name], expr.label.subscripts, frame)
        key = expr, tuple(frame.ranges.items())
        if key not in self._defined or not torch.equal(self._defined[key][0], mask):
            define = self._reduction if isinstance(expr, Fold | Scatter) else self._pointwise
            self._defined[key] = mask, define(expr, frame, mask)
        return self._defined[key][1]

    def _pointwise(self, expr: Expr, frame: Frame, mask: Tensor) -> Tensor:
        """A maximum, or the square of a norm."""
        cells = _cells(frame, expr)
        needed = _marked(cells, mask, cells.numel()).view(cells.shape)
        points = _points(needed)
        candidates = [self._arguments(arg, frame, needed, points) for arg in expr.args]
        variables = self._builder.variables(len(points))
        for arguments in candidates:
            self._builder.define(arguments, variables, is_sum=isinstance(expr, Radicand))
        if isinstance(expr, Radicand):
            self._builder.radicands.append(variables)
        return torch.full_like(cells, -1).put_(points, torch.from_numpy(variables).to(cells.device))

    def _reduction(self, expr: Fold | Scatter, frame: Frame, mask: Tensor) -> Tensor:
        """Its results fill a table, by the outer indices that it varies with and by a scatter's key."""
        (kind, loops, *scatter), (body, condition) = expr.label, expr.args
        inner = frame.data.frame({**frame.ranges, **{loop.index: loop.range(frame.sizes) for loop in loops}})
        length = frame.sizes[scatter[0].axis] if scatter else 1
        read = length * _cells(frame, *expr.args, *map(Position, scatter[:1]))
        count, written = length * read.numel(), read[(..., *[None] * len(loops))]
        shape = (*read.shape, *(len(inner.ranges[loop.index]) for loop in loops))
        if scatter:
            written = written + inner.positions(scatter[0]).clamp(0, length - 1)
            read = read + frame.positions(scatter[1]).clamp(0, length - 1)
        needed = _marked(read, mask, count)
        terms = (needed[written] & inner.tensor(possibly(condition, self._adjusted))).expand(shape)
        if varies(condition, self._adjusted):
            body = branch(condition, body, number(_OF_NOTHING[kind]))
        points = _points(terms)
        cells = written.expand(shape).take(points)
        if scatter:
            cells, order = cells.sort(stable=True)
            points = points[order]
        table = self._reduce(kind, self._arguments(body, inner, terms, points), cells.cpu().numpy(), count)
        wanted = needed.cpu().numpy()
        table[wanted] = self._builder.filled(table[wanted], _OF_NOTHING[kind])
        return torch.from_numpy(table).to(read.device)[read]

    def _reduce(self, kind: str, arguments: Terms, cells: Array, count: int) -> Array:
        """The variable of each cell that has terms. `cells` is sorted."""
        builder, table = self._builder, np.full(count, -1)
        if kind != "prod":
            filled = cells[np.diff(cells, prepend=-1) != 0]
            table[filled] = builder.variables(len(filled))
            builder.define(arguments, table[cells], is_sum=kind == "sum")
            return table
        factors = builder.variables(len(cells))
        builder.define(arguments, factors, is_sum=True)
        while (cells[1:] == cells[:-1]).any():  # In pairs, so that the second derivatives stay sparse.
            is_left = (np.arange(len(cells)) - np.searchsorted(cells, cells)) % 2 == 0
            right = np.flatnonzero(~is_left)
            products = builder.variables(len(right))
            builder.define(
                Terms(_PRODUCT, np.stack([factors[right - 1], factors[right]]), []), products, is_sum=True
            )
            factors[right - 1] = products
            cells, factors = cells[is_left], factors[is_left]
        table[cells] = factors
        return table


def _points(mask: Tensor) -> Tensor:
    return mask.flatten().nonzero()[:, 0]


def _cells(frame: Frame, *exprs: Expr) -> Tensor:
    """Numbers the points of a frame at which these expressions may differ."""
    used = frozenset().union(*map(depends_on, exprs))
    batch = max((len(frame.data.arrays[each]) for each in used if not isinstance(each, Index)), default=1)
    shape = [batch, *(len(points) if index in used else 1 for index, points in frame.ranges.items())]
    return torch.arange(math.prod(shape), device=frame.data.device).view(shape)


def _marked(cells: Tensor, mask: Tensor, count: int) -> Tensor:
    """Which of `count` cells are read where the mask holds."""
    marked = torch.zeros(count, dtype=torch.bool, device=mask.device)
    marked[cells.masked_select(mask)] = True
    return marked
