"""Evaluates a case one instance at a time."""

import math
import operator
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np

from tests.oracle.points import Points, shifted
from tests.oracle.tape import Scalar, Tape, Unsettled
from tests.oracle.tree import BOOLS, Binding

COMPARE = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


class Dropped(Exception):
    """The instance reads a gap, or takes the mean, min or max of nothing."""


@dataclass
class Result:
    indices: list  # Bindings, with one for each axis that is left elementwise.
    residuals: dict  # By the sample's number and then the indices' values.
    violations: dict
    term: Scalar


class Expected:
    """Each law's Result, the total, and the inputs' elements, which hold its gradient."""

    def __init__(self, case):
        self.case, self.tape, self.elements = case, Tape(np.finfo(case.dtype).eps), {}
        with np.errstate(all="ignore"):
            self.results = {law.name: self._result(law) for law in case.laws}
            weights = {law.name: law.options.get("weight", 1) for law in case.laws}
            self.total = self.sum(
                self.apply("*", weight, self.results[name].term) for name, weight in weights.items() if weight
            )
            self.tape.backward(self.total)

    def apply(self, name, *arguments):
        scalars = (each if isinstance(each, Scalar) else self.tape.constant(each) for each in arguments)
        return self.tape.apply(name, *scalars)

    def sum(self, scalars):
        return reduce(lambda total, each: self.apply("+", total, each), scalars, Scalar(0))

    def _result(self, law):
        free = frozenset().union(*(part.free for part in law.parts)) - {each.name for each in law.bindings}
        indices = [*law.bindings, *(Binding(axis, axis) for axis in sorted(free))]
        is_batched = any(self.case.inputs[name].is_batched for part in law.parts for name in part.reads)
        parts = [part for part in law.parts if part is not law.where]
        residuals, has_points = {}, False
        for count, sample in enumerate(np.ndindex(self.case.batch if is_batched else ())):
            instance = Instance(self, sample)
            for scope, misfits in instance.taken(indices, parts, law.where, {}):
                if misfits:
                    raise Unsettled  # A fixed point is off its axis.
                has_points = True
                if residual := instance.residual(law, scope):
                    residuals[count, *(scope[each.name].value for each in indices)] = residual
        if not has_points:
            raise Unsettled
        is_equality = law.operator in ("=", "==") and not law.within
        violations = {at: self.apply("abs" if is_equality else "relu", r) for at, r in residuals.items()}
        penalty = law.options.get("penalty", "squared" if is_equality else "linear")
        term = self.sum(self._penalty(penalty, law.options.get("scale", 1), v) for v in violations.values())
        if law.options.get("reduce") != "sum" and residuals:
            term = self.apply("/", term, len(residuals))
        return Result(indices, residuals, violations, term)

    def _penalty(self, kind, scale, violation):
        v = self.apply("/", violation, scale)
        if kind == "linear":
            return v
        if kind == "squared":
            return self.apply("*", v, v)
        delta = float(kind.removeprefix("huber").strip("()"))
        if v.value <= delta:
            return self.apply("*", 0.5, self.apply("*", v, v))
        return self.apply("*", delta, self.apply("-", v, delta / 2))


