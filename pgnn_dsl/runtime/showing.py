"""Picks the input whose profiles a report draws."""

import numpy as np

from pgnn_dsl.plan.forms import mask_of
from pgnn_dsl.reports.instances import Field
from pgnn_dsl.runtime.call import Call
from pgnn_dsl.semantics.program import Input, Program


def main_input(program: Program, name: str) -> Input | None:
    """The first of a constraint's inputs that have the most axes, coordinates aside."""
    reads = next(each.reads for each in program.constraints if each.name == name)
    coordinates = {axis.coordinate for axis in program.axes.values()}
    inputs = [program.inputs[each] for each in reads if each in program.inputs and each not in coordinates]
    candidates = [each for each in inputs if each.kind == "real" and each.axes]
    return max(candidates, key=lambda each: len(each.axes), default=None)


def field_of(source: Input, call: Call) -> Field:
    """A copy, since the caller may change the input before the report is drawn. It has no places yet."""
    values = np.array(call.tensors[source.name].detach().cpu().numpy())
    if mask_of(source.name) in call.tensors:
        values[~call.tensors[mask_of(source.name)].cpu().numpy()] = np.nan
    return Field(source.name, "" if source.unit is None else str(source.unit), values, {})
