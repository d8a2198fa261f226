"""An expression's value at one step of the loops."""

from functools import partial, reduce

from sympy import Add, Expr, Mul, Pow

from pgnn_dsl.kernels.design import Number, Run
from pgnn_dsl.kernels.lanes import BIT, DOUBLE, INT, Lanes, Mask, Value
from pgnn_dsl.kernels.scopes import Scope
from pgnn_dsl.plan.forms import IDENTITY, Fold
from pgnn_dsl.plan.steps import steps
from pgnn_dsl.semantics.builtins import BUILTINS
from pgnn_dsl.semantics.expressions import TRUE, Apply, Branch, Compare, Logic, Position, Read

_INSTRUCTIONS = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}


def value(expr: Expr, scope: Scope) -> Value:
    """A vector. Both sides of a branch are computed, and the lanes choose."""
    if expr.is_Number:
        return scope.lanes.all(expr.p / expr.q if expr.is_Rational else float(expr))
    if expr not in scope.known:
        scope.known[expr] = _compute(expr, scope)
    return scope.known[expr]


def holds(condition: Expr, scope: Scope) -> Mask:
    return None if condition == TRUE else value(condition, scope)


def partial_results(expr: Add | Mul, scope: Scope) -> list[Value]:
    """After each of its steps."""
    if ("steps", expr) not in scope.known:
        first, rest = steps(expr)
        results = [value(first, scope)]
        for symbol, operand in rest:
            results.append(getattr(scope.lanes, _INSTRUCTIONS[symbol])(results[-1], value(operand, scope)))
        scope.known["steps", expr] = results
    return scope.known["steps", expr]


def power(b: Lanes, base: Value, exponent: int) -> Value:
    if exponent < 0:
        return b.fdiv(b.all(1.0), power(b, base, -exponent))
    if exponent < 2:
        return base if exponent else b.all(1.0)
    half = power(b, base, exponent // 2)
    square = b.fmul(half, half)
    return b.fmul(square, base) if exponent % 2 else square


def _compute(expr: Expr, scope: Scope) -> Value:
    b = scope.lanes
    match expr:
        case Add() | Mul():
            return partial_results(expr, scope)[-1]
        case Pow():
            return power(b, value(expr.base, scope), int(expr.exp))
        case Read(access):
            return scope.memory.read(access, scope.spot)
        case Apply(name, args):
            kernel, formula = BUILTINS[name].kernel, BUILTINS[name].formula
            if kernel:
                return b.apply(kernel, *(value(arg, scope) for arg in args))
            assert formula
            return value(formula(*args), scope)
        case Branch(_, args):
            return b.select(*(value(arg, scope) for arg in args))
        case Compare(symbol, (Position(subscript), right)) if right == 0:
            return b.icmp_signed(symbol, b.splat(scope.memory.position(subscript, scope.spot)), b.all(0, INT))
        case Compare(symbol, args):
            compare = b.fcmp_unordered if symbol == "!=" else b.fcmp_ordered
            return compare(symbol, *(value(arg, scope) for arg in args))
        case Logic("is" | "not" as word, (operand,)):
            return value(operand, scope) if word == "is" else b.not_(value(operand, scope))
        case Logic(word, args):
            combine = b.and_ if word == "and" else b.or_
            return reduce(combine, (value(arg, scope) for arg in args), b.all(word == "and", BIT))
        case Position(subscript):
            return b.sitofp(b.splat(scope.memory.position(subscript, scope.spot)), b.reals)
        case Number(integer):
            return b.splat(b.sitofp(scope.memory.integer(integer), b.real))
    assert isinstance(expr, Fold)
    (kind, runs), (body, condition) = expr.label, expr.args
    return fold(kind, runs, body, condition, scope)


def fold(kind: str, runs: tuple[Run, ...], body: Expr, condition: Expr, scope: Scope) -> Value:
    b = scope.lanes
    is_long_sum = kind == "sum" and not all(isinstance(run.stop, int) for run in runs)
    element = DOUBLE if is_long_sum else b.real
    combine = {"sum": b.fadd, "min": partial(b.apply, "minimum"), "max": partial(b.apply, "maximum")}[kind]
    identity = b.all(IDENTITY[kind], element)
    result = b.variable(identity)
    b.write(result, identity)
    with scope.inside(runs) as inner:
        counts = b.both(holds(condition, inner), inner.spot.active if runs[-1].is_vector else None)
        term = value(body, inner)
        term = term if counts is None else b.select(counts, term, b.all(IDENTITY[kind]))
        b.write(result, combine(b.read(result, identity.type), b.to(term, element)))
    folded = b.read(result, identity.type)
    return b.to(b.across(folded, combine) if runs[-1].is_vector else folded, b.real)