class Instance(Points):
    def __init__(self, expected, sample):
        super().__init__(expected.case, sample)
        self.expected, self.apply = expected, expected.apply
        self.nans_compared = 0

    def residual(self, law, scope):
        self.nans_compared = 0
        try:
            holds = not law.where or self.holds(law.where, scope)
            residual = self._relation(law, scope) if holds else None
        except Dropped:
            return None
        return Scalar(math.nan) if self.nans_compared else residual

    def _relation(self, law, scope):
        sides = [self.value(side, scope) for side in law.sides]
        excesses = [self.apply("-", *pair) for pair in pairwise(sides[:: -1 if ">" in law.operator else 1])]
        if law.within:
            return self.apply("-", self.apply("abs", *excesses), self.value(law.within, scope))
        return self.apply("max", *excesses) if len(excesses) == 2 else excesses[0]

    def holds(self, node, scope):
        if node.kind == "read":
            return self.value(node, scope)
        if node.kind == "comparison":
            return self._compare(node.symbol, *node.children, scope)
        if node.word == "not":
            return not self.holds(node.children[0], scope)
        return (all if node.word == "and" else any)(
            self.holds(each, scope) for each in self.in_order(node, scope)
        )

    def holds_aside(self, condition, scope):
        aside = Instance(self.expected, self.sample)
        with suppress(Dropped):
            holds = aside.holds(condition, scope)
            if not aside.nans_compared:
                return holds
        raise Unsettled

    def _compare(self, symbol, left, right, scope):
        left, right = self.value(left, scope), self.value(right, scope)
        self.nans_compared += math.isnan(left.value) or math.isnan(right.value)
        if (error := left.error + right.error) and abs(left.value - right.value) <= error:
            raise Unsettled
        return bool(COMPARE[symbol](left.value, right.value))

    def value(self, node, scope):
        if node.kind in ("call", "arithmetic"):
            first, *rest = (self.value(each, scope) for each in node.children)
            if node.kind == "call" and node.name not in ("min", "max"):
                return self.apply(node.name, first, *rest)
            for k, operand in enumerate(rest):
                first = self.apply(node.name if node.kind == "call" else node.operators[k], first, operand)
            return first
        match node.kind:
            case "number":
                return self.expected.tape.constant(node.value)
            case "linear":
                return Scalar(_known(self.counted(node, scope)).value)
            case "read":
                return self._read(node, scope)
            case "alias":
                return self.value(node.children[0], scope)
            case "use":
                return self.value(node.body, self.inside_definition(node, scope))
            case "branch":
                return self.value(node.children[1 if self.holds(node.children[0], scope) else 2], scope)
            case "stencil":
                return self._stencil(node, scope)
        return (self._integral if node.name == "integral" else self._reduction)(node, scope)

    def _read(self, node, scope):
        place, found = self.element(node, scope)
        _known(found)
        given = self.case.inputs[node.name]
        if node.name in BOOLS:
            return bool(given.values[place])
        element = self.expected.elements.setdefault((node.name, place), Scalar(given.values[place]))
        if given.scaling:
            return self.apply("+", self.apply("*", element, given.scaling[1]), given.scaling[0])
        return element

    def _spacing(self, axis, name, scope):
        """From the point of the index `name` to the next."""
        coordinate = self.axes[axis].coordinate
        if not coordinate:
            return self.axes[axis].step
        return self.apply("-", *(self.value(coordinate, shifted(scope, name, by)) for by in (1, 0)))

    def _stencil(self, node, scope):
        """Lagrange's form of the parabola, differentiated at its middle point."""
        apply, axis = self.apply, node.axis
        h, k = (self._spacing(axis, axis, shifted(scope, axis, by)) for by in (-1, 0))
        span = apply("+", h, k)
        above = (2, -2, 2) if node.order == 2 else (apply("-", 0, k), apply("-", k, h), h)
        below = apply("*", h, span), apply("*", h, k), apply("*", k, span)
        is_even = node.order == 1 and self.axes[axis].step  # Then the middle point is not read.
        return self.expected.sum(
            apply(
                "/",
                apply("*", above[by + 1], self.value(node.children[0], shifted(scope, axis, by))),
                below[by + 1],
            )
            for by in ((-1, 1) if is_even else (-1, 0, 1))
        )

    def _scopes(self, node, scope):
        parts = [each for each in node.children if each is not node.where]
        return [inner for inner, _ in self.taken(node.bindings, parts, node.where, scope)]

    def _reduction(self, node, scope):
        nans_before = self.nans_compared
        kept = (
            inner for inner in self._scopes(node, scope) if not node.where or self.holds(node.where, inner)
        )
        terms = [self.value(node.children[0], inner) for inner in kept]
        if node.name == "sum":
            return self.expected.sum(terms)
        if node.name == "prod":
            return reduce(lambda total, each: self.apply("*", total, each), terms, Scalar(1))
        if not terms:
            if self.nans_compared == nans_before:
                raise Dropped
            return Scalar(math.nan)
        if node.name == "mean":
            return self.apply("/", self.expected.sum(terms), len(terms))
        return self.expected.tape.extreme(node.name, terms, " or " not in str(node.where))

    def _integral(self, node, scope):
        (binding,) = node.bindings
        scopes = {inner[binding.name].value: inner for inner in self._scopes(node, scope)}
        if self.axes[binding.axis].periodic and not any(binding.window) and 0 in scopes:
            scopes[self.axes[binding.axis].length] = scopes[0]
        areas = []
        for ends in ((inner, scopes[at + 1]) for at, inner in scopes.items() if at + 1 in scopes):
            if not node.where or all(self.holds(node.where, end) for end in ends):
                height = self.apply(
                    "/", self.apply("+", *(self.value(node.children[0], end) for end in ends)), 2
                )
                areas.append(self.apply("*", height, self._spacing(binding.axis, binding.name, ends[0])))
        return self.expected.sum(areas)


def _known(point):
    if point.is_gap:
        raise Dropped
    return point
