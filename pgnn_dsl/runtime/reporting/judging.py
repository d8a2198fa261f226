"""Judges each instance of each constraint."""

import torch
from torch import Tensor

from pgnn_dsl.runtime.call import Call
from pgnn_dsl.runtime.schedule import Task

ROUNDINGS = 3  # The default tolerance, in units of the inputs' precision.


def prepare_judging(call: Call) -> None:
    data = call.data()
    data.compare_as = call.schedule.dtype
    for (name, by), values in data.arrays.items():
        if by and values.numel():  # Terms that cancelled inside the model have left their rounding behind.
            data.magnitudes[name, by] = values.abs().nan_to_num(0, 0, 0).max().expand(values.shape)
        elif values.is_floating_point() and (sizes := _magnitudes(call, name)) is not None:
            data.magnitudes[name, by] = sizes.reshape(values.shape)


def _magnitudes(call: Call, name: str) -> Tensor | None:
    """What an input's rounding error is, in units of the coarsest input's; None for its absolute value.

    Beside a prediction in float32, a time in float64 or in whole seconds is as good as exact.
    """
    dtype = torch.float32 if name in call.setting.program.params else call.schedule.layout.dtypes.get(name)
    limits = torch.finfo(dtype if dtype and dtype.is_floating_point else torch.float64)
    scaling, physical = call.setting.scalings.get(name), call.tensors[name]
    if not scaling and limits.eps == call.schedule.epsilon and dtype != torch.float16:
        return None
    mean = torch.as_tensor(scaling.mean if scaling else 0, dtype=physical.dtype, device=physical.device)
    stored = (physical - mean).abs() + limits.tiny  # Below `tiny` the steps shrink no further.
    # At worst the mean is added in this precision.
    computed = min(torch.finfo(torch.float32).eps, call.schedule.epsilon)
    return (limits.eps * stored + computed * mean.abs()) / call.schedule.epsilon


def judge(call: Call, task: Task) -> tuple[Tensor, Tensor, Tensor]:
    """Each point's violation, whether it is an instance, and whether that is violated; in the flat shape."""
    constraint = task.plan.constraint
    residual, keep = call.evaluate(task, task.plan.residual)
    violation = residual.abs() if constraint.is_equality else residual.relu()
    if keep is None:
        keep = torch.ones((), dtype=torch.bool, device=call.device)
    else:
        violation = violation.where(keep, 0)
    is_violated = ~(violation <= (constraint.tol or 0))
    if constraint.tol is None and is_violated.any():
        magnitude = call.evaluate(task, task.plan.magnitude)[0].nan_to_num(0, 0, 0)
        is_violated = ~(violation <= ROUNDINGS * call.schedule.epsilon * magnitude)
    shape = task.flat_shape
    return violation.expand(shape), keep.expand(shape), is_violated.expand(shape)
