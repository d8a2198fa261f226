"""The derivative of an expression with respect to an input, in terms of the derivatives of its inputs."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from sympy import Add, Expr, Mul, Pow, S

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault
from pgnn_dsl.diagnostics.source import Span
from pgnn_dsl.semantics.builtins import BUILTINS
from pgnn_dsl.semantics.expressions import (
    Apply,
    Branch,
    Compare,
    Extern,
    Position,
    Read,
    Reduce,
    accesses_in,
    add,
    branch,
    integer_power,
    join,
    multiply,
    reduction,
    substitute,
)
from pgnn_dsl.semantics.program import Input
from pgnn_dsl.semantics.scope import Tables
from pgnn_dsl.semantics.subscripts import Access, Index, Subscript


def slopes(expr: Expr) -> list[Expr]:
    """Of an elementwise operation, by each of its arguments."""
    match expr:
        case Add():
            return [S.One] * len(expr.args)
        case Mul():
            return [multiply(*expr.args[:k], *expr.args[k + 1 :]) for k in range(len(expr.args))]
        case Pow(args=(base, exponent)):
            return [
                multiply(exponent, integer_power(base, int(exponent) - 1)) if exponent else S.Zero,
                S.Zero,
            ]
        case Extern((name, by), args):
            return [Extern((name, tuple(sorted((*by, k)))), *args) for k in range(len(args))]
    assert isinstance(expr, Apply)
    return list(BUILTINS[expr.label].slopes(*expr.args))


def in_halves(product: Mul) -> Mul:
    half = len(product.args) // 2
    return Mul(multiply(*product.args[:half]), multiply(*product.args[half:]), evaluate=False)


def point_of(tables: Tables, expr: Expr, variable: Input, given: dict[int, Subscript], place: Span) -> Access:
    """The element of the variable that `expr` is differentiated by: the one at `expr`'s own point."""
    subscripts = []
    for position, axis in enumerate(variable.axes):
        along = {
            subscript
            for access in accesses_in(expr)
            for subscript in access.subscripts
            if subscript.axis == axis
            and all(index.is_free for each in subscript.walk() for index in each.indices)
        }
        here = Subscript.of(Index.elementwise(axis))
        if len(along) == 2 and here in along:  # An axis left elementwise follows the index of its name.
            along -= (
                {here}
                if any(getattr(each.lone_atom, "name", "") == axis for each in along - {here})
                else set()
            )
        if len(along) > 1 and position not in given:
            hint = f"differentiate each point's part alone, or say which element: `{variable.name}[{axis}]`"
            raise Fault(Code.BAD_DERIVATIVE, f"`{place.text}` reads several points of `{axis}`", place, hint)
        subscripts.append(given.get(position) or next(iter(along), here))
    return Access(variable.name, tuple(subscripts))


def differentiate(tables: Tables, expr: Expr, variable: Access) -> Expr:
    @cache
    def visit(part: Expr) -> Expr:
        match part:
            case Read(access):
                return _of_read(tables, access, variable)
            case Branch(_, (condition, then, otherwise)):
                return Branch(None, condition, visit(then), visit(otherwise))
            case Reduce():
                return _of_reduction(tables, part, visit)
            case Mul() if len(part.args) > 2:  # In halves, or a long product's derivative would be quadratic.
                return visit(in_halves(part))
        inner = [visit(arg) for arg in part.args]
        if all(each == 0 for each in inner):
            return S.Zero
        return add(
            *(multiply(slope, each) for slope, each in zip(slopes(part), inner, strict=True) if each != 0)
        )

    return visit(expr)


def _of_read(tables: Tables, access: Access, variable: Access) -> Expr:
    if access.name not in tables.inputs:
        return S.Zero
    if access.name == variable.name and access.by:
        return S.Zero  # Taken in the other order, it is the derivative of 1.
    own = tables.inputs[access.name].axes
    shared = [
        pair
        for pair in zip(access.subscripts, own, strict=False)
        if pair[1] in tables.inputs[variable.name].axes
    ]
    if access.name == variable.name:
        pairs, derivative = list(zip(access.subscripts, variable.subscripts, strict=True)), S.One
    else:
        pairs = [
            (mine, next(each for each in variable.subscripts if each.axis == axis)) for mine, axis in shared
        ]
        rest = iter(access.subscripts[len(own) :])
        added = [
            (name, [next(rest) for axis in tables.inputs[name].axes if axis not in own]) for name in access.by
        ]
        added.append((variable.name, [each for each in variable.subscripts if each.axis not in own]))
        # So that mixed derivatives are computed once, in whichever order.
        added.sort(key=lambda each: each[0])
        subscripts = (*access.subscripts[: len(own)], *(each for _, extra in added for each in extra))
        derivative = Read(Access(access.name, subscripts, tuple(name for name, _ in added)))
    same_point = join("and", *(Compare("==", Position(a), Position(b)) for a, b in pairs if a != b))
    return branch(same_point, derivative, S.Zero)


def _of_reduction(tables: Tables, expr: Reduce, visit: Callable[[Expr], Expr]) -> Expr:
    (kind, indices), (body, condition) = expr.label, expr.args
    opened = [replace(index, serial=next(tables.serials)) for index in indices]
    renaming = {index: Subscript.of(free) for index, free in zip(indices, opened, strict=True)}
    own_body, own_condition = substitute(body, renaming), substitute(condition, renaming)
    own_slope = visit(own_body)
    if kind in ("sum", "mean"):
        return reduction(kind, opened, own_slope, own_condition)
    if kind != "prod":  # The slope at the extreme; a tie is shared evenly.
        return reduction("mean", opened, own_slope, join("and", own_condition, Compare("==", own_body, expr)))
    elsewhere = join(
        "or", *(Compare("!=", Position(Subscript.of(a)), Position(b)) for a, b in renaming.items())
    )
    others = Reduce(expr.label, body, join("and", condition, elsewhere))
    return reduction("sum", opened, multiply(own_slope, others), own_condition)
