"""What the report says of a point, and the error for one that it does not accept."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from sympy import Expr, S
from torch import Tensor

from pgnn_dsl.data.matching import place_names
from pgnn_dsl.diagnostics.errors import ProjectionError
from pgnn_dsl.runtime.call import Call
from pgnn_dsl.runtime.projection.system import Array
from pgnn_dsl.runtime.reporting.judging import ROUNDINGS, judge, prepare_judging
from pgnn_dsl.runtime.schedule import Task

_MOST_NAMED = 8


@dataclass(eq=False)
class Verdict:
    """Instances are numbered through all constraints, each in its flat shape."""

    call: Call
    is_violated: Array

    @classmethod
    def on(cls, call: Call) -> "Verdict":
        with torch.no_grad():
            prepare_judging(call)
            return cls(call, _joined([judge(call, task)[2] for task in call.schedule.tasks]))

    def residuals(self) -> Array:
        return self._each(lambda task: task.plan.residual)

    def stated_tolerances(self) -> Array:
        """0 for a constraint without `tol`."""
        tasks = self.call.schedule.tasks
        return np.repeat(
            [task.plan.constraint.tol or 0.0 for task in tasks], [task.flat_shape.numel() for task in tasks]
        )

    def tolerances(self) -> Array:
        sizes = self._each(lambda task: task.plan.magnitude if task.plan.constraint.tol is None else S.Zero)
        return self.stated_tolerances() + ROUNDINGS * self.call.schedule.epsilon * np.nan_to_num(
            sizes, posinf=0
        )

    def _each(self, choose: Callable[[Task], Expr]) -> Array:
        call = self.call
        with torch.no_grad():
            return _joined(
                [call.evaluate(task, choose(task))[0].expand(task.flat_shape) for task in call.schedule.tasks]
            )

    def refuse_out_of_reach(self, is_out_of_reach: Array) -> None:
        if (is_lost := self.is_violated & is_out_of_reach).any():
            raise self.error(is_lost, "these are violated where they read nothing that is adjusted")

    def error(self, is_involved: Array, reason: str) -> ProjectionError:
        tasks, lines = self.call.schedule.tasks, []
        ends = np.cumsum([task.flat_shape.numel() for task in tasks])
        for task, involved in zip(tasks, np.split(is_involved, ends[:-1]), strict=True):
            if involved.any():
                lines.append(f"  `{task.name}`{_places(task, involved.reshape(task.shape))}")
        return ProjectionError("\n".join([f"{reason}:", *_few(lines, "  ")]))


def _joined(tensors: list[Tensor]) -> Array:
    return torch.cat([each.flatten() for each in tensors]).cpu().numpy()


def _places(task: Task, involved: Array) -> str:
    """The samples, or without a batch the points."""
    if task.batch:
        samples = np.argwhere(involved.reshape(*task.batch, -1).any(-1))
        shown = [str(each[0] if len(each) == 1 else tuple(each)) for each in samples[:_MOST_NAMED].tolist()]
        return f" in sample{'s' * (len(samples) > 1)} {', '.join(_few(shown, count=len(samples)))}"
    points, names = np.argwhere(involved), place_names(task.ranges)
    shown = [
        ", ".join(
            f"{name}={task.ranges[index][k]}" for (name, index), k in zip(names.items(), each, strict=True)
        )
        for each in points[:_MOST_NAMED]
    ]
    return f" at {'; '.join(_few(shown, count=len(points)))}" if task.ranges else ""


def _few(items: list[str], indent: str = "", count: int = 0) -> list[str]:
    more = (count or len(items)) - _MOST_NAMED
    return items[:_MOST_NAMED] + [f"{indent}and {more:,} more"] * (more > 0)
