"""A compiled kernel for arrays of given sizes, and how it is run."""

import ctypes
import math
import os
import threading
from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import accumulate, product
from struct import Struct

import numpy as np

from pgnn_dsl.kernels.compiling import Native
from pgnn_dsl.kernels.design import Design
from pgnn_dsl.kernels.dividing import most_shares, operations
from pgnn_dsl.kernels.driver import EVERY_STEP, Header, build
from pgnn_dsl.kernels.lanes import CACHE_LINE
from pgnn_dsl.kernels.machine import Machine
from pgnn_dsl.kernels.samples import Problem
from pgnn_dsl.kernels.staging import design_for
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.syntax.limits import deep_recursion

_OPERATIONS_PER_SHARE = 200_000  # Waking a thread must cost much less than its share.
_WORTH_STEPS = 20  # Shares of work, since each step of a sample that threads divide is a call from Python.
_MOST_KEPT_SCRATCH = 64 << 20
_FIRST_PROCESS = os.getpid()

_Work = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int64)
_Parallel = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_uint, ctypes.c_uint)


class _Scratch(threading.local):
    """Kept from call to call, since fresh memory costs a page fault for every 4 kB."""

    size, address = -1, 0

    def reserve(self, size: int) -> None:
        self.memory = np.empty(size + CACHE_LINE, np.uint8)
        self.size, self.address = size, -(-self.memory.ctypes.data // CACHE_LINE) * CACHE_LINE


_SCRATCH = _Scratch()


@lru_cache(maxsize=256)
def _native(design: Design, slot_count: int, machine: Machine) -> Native:
    return Native(build(design, slot_count, machine), machine)


class Kernel:
    """Sums each term's penalties, counts its instances, and finds the gradients, for any batch."""

    def __init__(
        self, program: Program, problem: Problem, across_samples: bool, is_double: bool, machine: Machine
    ) -> None:
        self._machine = machine
        self._block = machine.width(is_double) if across_samples else 1
        with deep_recursion():
            design, table = design_for(program, problem, across_samples, is_double, machine.width(is_double))
            self._native = _native(design, len(table.values), machine)
        self.design, self._slots = design, table
        self._work = _Work(self._native.address("work"))
        self._operations = [operations(stage, table) for stage, _ in design.passes]
        self._operations_per_sample = sum(self._operations)
        self._least_for_steps = math.inf if across_samples else _WORTH_STEPS * _OPERATIONS_PER_SHARE

        element = machine.vector_bytes if across_samples else 8 if is_double else 4
        counts = (math.prod(map(table.value, array.lengths)) for array, _ in design.scratch)
        # Whole tiles, and an odd number of cache lines, so that the arrays do not compete for the same sets.
        starts = list(
            accumulate(((-(-count // 16) * 16 * element) // CACHE_LINE | 1 for count in counts), initial=0)
        )
        self._scratch_size = starts[-1] * CACHE_LINE
        self._table = np.array([*table.values, *(start * CACHE_LINE for start in starts)], np.int64)
        self._table_address = self._table.ctypes.data
        integers = len(Header._fields) + len(design.given) + len(design.gradient_arrays)
        self._pack, self._no_seeds = (
            Struct(f"{integers}q{design.term_count}d").pack,
            [0.0] * design.term_count,
        )
        self._results_of_one = ctypes.c_double * design.result_count

    def shares(self, samples: int, threads: int) -> int:
        """After a fork, OpenMP would wait for ever for threads that were not copied."""
        work = samples * self._operations_per_sample // _OPERATIONS_PER_SHARE
        if min(threads, work) < 2 or os.getpid() != _FIRST_PROCESS or not self._machine.has_threads:
            return 1
        if self._operations_per_sample < self._least_for_steps:
            return min(threads, work, -(-samples // self._block))
        return min(threads, work)

    def run(self, addresses: list[int], seeds: list[float] | None, samples: int, shares: int) -> list[float]:
        """The results. `addresses` are those of `design.given` and then of `design.gradient_arrays`."""
        is_uneven = samples < 4 * shares and samples % shares
        in_steps = is_uneven and self._operations_per_sample >= self._least_for_steps
        scratch, size = _SCRATCH, self._scratch_size * (1 if in_steps else shares)
        if size > scratch.size:
            scratch = scratch if size <= _MOST_KEPT_SCRATCH else _Scratch()
            scratch.reserve(size)
        count = self.design.result_count
        results = self._results_of_one() if shares == 1 else (ctypes.c_double * (count * shares))()
        start = self._table_address, ctypes.addressof(results), scratch.address, seeds is not None
        rest = *addresses, *(seeds or self._no_seeds)
        if shares == 1:
            self._work(self._pack(*start, samples, 1, EVERY_STEP, 0, *rest), 0)
            return results[:]
        if in_steps:
            for sample, (step, most) in product(range(samples), enumerate(self._most_shares)):
                own = min(shares, most)
                for half in range(min(own, 2)):
                    self._in_parallel(self._pack(*start, sample, own, step, half, *rest), own)
        else:
            self._in_parallel(self._pack(*start, samples, shares, EVERY_STEP, 0, *rest), shares)
        return [sum(results[k::count]) for k in range(count)]

    @cached_property
    def _most_shares(self) -> list[int]:
        """For each step."""
        passes = zip(self.design.passes, self._operations, strict=True)
        most = [
            min(most_shares(*each, self.design, self._slots), work // _OPERATIONS_PER_SHARE)
            for each, work in passes
        ]
        return [max(1, each) for each in (self._operations_per_sample // _OPERATIONS_PER_SHARE, *most)]

    @cached_property
    def _parallel(self) -> tuple[Callable[..., None], int]:
        return _Parallel(self._machine.address("GOMP_parallel") or 0), self._native.address("thread")

    def _in_parallel(self, arguments: bytes, shares: int) -> None:
        """On torch's own threads, which would otherwise compete with these."""
        start, thread = self._parallel
        start(thread, arguments, shares, 0)
