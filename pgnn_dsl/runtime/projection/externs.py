"""Finds what the caller's functions learn, so that it gets a gradient too."""

import torch
from torch import Tensor

from pgnn_dsl.runtime.call import Call
from pgnn_dsl.runtime.plain.functions import apply_extern
from pgnn_dsl.semantics.expressions import Extern, parts


def learned_by_externs(call: Call) -> list[Tensor]:
    """The leaves of their graphs: a module's parameters, and tensors that a closure holds."""
    if not call.setting.functions or not torch.is_grad_enabled():
        return []
    written = parts(*(task.plan.constraint.residual for task in call.schedule.tasks))
    arities = {part.label[0]: len(part.args) for part in written if isinstance(part, Extern)}
    one = torch.ones(1, dtype=call.dtype, device=call.device)
    stack = [
        apply_extern(name, call.setting.functions[name], [one] * count, (), call.schedule.dtype).grad_fn
        for name, count in arities.items()
    ]
    seen = {}
    while stack:
        if (node := stack.pop()) is not None and node not in seen:
            seen[node] = getattr(node, "variable", None)
            stack += [each for each, _ in node.next_functions]
    return [leaf for leaf in seen.values() if leaf is not None]
