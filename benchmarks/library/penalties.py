"""Times one penalty, forward and backward, in each way of computing it."""

from itertools import cycle

import torch

import pgnn_dsl
from benchmarks.timing import side_by_side

_MASKS = 3  # They take turns, as in mini-batches, so that no count can be remembered.
_GAPS_PER_ROW = 0.1


def time_penalty(case, size, dtype, is_masked, compiles, seconds):
    """Seconds a call for "ours", "by hand", "compiled" and "floor"."""
    torch.manual_seed(0)
    laws = pgnn_dsl.load(case.name).to(dtype)
    inputs = {
        name: each.to(dtype) if each.is_floating_point() else each
        for name, each in case.inputs(*case.shapes[size]).items()
    }
    given = {name: each for name, each in inputs.items() if name not in laws.params}
    inputs |= dict(laws.params.items())
    leaves = [inputs[name].requires_grad_() for name in case.trained]
    gapped = case.trained[0]
    shape = inputs[gapped].shape
    masks = [torch.rand(shape) > _GAPS_PER_ROW / shape[-1] if is_masked else None for _ in range(_MASKS)]

    def ours(valid):
        return (
            laws(**given)
            if valid is None
            else laws(**given | {gapped: pgnn_dsl.masked(given[gapped], valid)})
        )

    def by_hand(valid):
        # Real gaps hold NaN, which must be replaced before any arithmetic.
        filled = {} if valid is None else {gapped: inputs[gapped].where(valid, 1)}
        return case.by_hand(**inputs | filled, valid=valid)

    losses = {"ours": ours, "by hand": by_hand}
    if compiles:
        torch.compiler.reset()
        losses["compiled"] = torch.compile(by_hand, dynamic=False)
    _require_agreement(case.name, losses, masks[0], leaves)

    def step(loss):
        turns = cycle(masks)

        def run():
            for leaf in leaves:
                leaf.grad = None
            loss(next(turns)).backward()

        return run

    def floor():
        for each in inputs.values():
            each.detach().clone() if each.requires_grad else each.view(
                torch.uint8
            ).max() if each.dtype == torch.bool else each.sum()

    return side_by_side({name: step(loss) for name, loss in losses.items()} | {"floor": floor}, seconds)


def _require_agreement(name, losses, valid, leaves):
    results = {}
    for way, loss in losses.items():
        value = loss(valid)
        results[way] = [value.detach(), *torch.autograd.grad(value, leaves)]
    for way, found in results.items():
        for got, wanted in zip(found, results["by hand"], strict=True):
            # Rounding moves a few float32 residuals across a kink, so this is a mean.
            error = (got - wanted).abs().mean() / wanted.abs().mean()
            if not error < (1e-2 if got.dtype == torch.float32 else 1e-8):
                raise SystemExit(f"{name}: `{way}` differs from the hand-written loss by {error:.1e}")
