"""What a plan's expressions hold besides those of a checked program."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from sympy import Expr, Mul

from pgnn_dsl.semantics.expressions import FALSE, TRUE, Form, Logic, Position, Read, Reduce, invert, join
from pgnn_dsl.semantics.subscripts import Access, Atom, Index, Point, Size, Subscript

Sizes = Mapping[str, int]
Source = tuple[str, tuple[str, ...]]


@dataclass(frozen=True)
class Limit:
    """A subscript that must stay on its axis for every value of the `inner` loops."""

    subscript: Subscript
    inner: tuple[Loop, ...] = ()

    def room(self, sizes: Sizes, index: Index | None = None) -> tuple[int, int] | None:
        """The least and the most that the term of `index` may add; None if nothing is read at all."""
        ranges = {loop.index: loop.range(sizes) for loop in self.inner}
        if not all(ranges.values()):
            return None
        low, high = extremes(self.subscript, ranges | ({index: range(1)} if index else {}), sizes)
        assert self.subscript.axis
        return -low, sizes[self.subscript.axis] - 1 - high


@dataclass(frozen=True)
class Loop:
    index: Index
    limits: tuple[Limit, ...] = ()

    def range(self, sizes: Sizes) -> range:
        start, stop = self.index.window
        if self.index.axis:
            start, stop, _ = slice(start, stop).indices(sizes[self.index.axis])
        assert stop is not None
        start = start or 0
        for limit in self.limits:
            if room := limit.room(sizes, self.index):
                coefficient = dict(limit.subscript.terms)[self.index]
                least, most = room if coefficient > 0 else room[::-1]
                start, stop = max(start, -(-least // coefficient)), min(stop, most // coefficient + 1)
        return range(start, max(start, stop))


def fixed_value(atom: Atom, sizes: Sizes) -> int:
    assert isinstance(atom, Size | Point)
    if isinstance(atom, Size):
        return sizes[atom.axis]
    return atom.position + (sizes[atom.axis] if atom.position < 0 else 0)


def extremes(subscript: Subscript, ranges: Mapping[Index, range], sizes: Sizes) -> tuple[int, int]:
    """Of a subscript that reads no index input."""
    low = high = subscript.offset
    for atom, coefficient in subscript.terms:
        ends = (
            (ranges[atom].start, ranges[atom].stop - 1)
            if isinstance(atom, Index)
            else (fixed_value(atom, sizes),)
        )
        low += min(coefficient * end for end in ends)
        high += max(coefficient * end for end in ends)
    return low, high


class Fold(Form):
    """Arguments: the body and a condition. Label: sum, prod, min or max, and the loops."""


class Scatter(Form):
    """A Fold over the points where `key`, an index input, equals `at`, computed for every `at` in one pass.

    Arguments: the body and a condition. Label: the kind, the loops, and the subscripts `key` and `at`.
    """


class Count(Form):
    """The number of points of some loops. Label: the loops."""


class Shifted(Form):
    """Its argument some points further on, where it is needed at several shifts and can be computed once.

    Label: the index, this shift, and the least and the greatest one.
    """


class Magnitude(Form):
    """The size that the rounding error of an input's element is relative to. Argument: the Read."""


IDENTITY = {"sum": 0.0, "prod": 1.0, "min": float("inf"), "max": float("-inf")}


def mask_of(name: str) -> str:
    """The name under which an input's mask is read. No input can have it."""
    return f"{name}?"


def own_subscripts(expr: Expr) -> Iterator[Subscript]:
    if isinstance(expr, Read | Position):
        yield from expr.label.walk()
    elif isinstance(expr, Scatter):
        for subscript in expr.label[2:]:
            yield from subscript.walk()


def indices_of(subscript: Subscript) -> set[Index]:
    return {index for part in subscript.walk() for index in part.indices}


@lru_cache(maxsize=1 << 16)
def depends_on(expr: Expr) -> frozenset[Index | Source]:
    """The indices that its value varies with, and the `source` of each thing that it reads."""
    found: set = {source(expr.label)} if isinstance(expr, Read) else set()
    for subscript in own_subscripts(expr):
        found.update(subscript.indices, map(source, subscript.gathers))
    found.update(*map(depends_on, expr.args))
    if isinstance(expr, Reduce | Fold | Scatter):
        found -= {getattr(each, "index", each) for each in expr.label[1]}
    return frozenset(found)


def source(access: Access) -> Source:
    """Names the array that an access reads: an input, a mask, a param or a derivative."""
    return access.name, access.by


def is_index_only(expr: Expr) -> bool:
    return all(isinstance(each, Index) for each in depends_on(expr))


def operands_of(operator: str, condition: Expr) -> list[Expr]:
    """What a chain of `and`, or of `or`, joins."""
    if isinstance(condition, Logic) and condition.label == operator:
        return [each for arg in condition.args for each in operands_of(operator, arg)]
    return [condition]


def factors_of(expr: Expr) -> list[Expr]:
    return [factor for arg in expr.args for factor in factors_of(arg)] if isinstance(expr, Mul) else [expr]


def both(*conditions: Expr) -> Expr:
    """`and` of conditions that may be evaluated in any order."""
    return FALSE if FALSE in conditions else join("and", *dict.fromkeys(conditions))


def neither(condition: Expr) -> Expr:
    """`not`, without the double negations of `not (not a or not b)`."""
    operands = operands_of("or", condition)
    if all(isinstance(each, Logic) and each.label == "not" for each in operands):
        return both(*(each.args[0] for each in operands))
    return invert(condition)


def either(*conditions: Expr) -> Expr:
    return TRUE if TRUE in conditions else join("or", *dict.fromkeys(conditions))
