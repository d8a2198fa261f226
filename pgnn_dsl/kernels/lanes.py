"""Writes LLVM instructions on vectors, and the loops around them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from llvmlite import ir

from pgnn_dsl.kernels.machine import Machine

Value = Any  # Of llvmlite, which has no type annotations.
Mask = Value | None  # None holds in every lane.

BIT, BYTE, INT32, INT = (ir.IntType(bits) for bits in (1, 8, 32, 64))
DOUBLE, POINTER, VOID = ir.DoubleType(), ir.PointerType(), ir.VoidType()

CACHE_LINE = 64

_INSTRUCTIONS = {"abs": "fabs", "sqrt": "sqrt", "floor": "floor"}


class Lanes(ir.IRBuilder):
    """Builds one function. Nothing is reordered or contracted, so the optimiser changes no result."""

    def __init__(self, function: ir.Function, machine: Machine, is_double: bool) -> None:
        super().__init__(function.append_basic_block())
        self.machine, self.is_double = machine, is_double
        self.width = machine.width(is_double)
        self.real = DOUBLE if is_double else ir.FloatType()
        self.reals = self.vector(self.real)
        self.elements = {"real": self.real, "bool": BYTE, "index": INT}  # Of each kind of input.
        self.zeros = self.all(0.0)
        body = function.append_basic_block()
        self.branch(body)
        self.position_at_end(body)

    def vector(self, element: Value) -> Value:
        return ir.VectorType(element, self.width)

    def all(self, number: float, element: Value = None) -> Value:
        return self.vector(element or self.real)([number] * self.width)

    def counting(self, element: Value = INT) -> Value:
        return self.vector(element)(list(range(self.width)))

    def splat(self, value: Value) -> Value:
        if isinstance(value.type, ir.VectorType):
            return value
        first = self.insert_element(self.vector(value.type)(None), value, INT32(0))
        return self.shuffle(first, first, [0] * self.width)

    def shuffle(self, low: Value, high: Value, order: Sequence[int]) -> Value:
        return self.shuffle_vector(low, high, ir.VectorType(INT32, len(order))(list(order)))

    def first(self, count: Value) -> Value:
        """The mask of the first `count` lanes."""
        count = self.intrinsic("smax", self.intrinsic("smin", count, INT(self.width)), INT(0))
        return self.icmp_signed("<", self.counting(INT32), self.splat(self.trunc(count, INT32)))

    def both(self, one: Mask, other: Mask) -> Mask:
        return other if one is None else one if other is None else self.and_(one, other)

    def gate(self, values: Value, mask: Mask) -> Value:
        return values if mask is None else self.select(mask, values, values.type(None))

    def bits(self, mask: Value) -> Value:
        return self.zext(self.bitcast(mask, ir.IntType(self.width)), INT)

    def nonzero(self, values: Value) -> Value:
        return self.fcmp_unordered("!=", values, values.type(None))

    def to(self, value: Value, element: Value) -> Value:
        """In another precision."""
        wanted = self.vector(element) if isinstance(value.type, ir.VectorType) else element
        return (
            value
            if value.type == wanted
            else (self.fpext if element == DOUBLE else self.fptrunc)(value, wanted)
        )

    def across(self, values: Value, combine: Any = None) -> Value:
        """The sum of the lanes, or another fold of them, in every lane."""
        for distance in (1 << k for k in reversed(range(self.width.bit_length() - 1))):
            swapped = self.shuffle(values, values, [lane ^ distance for lane in range(self.width)])
            values = (combine or self.fadd)(values, swapped)
        return values

    def lane_sum(self, values: Value) -> Value:
        return self.extract_element(self.across(values), INT32(0))

    def external(self, name: str, result: Value, *args: Value, is_pure: bool = False) -> Value:
        if name not in self.module.globals:
            function = ir.Function(self.module, ir.FunctionType(result, [arg.type for arg in args]), name)
            for attribute in ("readnone", "nounwind") if is_pure else ():
                function.attributes.add(attribute)
        return self.call(self.module.globals[name], args)

    def intrinsic(self, name: str, *args: Value) -> Value:
        return self.external(f"llvm.{name}.{_suffix(args[0].type)}", args[0].type, *args)

    def apply(self, name: str, *args: Value) -> Value:
        """The `kernel` function of a built-in. Each passes a NaN on."""
        if name in _INSTRUCTIONS:
            return self.intrinsic(_INSTRUCTIONS[name], *args)
        if name == "relu":
            return self.select(self.fcmp_ordered("<", args[0], self.zeros), self.zeros, args[0])
        if name in ("maximum", "minimum"):
            wins = self.fcmp_ordered(">" if name == "maximum" else "<", *args)
            return self.select(self.or_(wins, self.fcmp_unordered("uno", args[0], args[0])), *args)
        if symbol := self.machine.vector_function(name, self.is_double):
            return self.external(symbol, self.reals, *args, is_pure=True)
        results = self.zeros
        for lane in map(INT32, range(self.width)):
            elements = (self.to(self.extract_element(arg, lane), DOUBLE) for arg in args)
            result = self.external(name, DOUBLE, *elements, is_pure=True)
            results = self.insert_element(results, self.to(result, self.real), lane)
        return results

    def at(self, pointer: Value, offset: Value, element: Value) -> Value:
        address = self.gep(pointer, [offset], source_etype=element)
        if isinstance(offset.type, ir.VectorType):
            address.type = self.vector(POINTER)  # llvmlite does not infer this.
        return address

    def read(self, address: Value, kind: Value, mask: Mask = None) -> Value:
        """A number or a vector; 0 in the lanes that the mask leaves out, whose memory is not touched."""
        if mask is None:
            return self.load(address, typ=kind, align=1)
        return self.external(
            f"llvm.masked.load.{_suffix(kind)}.p0", kind, address, INT32(1), mask, kind(None)
        )

    def write(self, address: Value, value: Value, mask: Mask = None) -> None:
        if mask is None:
            self.store(value, address, align=1)
        else:
            self.external(f"llvm.masked.store.{_suffix(value.type)}.p0", VOID, value, address, INT32(1), mask)

    def increase(self, address: Value, value: Value, mask: Mask = None) -> None:
        self.write(address, self.fadd(self.read(address, value.type, mask), value), mask)

    def gather(self, addresses: Value, element: Value) -> Value:
        kind = self.vector(element)
        name = f"llvm.masked.gather.{_suffix(kind)}.v{self.width}p0"
        return self.external(name, kind, addresses, INT32(1), self.all(1, BIT), kind(None))

    def prefetch(self, address: Value, kind: Value, for_writing: bool = False) -> None:
        """Asks for the cache lines of a number or a vector. They need not exist."""
        for start in range(0, _bytes(kind), CACHE_LINE):
            line = self.at(address, INT(start), BYTE)
            self.external("llvm.prefetch.p0", VOID, line, INT32(int(for_writing)), INT32(3), INT32(1))

    def clear(self, address: Value, size: Value) -> None:
        self.external("llvm.memset.p0.i64", VOID, address, BYTE(0), size, BIT(0))

    def variable(self, initial: Value) -> Value:
        """The address of a value that is set when the function starts. The optimiser makes it a register."""
        with self.goto_entry_block():
            address = self.alloca(initial.type)
            address.type = POINTER
            self.write(address, initial)
        return address

    def loop(self, start: Value, stop: Value, step: int = 1) -> AbstractContextManager[Value]:
        """Afterwards the counter is the first value that was not below `stop`."""
        return self._while(
            start,
            lambda counter: self.icmp_signed("<", counter, stop),
            lambda counter: self.add(counter, INT(step), flags=["nsw"]),
        )

    @contextmanager
    def each_lane(self, mask: Value) -> Iterator[Value]:
        """A loop over the numbers of the lanes in the mask."""
        with self._while(
            self.bits(mask),
            lambda left: self.icmp_unsigned("!=", left, INT(0)),
            lambda left: self.and_(left, self.sub(left, INT(1))),
        ) as left:
            yield self.cttz(left, BIT(1))

    @contextmanager
    def _while(self, start: Value, goes_on: Callable, following: Callable) -> Iterator[Value]:
        before, (test, body, after) = self.block, (self.append_basic_block() for _ in range(3))
        self.branch(test)
        self.position_at_end(test)
        state = self.phi(INT)
        state.add_incoming(start, before)
        self.cbranch(goes_on(state), body, after)
        self.position_at_end(body)
        yield state
        state.add_incoming(following(state), self.block)
        self.branch(test)
        self.position_at_end(after)


def _bytes(kind: Value) -> int:
    if isinstance(kind, ir.VectorType):
        return kind.count * _bytes(kind.element)
    return kind.width // 8 if isinstance(kind, ir.IntType) else 8 if kind == DOUBLE else 4


def _suffix(kind: Value) -> str:
    return (
        f"v{kind.count}{kind.element.intrinsic_name}"
        if isinstance(kind, ir.VectorType)
        else kind.intrinsic_name
    )
