"""Judges each instance of each constraint."""

import math

import torch
from torch import Tensor

from pgnn_dsl.data.matching import place_names
from pgnn_dsl.reports.instances import Instances, Places, grid_places
from pgnn_dsl.reports.report import Outcome, Report
from pgnn_dsl.runtime.call import Call
from pgnn_dsl.runtime.reporting.explain import Explainer
from pgnn_dsl.runtime.schedule import Task

ROUNDINGS = 3  # The default tolerance, in units of the inputs' precision.


def make_report(call: Call) -> Report:
    """`call` is exact: it computes in float64."""
    with torch.no_grad():
        prepare_judging(call)
        explainer = Explainer(call)
        outcomes = {task: _outcome(call, task, _places(task)) for task in call.schedule.tasks}
        return Report(outcome.because(explainer.trouble(task)) for task, outcome in outcomes.items())


def piece_report(call: Call) -> Report:
    """For one of many pieces of large data. It may lack places.

    The search for a cause takes twice as long as judging, so it waits for a reason.
    """
    if any(each.requires_grad for each in call.raw.values()):
        return make_report(call)
    with torch.no_grad():
        prepare_judging(call)
        outcomes = [_outcome(call, task, {}) for task in call.schedule.tasks]
    return Report(outcomes) if all(math.isfinite(each.mean) for each in outcomes) else make_report(call)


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


def _outcome(call: Call, task: Task, places: Places) -> Outcome:
    violation, keep, is_violated = (each.cpu().numpy().reshape(task.shape) for each in judge(call, task))
    instances = Instances(violation, keep, is_violated, places)
    return Outcome.of(task.name, str(task.plan.constraint.unit or ""), instances)


def _places(task: Task) -> Places:
    points = {name: task.ranges[index] for name, index in place_names(task.ranges).items()}
    suffixes = [""] if len(task.batch) == 1 else list(map(str, range(len(task.batch))))
    batch = "batch"
    while any(batch + suffix in points for suffix in ("", *suffixes)):
        batch += "_"
    samples = {batch + suffix: range(length) for suffix, length in zip(suffixes, task.batch, strict=True)}
    return grid_places(samples | points)
