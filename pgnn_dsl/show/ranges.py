"""The ranges of a plan's loops, in terms of the axes' lengths."""

from pgnn_dsl.plan.forms import Limit, Loop
from pgnn_dsl.semantics.subscripts import Index, Point, Size
from pgnn_dsl.show.listing import Code, Listing

_LONG = 1 << 60


def margins(loop: Loop) -> tuple[int, int] | None:
    """How many points it leaves out at each end of its axis, if that does not depend on any length."""
    axis, (start, stop) = loop.index.axis, loop.index.window
    if not axis or (start or 0) < 0 or (stop is not None and stop >= 0):
        return None
    for limit in loop.limits:
        others = {inner.index for inner in limit.inner if not inner.index.axis and not inner.limits}
        terms = [term for term in limit.subscript.terms if term[0] not in others]
        if limit.subscript.axis != axis or terms != [(loop.index, 1)] or len(others) < len(limit.inner):
            return None
    points = loop.range({axis: _LONG})
    return points.start, _LONG - points.stop


class Ranges:
    """Prints what `Loop.range` computes."""

    def __init__(self, listing: Listing) -> None:
        self._out = listing

    def size(self, axis: str | None) -> Code:
        return self._out.call("data.size", self._out.literal(axis), name=f"n_{axis}")

    def plus(self, terms: list[tuple[Code, int]], offset: int) -> Code:
        """Σ coefficient × term + offset."""
        out, total = self._out, None
        for term, coefficient in terms:
            scaled = term if abs(coefficient) == 1 else out.binary(out.literal(abs(coefficient)), "*", term)
            if total:
                total = out.binary(total, "+" if coefficient > 0 else "-", scaled)
            else:
                total = scaled if coefficient > 0 else out.prefixed("-", scaled)
        if not total:
            return out.literal(offset)
        return out.binary(total, "+", out.literal(offset)).cheap() if offset else total

    def fixed(self, terms: tuple, offset: int) -> tuple[list[tuple[Code, int]], int]:
        """The part of a subscript that no index changes."""
        sizes = []
        for atom, coefficient in terms:
            if isinstance(atom, Size) or (isinstance(atom, Point) and atom.position < 0):
                sizes.append((self.size(atom.axis), coefficient))
            if isinstance(atom, Point):
                offset += coefficient * atom.position
        return sizes, offset

    def of(self, loop: Loop) -> Code:
        return self._range(loop).cheap()

    def _range(self, loop: Loop) -> Code:
        out, axis, (start, stop) = self._out, loop.index.axis, loop.index.window
        if found := margins(loop):
            return out.call(
                "range", *[str(found[0])] * bool(found[0]), self.plus([(self.size(axis), 1)], -found[1])
            )
        points = out.call("range", self.size(axis)) if axis else out.call("range", str(start or 0), str(stop))
        if axis and (start or stop is not None):
            points = out.suffixed(points, f"[{start or ''}:{'' if stop is None else stop}]")
        for limit in loop.limits:
            points = self.fitted(points, limit, loop.index)
        return points

    def fitted(self, points: Code, limit: Limit, index: Index | None = None) -> Code:
        out, subscript = self._out, limit.subscript
        factors: dict = dict(subscript.terms)
        inner = [
            out.sequence("()", [out.literal(factors.get(each.index, 0)), self.of(each)])
            for each in limit.inner
        ]
        offset = self.plus(*self.fixed(subscript.terms, subscript.offset))
        return out.call("fit", points, self.size(subscript.axis), str(factors.get(index, 1)), offset, *inner)
