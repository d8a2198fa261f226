"""Conditions on indices alone, which are settled once, when the table is indexed."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from sympy import Add, Expr, Mul, Pow

from pgnn_dsl.plan.steps import steps
from pgnn_dsl.semantics.expressions import COMPARISONS, Apply, Branch, Compare, Logic, Position, parts

_OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_FUNCTIONS = {"abs": np.abs, "floor": np.floor, "max": np.maximum, "min": np.minimum}
_PLAIN = Add | Mul | Pow | Compare | Logic | Branch | Position

Positions = Callable[[Position], np.ndarray]


def is_settled(expr: Expr) -> bool:
    return all(
        part.is_Number or isinstance(part, _PLAIN) or (isinstance(part, Apply) and part.label in _FUNCTIONS)
        for part in parts(expr)
    )


@np.errstate(all="ignore")
def settle(expr: Expr, positions: Positions) -> Any:
    """The value of an expression that `is_settled`: an array, or one number for all points."""
    if isinstance(expr, Add | Mul):
        first, rest = steps(expr)
        value = settle(first, positions)
        for symbol, operand in rest:
            value = _OPERATORS[symbol](value, settle(operand, positions))
        return value
    args = [settle(arg, positions) for arg in expr.args]
    match expr:
        case Position():
            return positions(expr).astype(float)
        case Pow():
            return np.power(*args)
        case Apply(name):
            return _FUNCTIONS[name](*args)
        case Branch():
            return np.where(*args)
        case Compare(symbol):
            return COMPARISONS[symbol](*args)
        case Logic("not"):
            return ~args[0]
        case Logic(word):
            return reduce(operator.and_ if word == "and" else operator.or_, args, np.bool_(word == "and"))
    return np.float64(expr)


def may_be(condition: Expr, outcome: bool, positions: Positions) -> Any:
    """Where a condition can have this outcome, whatever the inputs hold."""
    if is_settled(condition):
        return settle(condition, positions) == outcome
    if not isinstance(condition, Logic) or condition.label == "is":
        return np.True_
    if condition.label == "not":
        return may_be(condition.args[0], not outcome, positions)
    combine = operator.and_ if (condition.label == "and") == outcome else operator.or_
    return reduce(combine, (may_be(each, outcome, positions) for each in condition.args))
