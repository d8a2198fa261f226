"""Decides which values each index takes: those for which its subscripts stay on their axes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sympy import Expr, S

from pgnn_dsl.plan.forms import (
    Limit,
    Loop,
    both,
    either,
    indices_of,
    is_index_only,
    operands_of,
    own_subscripts,
)
from pgnn_dsl.plan.reach import by_index, reach
from pgnn_dsl.semantics.expressions import (
    TRUE,
    Branch,
    Compare,
    Logic,
    Position,
    Reduce,
    invert,
    join,
    rebuild,
)
from pgnn_dsl.semantics.indexing import size_of
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.semantics.subscripts import Access, Index, Point, Subscript

# Each limit that no binder has taken yet, and whether it holds only in places. Most hold everywhere and
# shorten a loop. The others, such as one under a condition on indices, become a condition.
Pending = Mapping[Limit, bool]


@dataclass(frozen=True)
class Bounded:
    loops: tuple[Loop, ...]
    body: Expr
    condition: Expr
    pending: Pending


class Bounds:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._done: dict[Expr, tuple[Expr, Pending]] = {}
        self.is_loose = False  # Whether a subscript may leave its axis at points that are then dropped.

    def bind(self, indices: tuple[Index, ...], body: Expr, condition: Expr, is_outermost: bool) -> Bounded:
        conjuncts = _index_only_first("and", condition)
        condition = join("and", *(self._visit(each)[0] for each in conjuncts))
        body, pending = self._visit(body)
        pending = _merged([*(self._visit(each)[1] for each in conjuncts), pending])
        shortening: dict[Index, list[Limit]] = {index: [] for index in indices}
        tested, passed_on = set(), {}
        for limit, in_places in pending.items():
            own = indices_of(limit.subscript) - {loop.index for loop in limit.inner}
            is_fixed = not own or any(isinstance(atom, Point) for atom, _ in limit.subscript.terms)
            if not is_outermost and (is_fixed or not own <= set(indices)):
                passed_on[limit] = in_places
            elif in_places or len(own) > 1:
                tested.add(limit.subscript)
            elif own:
                shortening[own.pop()].append(limit)
            else:
                passed_on[limit] = False
        if tested:
            self.is_loose = True
            leaves_axis = reach(
                lambda part: either(*(outside(each) for each in own_subscripts(part) if each in tested)),
                by_index,
            )
            misfit = either(leaves_axis(condition), both(by_index(condition, True), leaves_axis(body)))
            condition = join("and", invert(misfit), condition)
        loops = tuple(Loop(index, tuple(limits)) for index, limits in shortening.items())
        is_partial = by_index(condition, True) != TRUE
        outward: list[Pending] = []
        for limit, in_places in passed_on.items():
            inner = tuple(loop for loop in loops if loop.index in indices_of(limit.subscript))
            outward.append(
                {Limit(limit.subscript, limit.inner + inner): in_places or (is_partial and bool(inner))}
            )
        return Bounded(loops, body, condition, _merged(outward))

    def _visit(self, expr: Expr) -> tuple[Expr, Pending]:
        if expr not in self._done:
            self._done[expr] = self._bound(expr)
        return self._done[expr]

    def _bound(self, expr: Expr) -> tuple[Expr, Pending]:
        if isinstance(expr, Reduce):
            inner = self.bind(expr.label[1], expr.args[0], expr.args[1], is_outermost=False)
            return Reduce((expr.label[0], inner.loops), inner.body, inner.condition), inner.pending
        if isinstance(expr, Logic) and expr.label in ("and", "or"):
            expr = Logic(expr.label, *_index_only_first(expr.label, expr))
        visited = [self._visit(arg) for arg in expr.args]
        own = {Limit(each): bool(each.gathers) for each in own_subscripts(expr) if self.may_leave_axis(each)}
        pending = _merged([own, *(limits for _, limits in visited)])
        steering = expr.args[:1] if isinstance(expr, Branch) else expr.args if isinstance(expr, Logic) else ()
        if any(by_index(each, outcome) != TRUE for each in steering if pending for outcome in (True, False)):
            pending = dict.fromkeys(pending, True)
        return rebuild(expr, (arg for arg, _ in visited)), pending

    def may_leave_axis(self, subscript: Subscript) -> bool:
        return (
            not stays_on_axis(subscript, self._program)
            and subscript.axis is not None
            and not self._program.axes[subscript.axis].periodic
        )


def stays_on_axis(subscript: Subscript, program: Program) -> bool:
    """Whether it is just an index of its own axis, or an index input that picks from that axis."""
    atom = subscript.lone_atom
    if isinstance(atom, Access):
        return program.inputs[atom.name].points_of == subscript.axis
    return isinstance(atom, Index) and atom.axis == subscript.axis


def outside(subscript: Subscript) -> Expr:
    assert subscript.axis
    position = Position(replace(subscript, axis=None))
    return either(Compare("<", position, S.Zero), Compare(">=", position, size_of(subscript.axis)))


def _index_only_first(operator: str, condition: Expr) -> list[Expr]:
    """They must keep the others from reading off an axis, in whichever order they are written."""
    return sorted(operands_of(operator, condition), key=lambda each: not is_index_only(each))


def _merged(groups: list[Pending]) -> Pending:
    filled = [group for group in groups if group]
    if len(filled) == 1:
        return filled[0]
    merged: dict[Limit, bool] = {}
    for group in filled:
        for limit, in_places in group.items():
            merged[limit] = merged.get(limit, True) and in_places
    return merged
