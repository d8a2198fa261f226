"""Reports on the many pieces of large data."""

import math

import torch

from pgnn_dsl.reports.instances import Instances
from pgnn_dsl.reports.report import Outcome, Report
from pgnn_dsl.runtime.call import Call
from pgnn_dsl.runtime.reporting import judge, make_report, prepare_judging


def piece_report(call: Call) -> Report:
    """It may lack places. The search for a cause takes twice as long as judging, so it waits for a reason."""
    if any(each.requires_grad for each in call.raw.values()):
        return make_report(call)
    outcomes = []
    with torch.no_grad():
        prepare_judging(call)
        for task in call.schedule.tasks:
            violation, keep, is_violated = (
                each.cpu().numpy().reshape(task.shape) for each in judge(call, task)
            )
            unit = str(task.plan.constraint.unit or "")
            outcomes.append(Outcome.of(task.name, unit, Instances(violation, keep, is_violated, {})))
    return Report(outcomes) if all(math.isfinite(each.mean) for each in outcomes) else make_report(call)
