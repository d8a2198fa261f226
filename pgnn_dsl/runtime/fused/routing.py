"""Chooses each constraint's back end. The choice depends on the laws and the shapes, never on a timing."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.kernels.fitness import MOST_PARTS, has_empty_loop, obstacle, size_of, torch_is_faster
from pgnn_dsl.kernels.samples import Given
from pgnn_dsl.plan.forms import Source, depends_on, mask_of
from pgnn_dsl.runtime.modes import sees_numbers
from pgnn_dsl.runtime.schedule import Schedule, Task
from pgnn_dsl.semantics.program import Program, derivative_axes

Plain = Callable[[list[Task], bool, Mapping[Source, Tensor]], list[Tensor]]

_ORDINARY = frozenset([Tensor, torch.nn.Parameter])


def can_run_kernels(tensors: Mapping[str, Tensor]) -> bool:
    return _ORDINARY.issuperset(map(type, tensors.values())) and sees_numbers()


class Group:
    """Tasks that share a kernel, which is compiled for each choice of inputs that require gradients."""

    def __init__(
        self, program: Program, schedule: Schedule, tasks: list[Task], is_total: bool, plain: Plain
    ) -> None:
        self.tasks, self._program, self._schedule = tasks, program, schedule
        self._is_total, self._plain = is_total, plain
        used = {each for task in tasks for each in depends_on(task.plan.penalty) | depends_on(task.plan.keep)}
        self.sources = sorted(each for each in used if isinstance(each, tuple))
        self._fused: dict[tuple[bool, ...], Any] = {}

    def __call__(self, tensors: Mapping[str, Tensor], derived: Mapping[Source, Tensor]) -> tuple[Tensor, ...]:
        values = [(derived[name, by] if by else tensors[name]).contiguous() for name, by in self.sources]
        return self.compiled_for(values)(values)

    def compiled_for(self, values: list[Tensor]) -> Any:
        wanted = tuple([each.requires_grad for each in values]) if torch.is_grad_enabled() else ()
        if wanted not in self._fused:
            self._fused[wanted] = self._compile(wanted or (False,) * len(values))
        return self._fused[wanted]

    def _compile(self, wanted: Sequence[bool]) -> Any:
        from pgnn_dsl.runtime.fused.node import Fused  # It loads LLVM, which the torch back end does without.

        inputs, batched = self._program.inputs, self._schedule.layout.batched
        masks = {mask_of(name): each for name, each in inputs.items()}
        given = {}
        for (name, by), has_gradient in zip(self.sources, wanted, strict=True):
            if name in masks:
                given[name, by] = Given(masks[name].axes, name in batched, False, "bool")
            elif name in inputs:
                axes = derivative_axes(inputs, name, by)
                given[name, by] = Given(
                    axes, name in batched, has_gradient, inputs[name].kind, inputs[name].points_of
                )
            else:
                given[name, by] = Given((), False, has_gradient)
        return Fused(self._program, self._schedule, self.tasks, given, self._is_total, self._replay)

    def _replay(self, values: Sequence[Tensor]) -> list[Tensor]:
        return self._plain(self.tasks, self._is_total, dict(zip(self.sources, values, strict=True)))


def routes(
    program: Program, schedule: Schedule, is_total: bool, insists: bool, plain: Plain
) -> tuple[list[Group], list[Task]]:
    """The kernels, and the tasks that are left to plain torch."""
    tasks, layout = schedule.weighted if is_total else schedule.tasks, schedule.layout
    is_too_large = sum(size_of(task.plan) for task in tasks) > MOST_PARTS
    by_batch: dict[tuple[int, ...], list[Task]] = {}
    left = []
    for task in tasks:
        reason = f"the laws have more than {MOST_PARTS:,} operations" if is_too_large else obstacle(task.plan)
        if reason and insists:
            raise InputError(f'`{task.name}` has no kernel, since {reason}; use backend="auto"')
        is_empty = not task.flat_shape.numel() or has_empty_loop(task.plan, layout.sizes)
        is_slower = not insists and torch_is_faster(
            task.plan, layout.sizes, task.flat_shape[0], layout.batched
        )
        if reason or is_empty or is_slower:
            left.append(task)
        else:
            by_batch.setdefault(task.batch, []).append(task)
    return [Group(program, schedule, each, is_total, plain) for each in by_batch.values()], left
