"""Reverse-mode differentiation of an expression at one step of the loops."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sympy import Add, Expr, Mul, Pow, S

from pgnn_dsl.kernels.lanes import Mask, Value
from pgnn_dsl.kernels.scopes import Scope
from pgnn_dsl.kernels.values import fold, holds, partial_results, power, value
from pgnn_dsl.plan.forms import Fold, both, depends_on
from pgnn_dsl.plan.steps import steps
from pgnn_dsl.semantics.builtins import BUILTINS
from pgnn_dsl.semantics.expressions import Apply, Branch, Compare, Read


class Adjoint(NamedTuple):
    """The gradient by an expression. Outside `live` it is 0, even where `values` has become NaN."""

    values: Value
    live: Mask


def backpropagate(seeds: Iterable[tuple[Expr, Adjoint]], scope: Scope) -> None:
    """Adds to the gradient of every element that the expressions read."""
    seeds = list(seeds)
    arrivals: dict[Expr, list[Adjoint]] = {}
    for expr, _ in seeds:
        _list_operands_first(expr, arrivals, scope)
    for expr, adjoint in seeds:
        arrivals.get(expr, []).append(adjoint)
    for expr, arrived in reversed(arrivals.items()):
        for operand, adjoint in _passed_on(expr, _merged(arrived, scope), scope) if arrived else ():
            arrivals.get(operand, []).append(adjoint)


def _list_operands_first(expr: Expr, listed: dict[Expr, list[Adjoint]], scope: Scope) -> None:
    if expr in listed or not _needs_gradient(expr, scope):
        return
    if isinstance(expr, Add | Mul):
        first, rest = steps(expr)
        operands = [first, *(operand for _, operand in rest)]
    else:
        operands = [] if isinstance(expr, Fold) else expr.args[1:] if isinstance(expr, Branch) else expr.args
    for operand in operands:
        _list_operands_first(operand, listed, scope)
    listed[expr] = []


def _needs_gradient(expr: Expr, scope: Scope) -> bool:
    arrays = scope.memory.design.by_source
    return any(isinstance(each, tuple) and arrays[each].has_gradient for each in depends_on(expr))


def _merged(adjoints: list[Adjoint], scope: Scope) -> Adjoint:
    b, (total, live) = scope.lanes, adjoints[0]
    for values, other in adjoints[1:]:
        if other is not live:
            total, values = b.gate(total, live), b.gate(values, other)
            live = None if live is None or other is None else b.or_(live, other)
        total = b.fadd(total, values)
    return Adjoint(total, live)


def _passed_on(expr: Expr, adjoint: Adjoint, scope: Scope) -> Iterator[tuple[Expr, Adjoint]]:
    """What no gradient needs is computed too, and removed by the optimiser."""
    b, (values, live) = scope.lanes, adjoint
    match expr:
        case Read(access):
            scope.add_gradient(access, b.gate(values, live))
        case Add():
            first, rest = steps(expr)
            for symbol, operand in [("+", first), *rest]:
                yield operand, adjoint if symbol == "+" else Adjoint(b.fneg(values), live)
        case Mul():
            (first, rest), results = steps(expr), partial_results(expr, scope)
            for k, (symbol, operand) in reversed(list(enumerate(rest))):
                if symbol == "*":
                    yield operand, Adjoint(b.fmul(values, results[k]), live)
                    values = b.fmul(values, value(operand, scope))
                else:
                    values = b.fdiv(values, value(operand, scope))
                    yield operand, Adjoint(b.fneg(b.fmul(values, results[k + 1])), live)
            yield first, Adjoint(values, live)
        case Pow() if expr.exp != 0:
            slope = b.fmul(b.all(float(expr.exp)), power(b, value(expr.base, scope), int(expr.exp) - 1))
            yield expr.base, Adjoint(b.fmul(values, slope), live)
        case Branch(_, (condition, then, otherwise)):
            yield then, Adjoint(values, b.both(live, value(condition, scope)))
            yield otherwise, Adjoint(values, b.both(live, b.not_(value(condition, scope))))
        case Apply(name, args):
            for arg, slope in zip(args, BUILTINS[name].slopes(*args), strict=True):
                if slope != 0 and _needs_gradient(arg, scope):
                    yield arg, _times(adjoint, slope, scope)
        case Fold():
            _into_fold(expr, adjoint, scope)


def _times(adjoint: Adjoint, slope: Expr, scope: Scope) -> Adjoint:
    b = scope.lanes
    if isinstance(slope, Branch) and slope.args[2] == 0:
        return _times(
            adjoint._replace(live=b.both(adjoint.live, value(slope.args[0], scope))), slope.args[1], scope
        )
    return adjoint._replace(values=b.fmul(adjoint.values, value(slope, scope)))


def _into_fold(expr: Fold, adjoint: Adjoint, scope: Scope) -> None:
    b, (kind, runs), (body, condition) = scope.lanes, expr.label, expr.args
    values, live = adjoint
    if runs[-1].is_vector:  # So far only the first lane was in use.
        values = b.gate(values, live)
        values = b.shuffle(values, values, [0] * b.width)
        live = b.nonzero(values)
    if kind != "sum":  # Ties share the gradient evenly, as in torch.amax.
        condition = both(condition, Compare("==", body, expr))
        value(expr, scope)
        values = b.fdiv(values, fold("sum", runs, S.One, condition, scope))
    with scope.inside(runs) as inner:
        live = b.both(b.both(live, holds(condition, inner)), inner.spot.active)
        backpropagate([(body, Adjoint(values, live))], inner)
