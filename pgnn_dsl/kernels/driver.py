"""A kernel's outer loop, over one thread's samples."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from llvmlite import ir

from pgnn_dsl.kernels.design import Array, Design, Home
from pgnn_dsl.kernels.lanes import BYTE, DOUBLE, INT, INT32, POINTER, VOID, Lanes, Value
from pgnn_dsl.kernels.machine import Machine
from pgnn_dsl.kernels.memory import size_of
from pgnn_dsl.kernels.scopes import share_of
from pgnn_dsl.kernels.stages import Context, Pointers, run_stage
from pgnn_dsl.kernels.transposing import as_reals, into_lanes, out_of_lanes

EVERY_STEP = -1


class Header(NamedTuple):
    """A kernel's argument points to these 64-bit integers, then to the addresses of `design.given` and of
    `design.gradient_arrays`, and then to the seeds.

    The work is cut into `shares`, one for each thread. With EVERY_STEP each has its own samples and scratch.
    Otherwise they divide one step on one sample: 0 clears the sums, and k runs the kth pass. Each share then
    does one of two halves of its points, so that no two threads work on neighbours at once.
    """

    table: Value  # The Slots; then where each of `design.scratch` starts, and the size of all, in bytes.
    results: Value
    scratch: Value
    wants_gradients: Value
    samples: Value  # How many; or which one, for a single step.
    shares: Value
    step: Value
    half: Value


def build(design: Design, slot_count: int, machine: Machine) -> ir.Module:
    module = ir.Module()
    work = ir.Function(module, ir.FunctionType(VOID, [POINTER, INT]), "work")
    work.attributes.add("noinline")
    _Driver(Lanes(work, machine, design.is_double), design, slot_count).write()
    if machine.has_threads:
        # OpenMP may give fewer threads than there are shares.
        b = Lanes(ir.Function(module, ir.FunctionType(VOID, [POINTER]), "thread"), machine, design.is_double)
        own, team = (
            b.sext(b.external(name, INT32), INT) for name in ("omp_get_thread_num", "omp_get_num_threads")
        )
        shares = b.read(b.at(b.function.args[0], INT(Header._fields.index("shares")), INT), INT)
        with b.loop(*share_of(b, INT(0), shares, own, team)) as share:
            b.call(work, [b.function.args[0], share])
        b.ret_void()
    return module


class _Driver:
    def __init__(self, b: Lanes, design: Design, slot_count: int) -> None:
        self.b, self.design, self._slot_count = b, design, slot_count
        arguments, self._share = b.function.args
        keys = [(each.source, False) for each in design.given] + [
            (each.source, True) for each in design.gradient_arrays
        ]
        kinds = [POINTER] * 3 + [INT] * 5 + [POINTER] * len(keys)
        with b.goto_entry_block():
            values = [b.read(b.at(arguments, INT(k), INT), kind) for k, kind in enumerate(kinds)]
        self.header = Header(*values[: len(Header._fields)])
        self._addresses = dict(zip(keys, values[len(Header._fields) :], strict=True))
        self._seeds = b.at(arguments, INT(len(kinds)), INT)
        self._wants_gradients = b.icmp_unsigned("!=", self.header.wants_gradients, INT(0))
        self._is_whole = b.icmp_signed("==", self.header.step, INT(EVERY_STEP))

    def write(self) -> None:
        b, design, header = self.b, self.design, self.header
        pointers = self._lasting_pointers()
        if design.across_samples:
            blocks = b.sdiv(b.add(header.samples, INT(b.width - 1)), INT(b.width))
            with b.loop(*share_of(b, INT(0), blocks, self._share, header.shares)) as block:
                self._across(b.mul(block, INT(b.width)), pointers)
        else:
            own = share_of(b, INT(0), header.samples, self._share, header.shares)
            one = header.samples, b.add(header.samples, INT(1))
            with b.loop(*(b.select(self._is_whole, *ends) for ends in zip(own, one, strict=True))) as sample:
                self._along(sample, pointers)
        self._write_results(pointers)
        b.ret_void()

    def _lasting_pointers(self) -> Pointers:
        """Those that are the same for every sample."""
        b, design = self.b, self.design
        pointers: Pointers = {}
        for term in range(design.term_count):
            pointers["sum", term], pointers["count", term] = (
                b.variable(b.all(0.0, DOUBLE)),
                b.variable(INT(0)),
            )
        for array in design.given:
            if array.home is Home.SHARED:
                pointers[array.source, False] = self._addresses[array.source, False]
            if array in design.summed_numbers:
                pointers[array.source, True] = b.variable(b.all(0.0, DOUBLE))
            elif array.home is Home.SHARED and array.has_gradient:
                pointers[array.source, True] = self._part(array, True, self._share, DOUBLE)
        *starts, size = (
            b.read(b.at(self.header.table, INT(self._slot_count + k), INT), INT)
            for k in range(len(design.scratch) + 1)
        )
        own = b.at(self.header.scratch, b.select(self._is_whole, b.mul(size, self._share), INT(0)), BYTE)
        for (array, is_gradient), start in zip(design.scratch, starts, strict=True):
            is_one_vector = design.across_samples and not array.lengths
            pointers[array.source, is_gradient] = (
                b.variable(b.zeros) if is_one_vector else b.at(own, start, BYTE)
            )
        return pointers

    def _across(self, first: Value, pointers: Pointers) -> None:
        b = self.b
        count = b.intrinsic("smin", b.sub(self.header.samples, first), INT(b.width))
        active = b.first(count)
        sampled = [array for array in self.design.given if array.home is Home.SAMPLE]
        for array in sampled:
            rows, vectors = self._part(array, False, first), pointers[array.source, False]
            if array.lengths:
                into_lanes(b, rows, vectors, self._size(array), count, array.kind == "bool")
            else:
                b.write(vectors, as_reals(b, b.read(rows, b.vector(self.b.elements[array.kind]), active)))
        self._steps(
            Context(self.header.table, self._seeds, self._wants_gradients, active, INT(0), INT(1)),
            pointers,
        )
        with b.if_then(self._wants_gradients):
            for array in (each for each in sampled if each.has_gradient):
                rows, vectors = self._part(array, True, first), pointers[array.source, True]
                if array.lengths:
                    out_of_lanes(b, rows, vectors, self._size(array), count)
                else:
                    b.write(rows, b.read(vectors, b.reals), active)

    def _along(self, sample: Value, lasting: Pointers) -> None:
        b, header = self.b, self.header
        pointers = dict(lasting)
        for array in (each for each in self.design.given if each.home is Home.SAMPLE):
            for is_gradient in {False, array.has_gradient}:
                pointers[array.source, is_gradient] = self._part(array, is_gradient, sample)
        part = b.select(self._is_whole, INT(0), b.add(b.mul(self._share, INT(2)), header.half))
        parts = b.select(self._is_whole, INT(1), b.mul(header.shares, INT(2)))
        # A step that cannot be divided runs as a single share, in one piece.
        parts = b.select(b.icmp_signed("==", header.shares, INT(1)), INT(1), parts)
        self._steps(
            Context(header.table, self._seeds, self._wants_gradients, b.first(INT(1)), part, parts), pointers
        )

    def _steps(self, context: Context, pointers: Pointers) -> None:
        b = self.b
        with self._if_step(0):
            for array, is_gradient in self._sums():
                with b.if_then(self._wants_gradients) if is_gradient else nullcontext():
                    element = b.reals if self.design.across_samples else b.real
                    start, stop = share_of(b, INT(0), self._size(array), context.part, context.parts)
                    size = b.machine.vector_bytes // (1 if self.design.across_samples else b.width)
                    b.clear(
                        b.at(pointers[array.source, is_gradient], start, element),
                        b.mul(b.sub(stop, start), INT(size)),
                    )
        for step, (stage, is_backward) in enumerate(self.design.passes, 1):
            with self._if_step(step), b.if_then(self._wants_gradients) if is_backward else nullcontext():
                run_stage(b, self.design, stage, is_backward, context, pointers)

    def _sums(self) -> Iterator[tuple[Array, bool]]:
        for array in self.design.arrays:
            if array.home is Home.SUMMED:
                yield array, False
            if array.home is not Home.SHARED and array.has_gradient:
                yield array, True

    def _if_step(self, step: int) -> AbstractContextManager:
        b = self.b
        if self.design.across_samples:
            return nullcontext()
        return b.if_then(b.or_(self._is_whole, b.icmp_signed("==", self.header.step, INT(step))))

    def _write_results(self, pointers: Pointers) -> None:
        b, terms = self.b, range(self.design.term_count)

        def total(key: tuple) -> Value:
            return b.lane_sum(b.read(pointers[key], b.vector(DOUBLE)))

        results = [total(("sum", term)) for term in terms]
        results += [b.sitofp(b.read(pointers["count", term], INT), DOUBLE) for term in terms]
        results += [total((array.source, True)) for array in self.design.summed_numbers]
        own = b.at(self.header.results, b.mul(self._share, INT(len(results))), DOUBLE)
        for k, result in enumerate(results):
            b.increase(b.at(own, INT(k), DOUBLE), result)

    def _size(self, array: Array) -> Value:
        return size_of(self.b, self.header.table, array)

    def _part(self, array: Array, is_gradient: bool, number: Value, element: Value = None) -> Value:
        """Where the sample of this number starts, or the thread's own copy."""
        offset = self.b.mul(number, self._size(array))
        return self.b.at(
            self._addresses[array.source, is_gradient], offset, element or self.b.elements[array.kind]
        )
