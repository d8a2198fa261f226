"""Sums up the judged instances as a report."""

import math

import torch

from pgnn_dsl.data.matching import place_names
from pgnn_dsl.reports.instances import Instances, Places, grid_places
from pgnn_dsl.reports.report import Outcome, Report
from pgnn_dsl.runtime.call import Call
from pgnn_dsl.runtime.reporting.explain import Explainer
from pgnn_dsl.runtime.reporting.judging import judge, prepare_judging
from pgnn_dsl.runtime.schedule import Task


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
