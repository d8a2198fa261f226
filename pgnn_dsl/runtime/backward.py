"""The way out for an autograd Function whose own backward pass only works on numbers."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def needs_plain_backward(upstream: Sequence[Tensor]) -> bool:
    """Whether the pass will be differentiated again, or is being traced or vmapped."""
    for each in upstream:
        if type(each) is not Tensor or not torch._C._has_storage(each):
            return True
    return torch.is_grad_enabled()


def plain_backward(
    compute: Callable[[Sequence[Tensor]], Sequence[Tensor]],
    inputs: Sequence[Tensor],
    upstream: Sequence[Tensor],
) -> list[Tensor | None]:
    """Computes the outputs again with plain operations, and leaves the rest to autograd."""
    keeps_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        views = [each.view_as(each) for each in inputs]  # One input may have been computed from another.
        return gradients(compute(views), views, upstream, keeps_graph)


def gradients(
    outputs: Sequence[Tensor], inputs: Sequence[Tensor], upstream: Sequence[Tensor], keeps_graph: bool = False
) -> list[Tensor | None]:
    """None for each input that has none."""
    used = [k for k, each in enumerate(outputs) if each.requires_grad]
    if not used:
        return [None] * len(inputs)
    wanted = [each for each in inputs if each.requires_grad]
    outputs, upstream = [outputs[k] for k in used], [upstream[k] for k in used]
    found = iter(torch.autograd.grad(outputs, wanted, upstream, create_graph=keeps_graph, allow_unused=True))
    return [next(found) if each.requires_grad else None for each in inputs]
