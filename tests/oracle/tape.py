"""Scalars that record their slopes, and bound what rounding could do to their values and gradients."""

import math

import numpy as np

SLACK = 4  # A back end may order a sum its own way, and its functions are a few ulps off.


class Unsettled(Exception):
    """Rounding could decide this case, or it has no instance: draw another."""


class Scalar:
    __slots__ = ("error", "gradient", "gradient_error", "parents", "value")

    def __init__(self, value, error=0.0, parents=()):
        self.value, self.error, self.parents = np.float64(value), error, parents
        self.gradient, self.gradient_error = None, 0.0


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


def _share(x, y):
    return 0.5 if x == y else float(x > y)


def _clamp_slopes(x, low, high):
    return (0, 0, 1) if x > high or low > high else (0, 1, 0) if x < low else (1, 0, 0)


def _power_slopes(x, y):
    return (y * x ** (y - 1), x**y * np.log(abs(x))) if x else (float(y == 1) if y >= 0 else math.nan, 0)


# Each function's value and slopes.
SMOOTH = {
    "exp": (np.exp, lambda x: [np.exp(x)]),
    "expm1": (np.expm1, lambda x: [np.exp(x)]),
    "log": (np.log, lambda x: [1 / x]),
    "log1p": (np.log1p, lambda x: [1 / (1 + x)]),
    "log10": (np.log10, lambda x: [1 / x / math.log(10)]),
    "sqrt": (np.sqrt, lambda x: [0.5 / np.sqrt(x) if x else 0]),
    "sin": (np.sin, lambda x: [np.cos(x)]),
    "cos": (np.cos, lambda x: [-np.sin(x)]),
    "tan": (np.tan, lambda x: [np.cos(x) ** -2]),
    "asin": (np.arcsin, lambda x: [(1 - x * x) ** -0.5]),
    "acos": (np.arccos, lambda x: [-((1 - x * x) ** -0.5)]),
    "atan": (np.arctan, lambda x: [1 / (1 + x * x)]),
    "atan2": (np.arctan2, lambda y, x: [side / (x * x + y * y) if x or y else 0 for side in (x, -y)]),
    "sinh": (np.sinh, lambda x: [np.cosh(x)]),
    "cosh": (np.cosh, lambda x: [np.sinh(x)]),
    "tanh": (np.tanh, lambda x: [np.cosh(x) ** -2]),
    "erf": (math.erf, lambda x: [2 / math.sqrt(math.pi) * np.exp(-x * x)]),
    "sigmoid": (_sigmoid, lambda x: [_sigmoid(x) * _sigmoid(-x)]),
    "softplus": (lambda x: np.logaddexp(x, 0), lambda x: [_sigmoid(x)]),
    "outside": (lambda x: x * np.cos(x), lambda x: [np.cos(x) - x * np.sin(x)]),  # The extern.
}
ARITHMETIC = {
    "+": (lambda x, y: x + y, lambda x, y: (1, 1)),
    "-": (lambda x, y: x - y, lambda x, y: (1, -1)),
    "*": (lambda x, y: x * y, lambda x, y: (y, x)),
    "/": (lambda x, y: x / y, lambda x, y: (1 / y, -x / y / y)),
    "^": (lambda x, y: x**y, _power_slopes),
}
EXACT = {
    "abs": (abs, lambda x: [np.sign(x)]),
    "sign": (np.sign, lambda x: [0]),
    "floor": (np.floor, lambda x: [0]),
    "relu": (lambda x: np.maximum(x, 0), lambda x: [float(x > 0)]),
    "max": (np.maximum, lambda x, y: (_share(x, y), _share(y, x))),
    "min": (np.minimum, lambda x, y: (_share(y, x), _share(x, y))),
    "clamp": (lambda x, low, high: np.minimum(np.maximum(x, low), high), _clamp_slopes),
}
FUNCTIONS = SMOOTH | ARITHMETIC | EXACT


def _is_short(value):
    """So few bits that sums and products of such numbers are exact in any order."""
    return abs(value) < 2048 and float(value * 256).is_integer()


def _is_exact(name, values, result):
    if name not in ARITHMETIC or not all(map(_is_short, (*values, result))):
        return name in EXACT
    if name == "/":
        return abs(math.frexp(values[1])[0]) == 0.5
    return name != "^" or values[1] in (1, 2, 3)


class Tape:
    def __init__(self, epsilon):
        self.epsilon = SLACK * epsilon
        self._steps = []

    def constant(self, value):
        return Scalar(value, 0.0 if _is_short(value) else self.epsilon * abs(value))

    def apply(self, name, *arguments):
        function, slopes_of = FUNCTIONS[name]
        values = [each.value for each in arguments]
        result, slopes = function(*values), slopes_of(*values)
        if math.isinf(result) or (result and abs(math.log10(abs(result))) > 12):
            raise Unsettled  # What follows depends on the dtype's range, or on the sign of a zero.
        # Several derivatives are computed as 1 less something, so their error does not shrink with them.
        least = self.epsilon * (name in SMOOTH)
        error = 0.0 if _is_exact(name, values, result) else self.epsilon * abs(result)
        if error and name in "+-":
            error = self.epsilon * sum(map(abs, values))
        slope_errors = [least] * len(values)
        for k, argument in enumerate(arguments):
            if not argument.error or math.isnan(argument.value):
                continue
            ends = [
                [*values[:k], values[k] + by, *values[k + 1 :]] for by in (argument.error, -argument.error)
            ]
            if any(math.isnan(function(*end)) != math.isnan(result) for end in ends):
                raise Unsettled
            error += max(abs(function(*end) - result) for end in ends)
            for j, near in enumerate(zip(*(slopes_of(*end) for end in ends), strict=True)):
                slope_errors[j] += max(abs(each - slopes[j]) for each in near)
        if name == "atan2" and not values[0] and values[1] <= 0:
            raise Unsettled
        return self._record(result, error, zip(arguments, slopes, slope_errors, strict=True))

    def extreme(self, name, scalars, shares_evenly):
        best = (np.max if name == "max" else np.min)([each.value for each in scalars])
        error = max(each.error for each in scalars)
        near = [each for each in scalars if abs(each.value - best) <= 2 * error]
        doubt = float(len(near) > 1 and bool(error or not shares_evenly))
        return self._record(best, error, ((each, 1 / len(near), doubt) for each in near))

    def _record(self, value, error, parents):
        self._steps.append(Scalar(value, 0.0 if math.isnan(value) else error, tuple(parents)))
        return self._steps[-1]

    def backward(self, total):
        total.gradient = 1.0
        for step in reversed(self._steps):
            for parent, slope, slope_error in step.parents if step.gradient is not None else ():
                parent.gradient = (parent.gradient or 0.0) + slope * step.gradient
                parent.gradient_error += (abs(slope) + slope_error) * step.gradient_error
                parent.gradient_error += (slope_error + self.epsilon * abs(slope)) * abs(step.gradient)
