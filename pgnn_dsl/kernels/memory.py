"""Where a subscript points, and how to read or add to what lies there."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce

from llvmlite import ir

from pgnn_dsl.kernels.design import Array, Design, Edge, Home, Integer, Slot
from pgnn_dsl.kernels.lanes import DOUBLE, INT, Lanes, Mask, Value
from pgnn_dsl.kernels.samples import LONGEST_STRIDE, stride_of
from pgnn_dsl.plan.forms import source
from pgnn_dsl.semantics.subscripts import Access, Atom, Index, Point, Subscript

_STREAM_AHEAD, _GATHER_AHEAD = 16, 4  # How many vectors before its use memory is asked for.
_CACHED_ELEMENTS = 1 << 17


@dataclass(frozen=True)
class Spot:
    """One step of the loops. Along `vector` it covers `count` points, one in each of the first lanes."""

    counters: Mapping[Index, Value]
    vector: Index | None = None
    count: Value = None
    active: Mask = None  # The lanes that hold a point or a sample.


@dataclass(frozen=True)
class Memory:
    lanes: Lanes
    design: Design
    table: Value
    wants_gradients: Value  # Without it, gradients have no memory.
    pointers: Mapping[tuple, Value]  # Each array's start in this sample, by `(source, is_gradient)`.
    edges: Mapping[Subscript, Edge]

    def integer(self, integer: Integer) -> Value:
        return read_integer(self.lanes, self.table, integer)

    def position(self, subscript: Subscript, spot: Spot) -> Value:
        """An integer, or a vector of them if it differs from lane to lane."""
        b = self.lanes
        total = self._first_position(subscript, spot)
        if stride := dict(subscript.terms).get(spot.vector):  # type: ignore[arg-type]
            total = b.add(b.splat(total), b.mul(b.counting(), b.all(stride, INT)))
        if self.edges.get(subscript) in (Edge.WRAP, Edge.WRAP_SHORT):
            return self._wrapped(total, self._length(subscript.axis))
        return total

    def read(self, access: Access, spot: Spot, is_gradient: bool = False) -> Value:
        """Reals and conditions come as vectors."""
        b, array = self.lanes, self.design.by_source[source(access)]
        pointer = self.pointers[array.source, is_gradient]
        element = b.elements[array.kind]
        if self._is_transposed(array):
            values = b.read(b.at(pointer, self._offset(array, access, spot), b.reals), b.reals)
            return values if array.kind == "real" else b.nonzero(values)
        if self.is_consecutive(access, spot):
            (offset, mask), wrapped = self._pieces(array, access, spot)
            values = b.read(b.at(pointer, offset, element), b.vector(element), mask)
            b.prefetch(b.at(pointer, b.add(offset, INT(_STREAM_AHEAD * b.width)), element), b.vector(element))
            if wrapped:
                values = b.select(
                    mask, values, b.read(b.at(pointer, wrapped[0], element), values.type, wrapped[1])
                )
        elif stride := self._short_stride(access, spot):
            values = b.vector(element)(None)
            for k, (offset, mask) in enumerate(self._spanned(array, access, spot, stride)):
                piece = b.read(b.at(pointer, offset, element), values.type, mask)
                places = (lane * stride - k * b.width for lane in range(b.width))
                order = [b.width + at if 0 <= at < b.width else lane for lane, at in enumerate(places)]
                values = b.shuffle(values, piece, order)
                b.prefetch(b.at(pointer, b.add(offset, INT(_STREAM_AHEAD * b.width)), element), values.type)
        else:
            address = b.at(pointer, self._offset(array, access, spot), element)
            values = b.gather(address, element) if _is_vector(address) else b.read(address, element)
            if _is_vector(address):
                self._foresee(access, spot, pointer, element)
        if array.kind == "index":  # They were checked, but memory that NumPy shares can change unseen.
            return self._clamped(values, self._length(array.points_of))
        return b.splat(values if array.kind == "real" else b.icmp_unsigned("!=", values, values.type(None)))

    def add_gradient(self, access: Access, values: Value, spot: Spot) -> None:
        with self.lanes.if_then(self.wants_gradients):
            self.add(access, values, spot, is_gradient=True)

    def add(self, access: Access, values: Value, spot: Spot, is_gradient: bool = False) -> None:
        """`values` is 0 in idle lanes. Lanes that point to one element are summed."""
        b, array = self.lanes, self.design.by_source[source(access)]
        pointer = self.pointers[array.source, is_gradient]
        element = DOUBLE if array.home is Home.SHARED else b.real
        is_assigned = array.home is Home.STORED and not is_gradient
        put = b.write if is_assigned else b.increase
        if array.is_shared_number:
            b.increase(pointer, b.to(values, DOUBLE))
        elif self._is_transposed(array):
            put(b.at(pointer, self._offset(array, access, spot), b.reals), b.to(values, element))
        elif self.is_consecutive(access, spot):
            (offset, mask), wrapped = self._pieces(array, access, spot)
            put(b.at(pointer, offset, element), b.to(values, element), mask)
            if wrapped:
                with b.if_then(b.icmp_unsigned("!=", b.bits(wrapped[1]), INT(0)), likely=False):
                    put(b.at(pointer, wrapped[0], element), b.to(values, element), wrapped[1])
        elif stride := self._short_stride(access, spot):
            values = b.to(values, element)
            for k, (offset, mask) in enumerate(self._spanned(array, access, spot, stride)):
                places = range(k * b.width, (k + 1) * b.width)
                spread = b.shuffle(
                    values, values.type(None), [b.width if at % stride else at // stride for at in places]
                )
                b.increase(b.at(pointer, offset, element), spread, mask)
        elif not _is_vector(offset := self._offset(array, access, spot)):
            put(b.at(pointer, offset, element), b.to(b.lane_sum(values), element))
        else:  # One lane after another, since two may point to the same element.
            self._foresee(access, spot, pointer, element)
            offsets, numbers = b.variable(offset.type(None)), b.variable(b.all(0.0, element))
            b.write(offsets, offset)
            b.write(numbers, b.to(values, element))
            with b.each_lane(spot.active if is_assigned else b.nonzero(values)) as lane:
                address = b.at(pointer, b.read(b.at(offsets, lane, INT), INT), element)
                put(address, b.read(b.at(numbers, lane, element), element))

    def is_consecutive(self, access: Access, spot: Spot) -> bool:
        """Whether the lanes point to neighbours in memory."""
        return stride_of(access, spot.vector) == 1 and self.edge(access) is not Edge.WRAP_SHORT

    def edge(self, access: Access) -> Edge | None:
        return self.edges.get(access.subscripts[-1])

    def with_edge(self, access: Access, edge: Edge | None) -> "Memory":
        edges = {**self.edges, access.subscripts[-1]: edge} if edge else self.edges
        return replace(self, edges=edges)

    def _foresee(self, access: Access, spot: Spot, pointer: Value, element: Value) -> None:
        """Asks for what a later step will gather from a large array, so that the cache misses overlap."""
        b, array = self.lanes, self.design.by_source[source(access)]
        with b.if_then(b.icmp_signed(">", size_of(b, self.table, array), INT(_CACHED_ELEMENTS))):
            assert spot.vector
            ahead = INT(_GATHER_AHEAD * b.width)
            counters = {**spot.counters, spot.vector: b.add(spot.counters[spot.vector], ahead)}
            count = b.sub(spot.count, ahead)
            offsets = self._offset(array, access, Spot(counters, spot.vector, count, b.first(count)))
            for lane in range(b.width):
                b.prefetch(b.at(pointer, b.extract_element(offsets, INT(lane)), element), element)

    def _short_stride(self, access: Access, spot: Spot) -> int | None:
        """If the lanes point to every second, third or fourth element, which a few whole vectors span."""
        stride = stride_of(access, spot.vector)
        return stride if 1 < stride <= LONGEST_STRIDE and not self.edge(access) else None

    def _spanned(self, array: Array, access: Access, spot: Spot, stride: int) -> list[tuple[Value, Mask]]:
        b = self.lanes
        (start, _), _ = self._pieces(array, access, spot)
        span = b.add(b.mul(b.sub(b.intrinsic("smin", spot.count, INT(b.width)), INT(1)), INT(stride)), INT(1))
        firsts = [INT(k * b.width) for k in range(stride)]
        return [(b.add(start, first), b.first(b.sub(span, first))) for first in firsts]

    def _is_transposed(self, array: Array) -> bool:
        return self.design.across_samples and array.home is not Home.SHARED

    def _length(self, axis: str | None) -> Value:
        return self.integer(dict(self.design.lengths)[str(axis)])

    def _first_position(self, subscript: Subscript, spot: Spot) -> Value:
        """With the vector's index at its first lane, and before any wrapping."""
        total = INT(subscript.offset)
        for atom, coefficient in subscript.terms:
            total = self._on_integers(
                "add", total, self._on_integers("mul", self._atom(atom, spot), INT(coefficient))
            )
        return total

    def _atom(self, atom: Atom, spot: Spot) -> Value:
        if isinstance(atom, Index | Access):
            return spot.counters[atom] if isinstance(atom, Index) else self.read(atom, spot)
        if isinstance(atom, Point):
            return (
                INT(atom.position)
                if atom.position >= 0
                else self.lanes.add(self._length(atom.axis), INT(atom.position))
            )
        return self._length(atom.axis)

    def _offset(self, array: Array, access: Access, spot: Spot) -> Value:
        """Of the elements that the subscripts point to; of their row's start, if the last is missing."""
        total = INT(0)
        for dim, (length, origin) in enumerate(zip(array.lengths, array.origins, strict=True)):
            total = self._on_integers("mul", total, self.integer(length))
            if dim < len(access.subscripts):
                subscript = access.subscripts[dim]
                position = self._on_integers("sub", self.position(subscript, spot), self.integer(origin))
                # Idle lanes too must stay inside.
                if _is_vector(position) or self.edges.get(subscript) is Edge.CLAMP:
                    position = self._clamped(position, self.integer(length))
                total = self._on_integers("add", total, position)
        return total

    def _pieces(
        self, array: Array, access: Access, spot: Spot
    ) -> tuple[tuple[Value, Mask], tuple[Value, Mask] | None]:
        """An offset and a mask for the lanes up to the row's end, and for those that wrap round."""
        b, last, length = self.lanes, access.subscripts[-1], self.integer(array.lengths[-1])
        row = self._offset(array, replace(access, subscripts=access.subscripts[:-1]), spot)
        start = b.sub(self._first_position(last, spot), self.integer(array.origins[-1]))
        if self.edge(access) is None:
            return (b.add(row, start), spot.active), None
        start = self._wrapped(start, length) if self.edge(access) is Edge.WRAP else start
        offset, before_end = b.add(row, start), b.first(b.sub(length, start))
        if self.edge(access) is Edge.CLAMP:
            return (offset, b.both(spot.active, b.and_(before_end, b.not_(b.first(b.neg(start)))))), None
        return (offset, b.both(spot.active, before_end)), (
            b.sub(offset, length),
            b.both(spot.active, b.not_(before_end)),
        )

    def _on_integers(self, operation: str, left: Value, right: Value) -> Value:
        b = self.lanes
        if _is_vector(left) or _is_vector(right):
            return getattr(b, operation)(b.splat(left), b.splat(right))
        return getattr(b, operation)(left, right, flags=["nsw"])

    def _clamped(self, position: Value, length: Value) -> Value:
        last = self.lanes.sub(length, INT(1))
        return self.lanes.intrinsic(
            "umin", position, self.lanes.splat(last) if _is_vector(position) else last
        )

    def _wrapped(self, position: Value, length: Value) -> Value:
        """Division is slow, and few positions need it."""
        b = self.lanes
        length = b.splat(length) if _is_vector(position) else length
        is_outside = b.icmp_unsigned(">=", position, length)
        result = b.variable(position.type(None))
        b.write(result, position)
        with b.if_then(
            b.icmp_unsigned("!=", b.bits(is_outside), INT(0)) if _is_vector(position) else is_outside,
            likely=False,
        ):
            rest = b.srem(position, length)
            b.write(result, b.select(b.icmp_signed("<", rest, rest.type(None)), b.add(rest, length), rest))
        return b.read(result, position.type)


def read_integer(lanes: Lanes, table: Value, integer: Integer) -> Value:
    if not isinstance(integer, Slot):
        return INT(integer)
    with lanes.goto_entry_block():
        return lanes.read(lanes.at(table, INT(integer.number), INT), INT)


def size_of(lanes: Lanes, table: Value, array: Array) -> Value:
    """Its elements in one sample."""
    return reduce(lanes.mul, (read_integer(lanes, table, each) for each in array.lengths), INT(1))


def _is_vector(value: Value) -> bool:
    return isinstance(value.type, ir.VectorType)
