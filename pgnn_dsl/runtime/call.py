"""One call's inputs, bound to a program, and the results that can be had from them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import add

import torch
from sympy import Expr
from torch import Tensor

from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.plan.forms import Source, mask_of
from pgnn_dsl.runtime.derivatives.graphs import Probes
from pgnn_dsl.runtime.derivatives.pointwise import Derivatives
from pgnn_dsl.runtime.fused.routing import Group, can_run_kernels, routes
from pgnn_dsl.runtime.inputs.scaling import Scaling
from pgnn_dsl.runtime.modes import without_autocast
from pgnn_dsl.runtime.plain.lowering import Data
from pgnn_dsl.runtime.schedule import CPU, Backend, Schedule, Task
from pgnn_dsl.semantics.expressions import TRUE
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.syntax.limits import deep_recursion


@dataclass(eq=False)
class Setting:
    """What stays the same from call to call."""

    program: Program
    backend: Backend
    functions: Mapping[str, Callable[..., Tensor]]
    scalings: Mapping[str, Scaling]
    probes: Probes


@dataclass(eq=False)
class Call:
    setting: Setting
    schedule: Schedule
    raw: dict[str, Tensor]  # As they came. An input's mask is under `mask_of(name)`.
    tensors: dict[str, Tensor]  # Inputs, masks and params that are read, in `dtype` and physical units.
    dtype: torch.dtype
    device: torch.device
    derived: dict[Source, Tensor] = field(default_factory=dict)  # The derivatives that have been computed.
    _data: Data | None = None

    def total(self) -> Tensor:
        kernels, left = self.route(True)
        parts = [kernel(self.tensors, self.derived)[0] for kernel in kernels]
        if left or not parts:
            parts += self._plain(left, True)
        return parts[0] if len(parts) == 1 else reduce(add, parts)

    def terms(self) -> dict[str, Tensor]:
        kernels, left = self.route(False)
        terms = dict(zip(left, self._plain(left, False), strict=True))
        for kernel in kernels:
            terms.update(zip(kernel.tasks, kernel(self.tensors, self.derived), strict=True))
        return {task.name: terms[task] for task in self.schedule.tasks}

    def residuals(self) -> dict[str, Tensor]:
        found = {}
        for task in self.schedule.tasks:
            values, keep = self.evaluate(task, task.plan.residual)
            values = values if keep is None else values.where(keep, torch.nan)
            # A copy: it may be a view of an input, or repeat its elements.
            found[task.name] = (
                values.expand(task.flat_shape).to(self.schedule.result_dtype, copy=True).reshape(task.shape)
            )
        return found

    def counts(self) -> dict[str, Tensor]:
        """The number of each constraint's instances."""
        return {
            task.name: _count(task, self.evaluate(task, TRUE)[1], self.device) for task in self.schedule.tasks
        }

    def evaluate(
        self, task: Task, expr: Expr, derivatives: list[Source] | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """An expression of the task's plan, and where its instances are kept; None if all are.

        Both broadcast to the task's `flat_shape`.
        """
        frame = self.data(derivatives).frame(task.ranges)
        with deep_recursion(), without_autocast(self.device):
            keep = None if task.plan.keep == TRUE else frame.tensor(task.plan.keep)
            return frame.tensor(expr, keep), keep

    def data(self, derivatives: list[Source] | None = None) -> Data:
        """The arrays that the torch back end reads, with these derivatives, or by default with all."""
        setting, layout = self.setting, self.schedule.layout
        if self._data is None:
            axes = {
                name: each.axes for each in self.schedule.inputs for name in (each.name, mask_of(each.name))
            }
            arrays: dict[Source, Tensor] = {
                (name, ()): values.reshape(layout.flat_shape(name, axes.get(name, ())))
                for name, values in self.tensors.items()
            }
            self._data = Data(
                setting.program, arrays, layout.sizes, self.dtype, self.device, setting.functions
            )
        self._derive(self.schedule.derivatives if derivatives is None else derivatives)
        self._data.arrays.update(self.derived)
        return self._data

    def zero(self) -> Tensor:
        """With gradients, all zero, for whatever requires them."""
        touched = (each.flatten()[:0].sum() for each in self.tensors.values() if each.requires_grad)
        return sum(touched, torch.zeros((), dtype=self.dtype, device=self.device))

    def _derive(self, wanted: list[Source]) -> None:
        if not all(each in self.derived for each in wanted):
            setting, layout = self.setting, self.schedule.layout
            with without_autocast(self.device):
                derivatives = Derivatives(setting.program, layout, self.raw, setting.scalings, setting.probes)
                found = derivatives.of(wanted)
            self.derived.update({key: each.to(self.device, self.dtype) for key, each in found.items()})

    def route(self, is_total: bool) -> tuple[list[Group], list[Task]]:
        setting, schedule = self.setting, self.schedule
        if schedule.derivatives:
            self._derive(schedule.weighted_derivatives if is_total else schedule.derivatives)
        is_on_cpu, insists = self.device == CPU, setting.backend == "fused"
        if insists and not is_on_cpu:
            raise InputError(
                f'kernels run on the CPU, and the inputs are on {self.device}; use backend="auto"'
            )
        if (
            setting.backend == "torch"
            or not is_on_cpu
            or self.dtype != schedule.dtype
            or not can_run_kernels(self.tensors)
        ):
            return [], schedule.weighted if is_total else schedule.tasks
        if is_total not in schedule.routes:
            plain = partial(_replayed, setting, schedule)
            schedule.routes[is_total] = routes(setting.program, schedule, is_total, insists, plain)
        return schedule.routes[is_total]

    def _plain(self, tasks: list[Task], is_total: bool) -> list[Tensor]:
        """The terms, or their weighted sum alone, by the torch back end."""
        terms = [self._plain_term(task) for task in tasks]
        if is_total:
            weights = (task.plan.constraint.weight for task in tasks)
            weighted = [
                term if weight == 1 else weight * term for term, weight in zip(terms, weights, strict=True)
            ]
            terms = [reduce(add, weighted) if weighted else self.zero()]
        return [term.to(self.schedule.result_dtype) for term in terms]

    def _plain_term(self, task: Task) -> Tensor:
        if not task.flat_shape.numel():
            return self.zero()
        penalties, keep = self.evaluate(task, task.plan.penalty, [])
        is_mean = task.plan.constraint.reduce == "mean"
        if keep is None and is_mean:
            return penalties.mean()
        total = (penalties if keep is None else penalties.where(keep, 0)).expand(task.flat_shape).sum()
        return total / _count(task, keep, self.device).clamp(min=1) if is_mean else total


def _replayed(
    setting: Setting, schedule: Schedule, tasks: list[Task], is_total: bool, values: Mapping[Source, Tensor]
) -> list[Tensor]:
    tensors = {name: each for (name, by), each in values.items() if not by}
    derived = {key: each for key, each in values.items() if key[1]}
    return Call(setting, schedule, {}, tensors, schedule.dtype, CPU, derived)._plain(tasks, is_total)


def _count(task: Task, keep: Tensor | None, device: torch.device) -> Tensor:
    points = task.flat_shape.numel()
    if keep is None or not points:
        return torch.full((), points, device=device)
    return keep.count_nonzero() * (points // keep.numel())
