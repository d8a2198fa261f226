"""Which values each index takes, found by trying them all."""

import math
from abc import ABC, abstractmethod
from itertools import product
from typing import NamedTuple

from tests.oracle.tape import Unsettled

FIXED = -1  # The depth of a fixed point: outside every `over`.


class Point(NamedTuple):
    """The value of an index or a subscript."""

    value: int
    depth: float = (
        math.inf
    )  # Of the outermost `over` that it varies with, which gives way if it is off its axis.
    misfits: frozenset = frozenset()  # The depths of subscripts inside it that are off theirs.
    is_data: bool = False
    is_gap: bool = False

    def plus(self, other, times=1):
        return Point(
            self.value + times * other.value,
            min(self.depth, other.depth),
            self.misfits | other.misfits,
            self.is_data or other.is_data,
            self.is_gap or other.is_gap,
        )


def shifted(scope, name, by):
    return scope | {name: scope[name].plus(Point(by))}


def next_depth(scope):
    return scope.get("depth", -1) + 1


class Points(ABC):
    """For one sample of the batch. A scope maps each index to a Point."""

    def __init__(self, case, sample):
        self.case, self.sample, self.axes = case, sample, case.axes

    def on_axis(self, point, axis):
        length = self.axes[axis].length
        if self.axes[axis].periodic or 0 <= point.value < length:
            return point._replace(value=point.value % length)
        return point._replace(value=0, misfits=point.misfits | {point.depth})

    def element(self, node, scope):
        """Where a read is in its input, and a Point that says what finding it involved."""
        points = [
            self.on_axis(self.subscript(each, axis, scope), axis)
            for each, axis in zip(node.children, node.axes, strict=True)
        ]
        given = self.case.inputs[node.name]
        place = (*(self.sample if given.is_batched else ()), *(point.value for point in points))
        found = Point(0, is_data=True, is_gap=given.valid is not None and not given.valid[place])
        for point in points:
            found = found.plus(point, 0)
        return place, found

    def subscript(self, node, axis, scope):
        if node.terms:
            return self.integer(node, scope)
        return Point(node.offset + (self.axes[axis].length if node.offset < 0 else 0), FIXED)

    def integer(self, node, scope):
        match node.kind:
            case "index":
                return scope[node.name]
            case "size":
                return Point(self.axes[node.axis].length)
            case "read":
                place, found = self.element(node, scope)
                return found._replace(value=int(self.case.inputs[node.name].values[place]))
        total = Point(node.offset)
        for times, atom in node.terms:
            total = total.plus(self.integer(atom, scope), times)
        return total

    def counted(self, node, scope):
        """A whole number used as a value. An index that a `def` or a stencil has moved stays on its axis."""
        total = Point(node.offset)
        for times, atom in node.terms:
            point = self.integer(atom, scope)
            total = total.plus(
                self.on_axis(point, atom.axis) if atom.kind == "index" and atom.axis else point, times
            )
        return total

    def inside_definition(self, node, scope):
        pairs = zip(node.heads, node.children, strict=True)
        return scope | {head.name: self.subscript(each, head.axis, scope) for head, each in pairs}

    def values_of(self, binding):
        if binding.axis is None:
            return range(binding.window[0], binding.window[1], binding.window[2] or 1)
        return range(self.axes[binding.axis].length)[slice(*binding.window)]

    def candidates(self, bindings, scope):
        depth = next_depth(scope)
        for values in product(*map(self.values_of, bindings)):
            own = {each.name: Point(value, depth) for each, value in zip(bindings, values, strict=True)}
            yield scope | own | {"depth": depth}

    def taken(self, bindings, parts, where, scope):
        """The scopes that an `over` runs through, each with the outer depths that must give way for it."""
        for inner in self.candidates(bindings, scope):
            found = self.misfits([where] * bool(where), inner)
            if not where or self.by_index(where, inner) is not False:
                found |= self.misfits(parts, inner)
                if inner["depth"] not in found:
                    yield inner, found

    def misfits(self, nodes, scope):
        return frozenset().union(*(self._misfits(node, scope) for node in nodes))

    def _misfits(self, node, scope):
        match node.kind:
            case "read":
                return self.element(node, scope)[1].misfits
            case "linear":
                return self.counted(node, scope).misfits
            case "use":
                return self._misfits(node.body, self.inside_definition(node, scope))
            case "stencil":
                around = (shifted(scope, node.axis, by) for by in (-1, 0, 1))
                return frozenset().union(*(self.misfits(node.children, each) for each in around))
            case "reduction":
                parts = [each for each in node.children if each is not node.where]
                taken = [found for _, found in self.taken(node.bindings, parts, node.where, scope)]
                is_short = len(taken) < 2 if node.name == "integral" else not taken
                if is_short and (node.name == "integral" or not self._fits_somewhere(node, scope)):
                    raise Unsettled  # An axis is too short for it, whatever its `where` says.
                return frozenset().union(*taken)
            case "branch":
                condition, then, otherwise = node.children
                sides = {True: [then], False: [otherwise], None: [then, otherwise]}
                return self.misfits([condition, *sides[self.by_index(condition, scope)]], scope)
            case "logic" if node.word != "not":
                found = frozenset()
                for operand in self.in_order(node, scope):
                    found |= self._misfits(operand, scope)
                    if self.by_index(operand, scope) is (node.word == "or"):
                        break
                return found
        return self.misfits(node.children, scope)

    def _fits_somewhere(self, node, scope):
        parts = [each for child in node.children for each in _operands(child)]
        return not all(self.misfits(parts, inner) for inner in self.candidates(node.bindings, scope))

    def in_order(self, node, scope):
        """The operands of a chain of `and` or `or`, those on indices alone first."""
        return sorted(_operands(node, node.word), key=lambda each: _reads_data(each, scope))

    def by_index(self, condition, scope):
        """Its truth where indices alone decide it, and otherwise None."""
        if condition.kind != "logic":
            return None if _reads_data(condition, scope) else self.holds_aside(condition, scope)
        outcomes = [self.by_index(each, scope) for each in condition.children]
        if condition.word == "not":
            return None if outcomes[0] is None else not outcomes[0]
        decisive = condition.word == "or"
        return decisive if decisive in outcomes else None if None in outcomes else not decisive

    @abstractmethod
    def holds_aside(self, condition, scope):
        """Evaluates a condition, without counting that as part of an instance."""


def _operands(node, word=None):
    if node.kind == "logic" and word in (None, node.word):
        return [each for child in node.children for each in _operands(child, word)]
    return [node]


def _reads_data(node, scope):
    return bool(node.reads) or any(scope[name].is_data for name in node.free)
