"""The one table of elementwise built-in functions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from sympy import Expr, S

from pgnn_dsl.semantics.expressions import (
    Apply,
    Branch,
    Compare,
    add,
    divide,
    integer_power,
    invert,
    join,
    multiply,
    negate,
    number,
    subtract,
)

ZERO, HALF, ONE = S.Zero, S.Half, S.One
_POSITIVE = (0, math.inf)


class UnitRule(Enum):
    NUMBER = auto()  # Pure numbers in and out; degrees become radians.
    KEEP = auto()  # The unit of its argument, which must have a true zero.
    CHOOSE = auto()  # Returns one of its arguments, which must be comparable.
    RATIO = auto()  # Arguments of any one unit; a pure number out.
    ROOT = auto()


@dataclass(frozen=True)
class Builtin:
    """`torch` names a function of torch and `kernel` a vector function of pgnn_dsl.kernels.lanes.

    A back end that has no name for it computes `formula`, which is written in other built-ins.
    """

    on_floats: Callable[..., float]
    slopes: Callable[..., Sequence[Expr]]
    torch: str | None = None
    kernel: str | None = None
    formula: Callable[..., Expr] | None = None
    unit_rule: UnitRule = UnitRule.NUMBER
    arity: int = 1
    folds: bool = False  # Takes any number of arguments, two at a time.
    is_root: bool = False  # Where its first argument is 0 its slope is taken as 0, as a norm's is.
    domain: tuple[float, float] = (-math.inf, math.inf)  # Of its first argument, ends included or not.
    turns: tuple[float, ...] = ()  # It is monotone in each argument but for these values of the first,
    image: tuple[float, float] | None = None  # or else it wavers between these bounds.


def call(name: str, *args: Expr) -> Expr:
    return Apply(name, *args)


def _library(name: str, slope: Callable[[Expr], Expr], **shape: Any) -> Builtin:
    """A function of one pure number that Python, torch and the kernels all know by this name."""
    return Builtin(getattr(math, name), lambda x: [slope(x)], name, name, **shape)


def _if(left: Expr, operator: str, right: Expr, then: Expr, otherwise: Expr = ZERO) -> Expr:
    return Branch(None, Compare(operator, left, right), then, otherwise)


def _square(x: Expr) -> Expr:
    return integer_power(x, 2)


def _sign(x: Expr) -> Expr:
    return _if(x, ">", ZERO, ONE, _if(x, "<", ZERO, -ONE))


def _relu_slopes(x: Expr) -> list[Expr]:
    """1 at NaN, as in torch, so that a diverged value reaches the gradient."""
    return [Branch(None, invert(Compare("<=", x, ZERO)), ONE, ZERO)]


def _asin_slope(x: Expr) -> Expr:
    return divide(ONE, call("sqrt", subtract(ONE, _square(x))))


def _larger_slopes(x: Expr, y: Expr) -> list[Expr]:
    """A tie is shared evenly, as in torch.maximum."""
    return [_if(a, ">", b, ONE, _if(a, "==", b, HALF)) for a, b in ((x, y), (y, x))]


def _clamp_slopes(x: Expr, low: Expr, high: Expr) -> list[Expr]:
    inside = join("and", Compare("<=", low, x), Compare("<=", x, high))
    below = join("and", Compare("<", x, low), Compare("<=", low, high))
    above = join("or", Compare(">", x, high), Compare(">", low, high))
    return [Branch(None, region, ONE, ZERO) for region in (inside, below, above)]


def _atan2_slopes(y: Expr, x: Expr) -> list[Expr]:
    radius2 = add(_square(x), _square(y))
    return [_if(radius2, "!=", ZERO, divide(side, radius2)) for side in (x, negate(y))]


def _pow_slopes(base: Expr, exponent: Expr) -> list[Expr]:
    by_base = multiply(exponent, call("pow", base, subtract(exponent, ONE)))
    by_exponent = multiply(call("pow", base, exponent), call("log", base))
    return [_if(base, "!=", ZERO, by_base), _if(base, "!=", ZERO, by_exponent)]


def _softplus(x: Expr) -> Expr:
    return add(call("relu", x), call("log1p", call("exp", negate(call("abs", x)))))


BUILTINS: dict[str, Builtin] = {
    "exp": _library("exp", lambda x: call("exp", x)),
    "expm1": _library("expm1", lambda x: call("exp", x)),
    "log": _library("log", lambda x: divide(ONE, x), domain=_POSITIVE),
    "log1p": _library("log1p", lambda x: divide(ONE, add(ONE, x)), domain=(-1, math.inf)),
    "log10": _library("log10", lambda x: divide(number(1 / math.log(10)), x), domain=_POSITIVE),
    "sin": _library("sin", lambda x: call("cos", x), image=(-1, 1)),
    "cos": _library("cos", lambda x: negate(call("sin", x)), image=(-1, 1)),
    "tan": _library("tan", lambda x: add(ONE, _square(call("tan", x))), image=(-math.inf, math.inf)),
    "asin": _library("asin", _asin_slope, domain=(-1, 1)),
    "acos": _library("acos", lambda x: negate(_asin_slope(x)), domain=(-1, 1)),
    "atan": _library("atan", lambda x: divide(ONE, add(ONE, _square(x)))),
    "sinh": _library("sinh", lambda x: call("cosh", x)),
    "cosh": _library("cosh", lambda x: call("sinh", x), turns=(0,)),
    "tanh": _library("tanh", lambda x: subtract(ONE, _square(call("tanh", x)))),
    "erf": _library(
        "erf", lambda x: multiply(number(2 / math.sqrt(math.pi)), call("exp", negate(_square(x))))
    ),
    "atan2": Builtin(
        math.atan2,
        _atan2_slopes,
        "atan2",
        "atan2",
        unit_rule=UnitRule.RATIO,
        arity=2,
        image=(-math.pi, math.pi),
    ),
    "sigmoid": Builtin(
        lambda x: math.exp(min(x, 0)) / (1 + math.exp(-abs(x))),
        lambda x: [multiply(call("sigmoid", x), subtract(ONE, call("sigmoid", x)))],
        torch="sigmoid",
        formula=lambda x: divide(ONE, add(ONE, call("exp", negate(x)))),
    ),
    "softplus": Builtin(
        lambda x: max(x, 0) + math.log1p(math.exp(-abs(x))),
        lambda x: [call("sigmoid", x)],
        torch="nn.functional.softplus",
        formula=_softplus,
    ),
    "sqrt": Builtin(
        math.sqrt,
        lambda x: [_if(x, "!=", ZERO, divide(HALF, call("sqrt", x)))],
        "sqrt",
        "sqrt",
        unit_rule=UnitRule.ROOT,
        is_root=True,
        domain=_POSITIVE,
    ),
    "pow": Builtin(math.pow, _pow_slopes, "pow", "pow", arity=2, is_root=True, domain=_POSITIVE),
    "abs": Builtin(abs, lambda x: [_sign(x)], "abs", "abs", unit_rule=UnitRule.KEEP, turns=(0,)),
    # torch.sign turns NaN into 0.
    "sign": Builtin(lambda x: (x > 0) - (x < 0), lambda x: [ZERO], formula=_sign, unit_rule=UnitRule.RATIO),
    "relu": Builtin(lambda x: max(x, 0), _relu_slopes, "relu", "relu", unit_rule=UnitRule.KEEP),
    "max": Builtin(max, _larger_slopes, "maximum", "maximum", unit_rule=UnitRule.CHOOSE, arity=2, folds=True),
    "min": Builtin(
        min,
        lambda x, y: _larger_slopes(y, x),
        "minimum",
        "minimum",
        unit_rule=UnitRule.CHOOSE,
        arity=2,
        folds=True,
    ),
    "clamp": Builtin(
        lambda x, low, high: min(max(x, low), high),
        _clamp_slopes,
        torch="clamp",
        formula=lambda x, low, high: call("min", call("max", x, low), high),
        unit_rule=UnitRule.CHOOSE,
        arity=3,
    ),
    "floor": Builtin(math.floor, lambda x: [ZERO], "floor", "floor"),
}
