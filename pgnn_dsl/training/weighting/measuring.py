"""How hard the data and each constraint pull on the parameters, at one step."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from pgnn_dsl.runtime.call import Call
from pgnn_dsl.runtime.reporting.judging import ROUNDINGS, prepare_judging
from pgnn_dsl.runtime.schedule import Task
from pgnn_dsl.training.ranks import Ranks

_OWN_ROUNDINGS = 30  # Those of evaluating a residual, which a report avoids by using float64.


@dataclass
class Step:
    """One call of `loss`. Its methods give the same numbers on every rank."""

    call: Call
    data_loss: Tensor | float
    terms: dict[str, Tensor]
    ranks: Ranks

    def values(self) -> tuple[float, list[float]]:
        """The data loss and the terms."""
        losses = [torch.as_tensor(self.data_loss, device=self.call.device), *self.terms.values()]
        data_loss, *terms = self.ranks.mean(
            torch.stack([each.detach().reshape(()) for each in losses])
        ).tolist()
        return data_loss, terms

    def violated_shares(self) -> list[float]:
        """Of each constraint's instances; 0 if none is violated by more than `tol` and rounding."""
        tasks = {task.name: task for task in self.call.schedule.tasks}
        with torch.no_grad():
            prepare_judging(self.call)
            counts = torch.stack([_counts(self.call, tasks[name]) for name in self.terms])
        rows = self.ranks.mean(counts.double()).tolist()
        return [positive / instances if clear else 0.0 for clear, positive, instances in rows]

    def gradient_norm(self, loss: Tensor | float, parameters: list[Tensor], size: float = 1.0) -> float:
        """Leaves `.grad` alone. The loss is divided by its `size` meanwhile, so that no unit underflows."""
        if not isinstance(loss, Tensor):
            loss = torch.zeros(())
        found: tuple[Tensor | None, ...] = (None,) * len(parameters)
        if loss.requires_grad and parameters:
            found = torch.autograd.grad(loss / size, parameters, retain_graph=True, allow_unused=True)
        if self.ranks.size > 1:
            pairs = zip(found, parameters, strict=True)
            whole = [torch.zeros_like(like) if each is None else each.to_dense() for each, like in pairs]
            found = (self.ranks.mean(torch.cat([each.flatten() for each in whole])),)
        return size * math.hypot(*(_norm(each) for each in found if each is not None))


def _norm(gradient: Tensor) -> float:
    values = gradient.coalesce().values() if gradient.is_sparse else gradient
    return torch.linalg.vector_norm(values, dtype=torch.promote_types(values.dtype, torch.float32)).item()


def _counts(call: Call, task: Task) -> Tensor:
    """Of the instances that are clearly violated, of those that have any penalty, and of all."""
    constraint = task.plan.constraint
    residual, keep = call.evaluate(task, task.plan.residual)
    keep = torch.ones_like(residual, dtype=torch.bool) if keep is None else keep
    violation = (residual.abs() if constraint.is_equality else residual).where(keep, 0)
    # A law that holds by construction leaves rounding errors, which must not be amplified to the data's size.
    precision = ROUNDINGS * call.schedule.epsilon + _OWN_ROUNDINGS * torch.finfo(call.dtype).eps
    rounding = precision * call.evaluate(task, task.plan.magnitude)[0].nan_to_num(0, 0, 0)
    tests = (violation > rounding.clamp(min=constraint.tol or 0), violation > 0, keep)
    return torch.stack([each.expand(task.flat_shape).count_nonzero() for each in tests])
