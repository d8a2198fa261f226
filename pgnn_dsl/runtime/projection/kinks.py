"""Writes every corner of a residual as a maximum of smooth pieces, the one kind that the solvers know."""

from collections.abc import Callable
from functools import lru_cache

from sympy import Add, Expr, Mul, Pow, S

from pgnn_dsl.plan.forms import Fold, Scatter, both, operands_of
from pgnn_dsl.runtime.projection.conditions import Sources, joined, varies
from pgnn_dsl.semantics.builtins import BUILTINS, call
from pgnn_dsl.semantics.expressions import TRUE, Apply, Branch, Form, branch, negate, rebuild, transform


class Radicand(Form):
    """The square of a norm, which has a corner where it is 0."""


def is_maximum(expr: Expr) -> bool:
    return isinstance(expr, Apply) and expr.label == "max"


@lru_cache(maxsize=1 << 13)
def as_maxima(expr: Expr, adjusted: Sources) -> Expr:
    def change(part: Expr) -> Expr:
        if not varies(part, adjusted):
            return part
        match part:
            case Apply("abs", (inner,)):
                return call("max", inner, negate(inner))
            case Apply("relu", (inner,)):
                return call("max", inner, S.Zero)
            case Apply(name, (base, *rest)) if BUILTINS[name].is_root and _is_sum_of_squares(base, adjusted):
                return call(name, Radicand(None, base), *rest)
            case Apply("min", args):
                return _least(*args)
            case Apply(name, args) if (formula := BUILTINS[name].formula) and name == "clamp":
                return transform(formula(*args), change)
            case Fold(("min", *rest), (body, condition)) | Scatter(("min", *rest), (body, condition)):
                return negate(type(part)(("max", *rest), negate(body), condition))
            case Fold(("sum", *_), (body, condition)) | Scatter(("sum", *_), (body, condition)):
                conjuncts = operands_of("and", condition)
                moving = both(*(each for each in conjuncts if varies(each, adjusted)))
                if moving != TRUE:
                    fixed = both(*(each for each in conjuncts if not varies(each, adjusted)))
                    return rebuild(part, (change(branch(moving, body, S.Zero)), fixed))
            case Branch(_, (condition, *_)) if varies(condition, adjusted):
                if (whole := joined(part, adjusted)) is not None:
                    return transform(whole, change)
        return part

    return transform(expr, change)


def _is_sum_of_squares(expr: Expr, adjusted: Sources) -> bool:
    """Constants are taken to be positive."""
    varying = [arg for arg in expr.args if varies(arg, adjusted)]
    match expr:
        case Pow():
            return bool(varying) and expr.exp.is_even
        case Fold(("sum", *_), (body, _)) | Scatter(("sum", *_), (body, _)):
            return _is_sum_of_squares(body, adjusted)
        case Mul() if expr.args[0].is_Number and expr.args[0] < 0:
            return False
        case Mul() if len(varying) == 2 and varying[0] == varying[1]:
            return True
    return (
        isinstance(expr, Add | Mul)
        and bool(varying)
        and all(_is_sum_of_squares(each, adjusted) for each in varying)
    )


def _least(*args: Expr) -> Expr:
    return negate(call("max", *map(negate, args)))


def pieces(expr: Expr, adjusted: Sources, sign_of: Callable[[Expr], int], sign: int = 1) -> list[Expr]:
    """Expressions such that `sign * expr` is the largest of `sign * piece`.

    `sign_of` gives the sign that a constant factor has at every instance, or 0.
    """
    if is_maximum(expr) and sign > 0 and varies(expr, adjusted):
        return [piece for arg in expr.args for piece in pieces(arg, adjusted, sign_of)]
    if not isinstance(expr, Add | Mul):
        return [expr]
    places = [k for k, arg in enumerate(expr.args) if varies(arg, adjusted)]
    if isinstance(expr, Mul):
        if len(places) != 1:
            return [expr]
        for factor in (*expr.args[: places[0]], *expr.args[places[0] + 1 :]):
            sign *= sign_of(factor)
    found = {k: pieces(expr.args[k], adjusted, sign_of, sign) for k in places if sign}
    split = [k for k in found if len(found[k]) > 1]
    if len(split) != 1:  # Several would multiply.
        return [expr]
    at = split[0]
    return [rebuild(expr, (*expr.args[:at], piece, *expr.args[at + 1 :])) for piece in found[at]]
