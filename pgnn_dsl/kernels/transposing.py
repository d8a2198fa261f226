"""Moves samples between the caller's rows and the lanes of vectors."""

from llvmlite import ir

from pgnn_dsl.kernels.lanes import BYTE, INT, POINTER, VOID, Lanes, Value


def into_lanes(b: Lanes, rows: Value, vectors: Value, length: Value, count: Value, is_bool: bool) -> None:
    """`count` rows of `length` elements. `vectors` has room for a whole number of square tiles."""
    name = "bools_into_lanes" if is_bool else "into_lanes"
    if name not in b.module.globals:
        inner, (source, target, columns, samples) = _function(b, name)
        element = BYTE if is_bool else inner.real
        with inner.loop(INT(0), columns, inner.width) as column:
            mask = inner.first(inner.sub(columns, column))
            starts = _row_starts(inner, source, columns, samples, element)
            _prefetch(inner, source, columns, column, element, False)
            tile = [
                as_reals(inner, inner.read(inner.at(start, column, element), inner.vector(element), mask))
                for start in starts
            ]
            for k, vector in enumerate(_transposed(inner, tile)):
                inner.write(inner.at(target, inner.add(column, INT(k)), inner.reals), vector)
        inner.ret_void()
    b.call(b.module.globals[name], [rows, vectors, length, count])


def out_of_lanes(b: Lanes, rows: Value, vectors: Value, length: Value, count: Value) -> None:
    if "out_of_lanes" not in b.module.globals:
        inner, (target, source, columns, samples) = _function(b, "out_of_lanes")
        with inner.loop(INT(0), columns, inner.width) as column:
            mask = inner.first(inner.sub(columns, column))
            tile = [
                inner.read(inner.at(source, inner.add(column, INT(k)), inner.reals), inner.reals)
                for k in range(inner.width)
            ]
            starts = _row_starts(inner, target, columns, samples, inner.real)
            _prefetch(inner, target, columns, column, inner.real, True)
            # From the last, so that the last row's own values replace those of the idle lanes.
            for start, vector in reversed(list(zip(starts, _transposed(inner, tile), strict=True))):
                inner.write(inner.at(start, column, inner.real), vector, mask)
        inner.ret_void()
    b.call(b.module.globals["out_of_lanes"], [rows, vectors, length, count])


def as_reals(b: Lanes, values: Value) -> Value:
    return values if values.type == b.reals else b.uitofp(values, b.reals)


def _function(caller: Lanes, name: str) -> tuple[Lanes, tuple[Value, ...]]:
    function = ir.Function(caller.module, ir.FunctionType(VOID, [POINTER, POINTER, INT, INT]), name)
    function.linkage = "internal"
    function.attributes.add("noinline")
    return Lanes(function, caller.machine, caller.is_double), function.args


def _prefetch(b: Lanes, rows: Value, length: Value, column: Value, element: Value, for_writing: bool) -> None:
    """As much of the next rows as one tile holds: processors do not foresee reads in this order."""
    following = b.at(rows, b.mul(b.add(length, column), INT(b.width)), element)
    b.prefetch(following, ir.VectorType(element, b.width**2), for_writing)


def _row_starts(b: Lanes, rows: Value, length: Value, count: Value, element: Value) -> list[Value]:
    """Lanes past the last row repeat it."""
    last = b.sub(count, INT(1))
    return [b.at(rows, b.mul(b.intrinsic("smin", INT(row), last), length), element) for row in range(b.width)]


def _transposed(b: Lanes, tile: list[Value]) -> list[Value]:
    """Swaps the blocks off the diagonal, in ever larger blocks."""
    tile, lanes = list(tile), range(b.width)
    for size in (1 << k for k in range(b.width.bit_length() - 1)):
        upper = [b.width + lane - size if lane & size else lane for lane in lanes]
        lower = [b.width + lane if lane & size else lane + size for lane in lanes]
        for row in (row for row in lanes if not row & size):
            pair = tile[row], tile[row + size]
            tile[row], tile[row + size] = b.shuffle(*pair, upper), b.shuffle(*pair, lower)
    return tile
