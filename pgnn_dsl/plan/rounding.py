"""How large the things are that a residual's rounding error is relative to."""

from functools import cache

from sympy import Add, Expr, Mul, Pow, S

from pgnn_dsl.plan.forms import Magnitude
from pgnn_dsl.semantics.builtins import call
from pgnn_dsl.semantics.chain_rule import in_halves, slopes
from pgnn_dsl.semantics.expressions import (
    Apply,
    Branch,
    Compare,
    Position,
    Read,
    Reduce,
    add,
    divide,
    join,
    multiply,
    parts,
)


def magnitude(residual: Expr) -> Expr:
    """The sizes of its terms, and more where a function magnifies the error of its argument."""

    @cache
    def visit(expr: Expr) -> Expr:
        size = abs(expr) if expr.is_Number else call("abs", expr)
        match expr:
            case Read():
                return Magnitude(None, expr)
            case Add():
                return add(*map(visit, expr.args))
            case Branch(_, (condition, then, otherwise)):
                return Branch(None, condition, visit(then), visit(otherwise))
            case Reduce(("prod", loops), (body, condition)):
                nonzero = join("and", condition, Compare("!=", body, S.Zero))
                return multiply(size, Reduce(("sum", loops), divide(visit(body), call("abs", body)), nonzero))
            case Reduce(("min" | "max", loops), (body, condition)) if _joins_index_inputs(condition):
                return Reduce(("max", loops), visit(body), condition)  # Still a scatter, as the next is not.
            case Reduce(("min" | "max", loops), (body, condition)):
                return Reduce(("max", loops), visit(body), join("and", condition, Compare("==", body, expr)))
            case Reduce(label, (body, condition)):
                return Reduce(label, visit(body), condition)
            case Mul() if len(expr.args) > 2:
                return visit(in_halves(expr))
            case Mul() | Pow() | Apply():
                pairs = zip(slopes(expr), expr.args, strict=True)
                passed_on = [
                    multiply(call("abs", slope), visit(arg)) for slope, arg in pairs if not arg.is_Number
                ]
                return call("max", size, add(*passed_on)) if isinstance(expr, Apply) else add(*passed_on)
        return size

    return visit(residual)


def _joins_index_inputs(condition: Expr) -> bool:
    sides = (part.args for part in parts(condition) if isinstance(part, Compare))
    return any(all(isinstance(side, Position) and side.label.gathers for side in pair) for pair in sides)
