"""Writes every corner of a residual as a maximum of smooth pieces, the one kind that the solvers know."""

from collections.abc import Callable
from functools import lru_cache

from sympy import Add, Expr, Mul, S

from pgnn_dsl.plan.forms import Fold, Scatter, both, depends_on, either
from pgnn_dsl.semantics.builtins import BUILTINS, call
from pgnn_dsl.semantics.expressions import (
    FALSE,
    TRUE,
    Apply,
    Compare,
    Logic,
    branch,
    invert,
    negate,
    number,
    rebuild,
    subtract,
    transform,
)

Sources = frozenset[tuple[str, tuple[str, ...]]]  # The adjusted inputs, as `depends_on` names them.

FAR = 1e100  # Stands for infinity, which would turn into NaN.


def varies(expr: Expr, adjusted: Sources) -> bool:
    return not adjusted.isdisjoint(depends_on(expr))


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
            case Apply("min", args):
                return _least(*args)
            case Apply(name, args) if (formula := BUILTINS[name].formula) and name == "clamp":
                return transform(formula(*args), change)
            case Fold(("min", *rest), (body, condition)) | Scatter(("min", *rest), (body, condition)):
                return negate(type(part)(("max", *rest), negate(body), condition))
        return part

    return transform(expr, change)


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


def possibly(condition: Expr, adjusted: Sources, outcome: bool = True) -> Expr:
    """Where some values of the adjusted inputs may give the condition this outcome."""
    if not varies(condition, adjusted):
        return condition if outcome else invert(condition)
    if _tests_nan(condition):
        return FALSE if outcome else TRUE
    if not isinstance(condition, Logic):
        return TRUE
    if condition.label == "not":
        return possibly(condition.args[0], adjusted, not outcome)
    combine = both if (condition.label == "and") == outcome else either
    return combine(*(possibly(each, adjusted, outcome) for each in condition.args))


def unless_escaped(piece: Expr, condition: Expr, adjusted: Sources) -> Expr:
    """At most 0 where the piece is, and where the adjusted inputs have made the condition false."""
    return _least(_unless_nan(piece, FAR), _depth(condition, adjusted))


def _depth(condition: Expr, adjusted: Sources) -> Expr:
    """Positive where the condition holds: how far it is from failing."""
    if _tests_nan(condition) and varies(condition, adjusted):
        return number(-FAR)
    match condition if varies(condition, adjusted) else None:
        case Logic("not", (inner,)):
            return negate(_depth(inner, adjusted))
        case Logic(word, args):
            depths = [_depth(each, adjusted) for each in args]
            return _least(*depths) if word == "and" else call("max", *depths)
        case Compare("<" | "<=" | ">" | ">=" as symbol, (left, right)):
            difference = subtract(left, right) if symbol[0] == ">" else subtract(right, left)
            return _unless_nan(as_maxima(difference, adjusted), -FAR)
    return branch(condition, number(FAR), number(-FAR))


def _tests_nan(condition: Expr) -> bool:
    return isinstance(condition, Compare) and condition.label == "!=" and len(set(condition.args)) == 1


def _unless_nan(expr: Expr, instead: float) -> Expr:
    return branch(Compare("==", expr, expr), expr, number(instead))
