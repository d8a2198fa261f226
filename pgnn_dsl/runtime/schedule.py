"""All that is decided once for inputs of given shapes and dtypes, so that a call costs microseconds."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import torch

from pgnn_dsl.plan.forms import Source, mask_of, source
from pgnn_dsl.plan.plan import Plan
from pgnn_dsl.runtime.inputs.layout import Layout
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.semantics.subscripts import Index

Backend = Literal["auto", "torch", "fused"]

CPU = torch.device("cpu")
_FLOAT32_INTEGERS = 1 << 24


@dataclass(frozen=True, eq=False)
class Task:
    """One constraint on inputs of these shapes."""

    plan: Plan
    batch: tuple[int, ...]
    ranges: Mapping[Index, range]

    @cached_property
    def name(self) -> str:
        return self.plan.constraint.name

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """Of its residuals."""
        return (*self.batch, *map(len, self.ranges.values()))

    @cached_property
    def flat_shape(self) -> torch.Size:
        """With all batch dimensions in one."""
        return torch.Size([torch.Size(self.batch).numel(), *self.shape[len(self.batch) :]])


class Schedule:
    def __init__(self, program: Program, layout: Layout, plans: list[Plan]) -> None:
        self.layout = layout
        self.tasks = [_task(plan, layout) for plan in plans]
        self.weighted = [task for task in self.tasks if task.plan.constraint.weight]
        reads = dict.fromkeys(name for plan in plans for name in plan.constraint.reads)
        self.inputs = [program.inputs[name] for name in reads if name in program.inputs]
        self.params = [name for name in reads if name in program.params]
        self.reads = [each.name for each in self.inputs]
        self.reads += [mask_of(name) for name in self.reads if name in layout.masked]
        self.derivatives = _derivatives(self.tasks)
        self.weighted_derivatives = _derivatives(self.weighted)

        real = [layout.dtypes.get(each.name) for each in self.inputs if each.kind == "real"]
        floats = [dtype for dtype in real if dtype and dtype.is_floating_point]
        # None stands for a Python number, which takes the precision of the others.
        is_double = torch.float64 in floats or (not floats and None in real)
        self.result_dtype = torch.float64 if is_double else torch.float32
        self.epsilon = max(torch.finfo(dtype).eps for dtype in floats or [torch.float64])
        # Large integers, such as times in seconds or the positions on a long axis, lose digits in float32.
        is_long = max(layout.sizes.values(), default=0) > _FLOAT32_INTEGERS
        needs_double = (
            torch.int32 in real
            or torch.int64 in real
            or any(plan.exceeds_float32 or (is_long and plan.counts_points) for plan in plans)
        )
        self.dtype = torch.float64 if needs_double else self.result_dtype
        ready = {"real": self.dtype, "bool": torch.bool, "index": False}  # Indices are checked in every call.
        self.unready = [each for each in self.inputs if layout.dtypes.get(each.name) != ready[each.kind]]
        self.routes: dict[bool, Any] = {}  # To the back ends, for the total and for the terms.


def _task(plan: Plan, layout: Layout) -> Task:
    ranges = dict(zip((loop.index for loop in plan.loops), plan.ranges(layout.sizes), strict=True))
    return Task(plan, layout.batch_of(plan.constraint.reads), ranges)


def _derivatives(tasks: list[Task]) -> list[Source]:
    return list(
        dict.fromkeys(source(each) for task in tasks for each in task.plan.constraint.accesses if each.by)
    )
