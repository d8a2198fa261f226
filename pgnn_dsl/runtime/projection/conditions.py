"""Conditions that read adjusted inputs, rewritten as maxima so that the solvers can stop on their edge."""

from sympy import Add, Dummy, Expr, Mul, Pow, expand

from pgnn_dsl.plan.forms import both, depends_on, either
from pgnn_dsl.semantics.builtins import call
from pgnn_dsl.semantics.expressions import (
    FALSE,
    TRUE,
    Compare,
    Logic,
    add,
    branch,
    invert,
    negate,
    number,
    parts,
    subtract,
    transform,
)

Sources = frozenset[tuple[str, tuple[str, ...]]]  # The adjusted inputs, as `depends_on` names them.

FAR = 1e100  # Stands for infinity, which would turn into NaN.
_MOST_PARTS, _MOST_POWERS = 40, 8  # Of what is multiplied out, which takes exponential time.


def varies(expr: Expr, adjusted: Sources) -> bool:
    return not adjusted.isdisjoint(depends_on(expr))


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


def unless_escaped(residual: Expr, condition: Expr, adjusted: Sources) -> Expr:
    """At most 0 where the residual is, and where the adjusted inputs have made the condition false."""
    return call("min", _unless_nan(residual, FAR), _depth(condition, adjusted))


def _depth(condition: Expr, adjusted: Sources) -> Expr:
    """Positive where the condition holds: how far it is from failing."""
    match condition if varies(condition, adjusted) else None:
        case Compare() if _tests_nan(condition):
            return number(-FAR)
        case Logic("not", (inner,)):
            return negate(_depth(inner, adjusted))
        case Logic(word, args):
            return call("min" if word == "and" else "max", *(_depth(each, adjusted) for each in args))
        case Compare("<" | "<=" | ">" | ">=" as symbol, (left, right)):
            return _unless_nan(subtract(left, right) if symbol[0] == ">" else subtract(right, left), -FAR)
    return branch(condition, number(FAR), number(-FAR))


def _tests_nan(condition: Expr) -> bool:
    return isinstance(condition, Compare) and condition.label == "!=" and len(set(condition.args)) == 1


def _unless_nan(expr: Expr, instead: float) -> Expr:
    return branch(Compare("==", expr, expr), expr, number(instead))


def joined(choice: Expr, adjusted: Sources) -> Expr | None:
    """`k * x if x > 0 else 0` as `k * max(x, 0)`; None unless the sides meet at the edge."""
    condition, above, below = choice.args
    if not isinstance(condition, Compare) or condition.label[0] not in "<>":
        return None
    moving, edge = condition.args
    if (condition.label[0] == "<") == varies(moving, adjusted):
        above, below = below, above
    if not varies(moving, adjusted):
        moving, edge = edge, moving

    def at(side: Expr, value: Expr) -> Expr:
        return transform(side, lambda part: value if part == moving else part)

    if not _is_zero(subtract(at(above, edge), at(below, edge))):
        return None
    return add(
        at(above, call("max", moving, edge)), at(below, call("min", moving, edge)), negate(at(above, edge))
    )


def _is_zero(expr: Expr) -> bool:
    found = list(parts(expr))
    if (
        len(found) > _MOST_PARTS
        or sum(abs(part.exp) for part in found if isinstance(part, Pow)) > _MOST_POWERS
    ):
        return False
    names = {part: Dummy() for part in found}

    def evaluated(part: Expr) -> Expr:
        if isinstance(part, Add | Mul | Pow):
            return part.func(*map(evaluated, part.args))
        return part if part.is_Number else names[part]

    return expand(evaluated(expr)) == 0
