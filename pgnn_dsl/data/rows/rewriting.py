"""Rewrites an expression over a table's axes as gathers from its rows, and scatters for its reductions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import count
from typing import Any

import numpy as np
from sympy import Expr

from pgnn_dsl.data.rows.blocks import ROW, Block, Reduction
from pgnn_dsl.data.rows.contexts import alternatives, deciding_columns, narrowed, within_windows
from pgnn_dsl.data.rows.levels import ABSENT, classes
from pgnn_dsl.data.rows.points import Context, Points, own_index
from pgnn_dsl.data.rows.settled import is_settled, may_be, settle
from pgnn_dsl.plan.forms import operands_of
from pgnn_dsl.semantics.expressions import (
    Branch,
    Compare,
    Condition,
    Logic,
    Position,
    Read,
    Reduce,
    Steps,
    join,
    rebuild,
    reduction,
    subscripts_in,
)
from pgnn_dsl.semantics.subscripts import Access, Index, Subscript

# What an absent row does to a point. A term is left out of its reduction if its own index led to that row;
# otherwise, as in a window that is not whole, the reduction has no value.
_FINE, _LEFT_OUT, _PASSED_ON = np.int8(0), np.int8(1), np.int8(2)
Harm = Any  # One of those for each point, or for all.


@dataclass
class Rewriter:
    """For the points of one block."""

    points: Points
    indices: tuple[Index, ...]  # Those that this block binds.
    block: Block
    serials: count = field(default_factory=count)
    rewritten: dict[Expr, Expr] = field(default_factory=dict)  # The original of each new part.
    _done: dict[tuple, tuple[Expr, Harm]] = field(default_factory=dict)

    @property
    def index(self) -> Index:
        return Index(self.block.axis, self.block.axis, serial=1)

    def rewrite(self, body: Expr, condition: Expr, context: Context) -> tuple[Expr, Expr, Harm]:
        """The new body and condition, and the harm to each point. Conditions on indices come first."""
        conjuncts = operands_of("and", condition)
        inside = within_windows(self.points, self.indices)
        for each in filter(is_settled, conjuncts):
            inside = inside & self._may_be(each, True, context)
        condition, harm = self._visit(
            rest := join("and", *(c for c in conjuncts if not is_settled(c))), context
        )
        body, harm_in_body = self._visit(body, context)
        harm = np.maximum(harm, harm_in_body * self._may_be(rest, True, context))
        return body, condition, np.broadcast_to(np.where(inside, harm, _LEFT_OUT), self.points.count)

    def _visit(self, expr: Expr, context: Context) -> tuple[Expr, Harm]:
        if expr.is_Number or (
            isinstance(expr, Read) and expr.label.name not in self.points.table.program.inputs
        ):
            return expr, _FINE
        context = narrowed(context, expr, self.points)
        key = expr, tuple(context.values())
        if key not in self._done:
            self._done[key] = self._rewritten(expr, context)
            self.rewritten[self._done[key][0]] = expr
        return self._done[key]

    def _rewritten(self, expr: Expr, context: Context) -> tuple[Expr, Harm]:
        match expr:
            case Read(access):
                at, harm = self._row(access, context)
                return Read(Access(access.name, (at,), access.by)), harm
            case Position(subscript):
                rows = self._row(Access("", (subscript,)), context)[1] if subscript.axis else _FINE
                return self._fact(self._positions(context, expr)), rows
            case Reduce((kind, indices), (body, condition)):
                return self._reduction(expr, kind, indices, body, condition, context)
            case Condition() if expr.args and is_settled(expr):
                return Logic("is", self._fact(settle(expr, partial(self._positions, context)))), _FINE
            case Logic("and" | "or" as word, operands):
                # Conditions on indices keep the others from reading an absent row, wherever they are written.
                expr = Logic(word, *sorted(operands, key=lambda each: not is_settled(each)))
        args, harms = (
            zip(*(self._visit(arg, context) for arg in expr.args), strict=True) if expr.args else ((), ())
        )
        if isinstance(expr, Branch):
            taken = [self._may_be(expr.args[0], outcome, context) for outcome in (True, False)]
            harms = (harms[0], harms[1] * taken[0], harms[2] * taken[1])
        elif isinstance(expr, Logic) and expr.label in ("and", "or"):
            harms = tuple(each * self._may_be(expr, expr.label == "and", context) for each in harms)
        return rebuild(expr, args), reduce(np.maximum, {id(each): each for each in harms}.values(), _FINE)

    def _may_be(self, condition: Expr, outcome: bool, context: Context) -> Any:
        return may_be(condition, outcome, partial(self._positions, context))

    def _positions(self, context: Context, position: Position) -> np.ndarray:
        subscript = position.label
        if not subscript.axis:
            return self.points.integers(subscript, context)
        ticks = self.points.table.ticks[subscript.axis]
        if isinstance(position, Steps):
            return ticks.steps[self.points.codes(subscript.axis, {**context, subscript.axis: subscript})]
        values, own = self.points.integers(subscript, context), own_index(subscript)
        return values % self.points.cursor(own).size if own and ticks.axis.periodic else values

    def _fact(self, values: Any) -> Expr:
        name = self._new_name()
        self.block.facts[name] = np.broadcast_to(values, self.points.count)
        return Read(Access(name, (Subscript.of(self.index),)))

    def _row(self, access: Access, context: Context) -> tuple[Any, Harm]:
        """The subscript that picks its row. Inputs that are read at one place share it."""
        own = {str(each.axis): each for each in access.subscripts}
        is_plain = all(each.terms == ((own_index(each), 1),) for each in own.values())
        context = {**context, **own}
        key = frozenset(own.values()), () if is_plain else tuple(context.values())
        if key not in self._done:
            rows = self.points.rows(own, context)
            harm: Harm = _FINE
            is_absent = rows == ABSENT
            if is_absent.any():
                harm, rows[is_absent] = is_absent * self._harm_to(own.values()), 0
                for axis, each in own.items():
                    if set(each.indices) - set(self.indices):
                        harm = np.where(self.points.codes(axis, context) == ABSENT, _PASSED_ON, harm)
            self.block.rows[name := self._new_name()] = rows
            self._done[key] = _picked(ROW, name, self.index), harm
        return self._done[key]

    def _harm_to(self, subscripts: Iterable[Subscript]) -> Harm:
        is_own = any(index.axis and index in self.indices for each in subscripts for index in each.indices)
        return _LEFT_OUT if is_own else _PASSED_ON

    def _reduction(
        self, expr: Expr, kind: str, indices: tuple[Index, ...], body: Expr, condition: Expr, context: Context
    ) -> tuple[Expr, Harm]:
        outer = {axis: each for axis, each in context.items() if all(axis != index.axis for index in indices)}
        chosen, firsts = classes(deciding_columns(expr, outer, self.points), self.points.count)
        results = self.points.take(firsts)
        is_broken = np.zeros(results.count, bool)
        for each in alternatives(expr, outer, results):
            is_broken |= results.rows(each, each) == ABSENT
        points, starts = results.bind(indices, outer)
        inner = Rewriter(points, indices, Block(self._new_name(), points.count), self.serials, self.rewritten)
        body, condition, harm = inner.rewrite(body, condition, with_indices(outer, indices))
        is_broken[np.searchsorted(starts, np.flatnonzero(harm == _PASSED_ON), "right") - 1] = True
        kept = harm == _FINE
        found = Reduction(inner.block.take(kept), np.append(0, kept.cumsum())[starts], chosen)
        self.block.reductions.append(found)
        sides = (
            _picked(None, name, each.index) for name, each in zip(found.names, (inner, self), strict=True)
        )
        condition = join("and", Compare("==", *map(Position, sides)), condition)
        harm = is_broken[chosen] * self._harm_to(subscripts_in(expr))
        return reduction(kind, [inner.index], body, condition), harm

    def _new_name(self) -> str:
        return f"{self.block.axis.partition('.')[0]}.{next(self.serials)}"


def with_indices(context: Context, indices: Iterable[Index]) -> Context:
    return {**context, **{index.axis: Subscript.of(index) for index in reversed([*indices]) if index.axis}}


def _picked(axis: str | None, name: str, index: Index) -> Subscript:
    return Subscript(axis, ((Access(name, (Subscript.of(index),)), 1),))
