"""Times one penalty, forward and backward, in each way of computing it."""

from itertools import cycle, pairwise

import torch

import pgnn_dsl
from benchmarks.library import peers
from benchmarks.library.fields import POINTS
from benchmarks.timing import side_by_side

_MASKS = 3  # They take turns, as in mini-batches, so that no count can be remembered.
_GAPS_PER_ROW = 0.1


def time_penalty(case, size, dtype, is_masked, compiles, seconds):
    """Seconds a call, for each way and for the floor."""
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
    if not is_masked and (peer := peers.neuromancer_loss(case.name)):
        losses["peer"] = lambda _: peer(dict(inputs))  # It keeps its results in the dict.

    def floor():
        for each in inputs.values():
            if each.requires_grad:
                each.detach().clone()
            else:
                (each if each.is_floating_point() else each.view(torch.uint8)).amax()

    return side_by_side(_steps(case.name, losses, masks, leaves) | {"floor": floor}, seconds)


def guided_field(field, size, dtype):
    """A network of three layers of 32 units with the laws attached, its points, and the other inputs."""
    torch.manual_seed(0)
    widths = [len(field.inputs), 32, 32, 32, len(field.outputs)]
    layers = [each for pair in pairwise(widths) for each in (torch.nn.Linear(*pair), torch.nn.Tanh())]
    model = torch.nn.Sequential(*layers[:-1])
    laws = pgnn_dsl.load(field.name)
    guided = pgnn_dsl.attach(model, laws, inputs=field.inputs, outputs=field.outputs).to(dtype)
    points = field.start + torch.rand(POINTS[size], len(field.inputs), dtype=dtype)
    points[:8], points[8:16] = field.start, field.start + 1
    data = {name: torch.tensor(value, dtype=dtype) for name, value in field.data.items()}
    return guided, points, data


def time_field(field, size, dtype, seconds):
    """With the network, which torch.compile cannot differentiate twice."""
    guided, points, data = guided_field(field, size, dtype)
    model, params = guided.model, dict(guided.laws.params.items())

    def by_hand(make_slopes):
        def loss(_):
            tracked = points.detach().requires_grad_()
            columns, outputs = tracked.detach().split(1, -1), model(tracked).split(1, -1)
            slopes, numbers = make_slopes(tracked), {each: k for k, each in enumerate(columns)}
            return field.by_hand(lambda u, x: slopes(u, numbers[x]), *columns, *outputs, **data, **params)

        return loss

    losses = {"ours": lambda _: guided.penalty(points, **data), "by hand": by_hand(_autograd_slopes)}
    if slopes := peers.deepxde_slopes():
        losses["peer"] = by_hand(slopes)
    weights = [layer.weight for layer in model[::2]]
    return side_by_side(_steps(field.name, losses, [None], [*weights, *params.values()]), seconds)


def _autograd_slopes(points):
    """One backward pass for each value that is differentiated, as an expert would arrange it."""
    found = {}

    def slopes(values, column):
        if values not in found:
            (gradient,) = torch.autograd.grad(values, points, torch.ones_like(values), create_graph=True)
            found[values] = gradient.split(1, -1)
        return found[values][column]

    return slopes


def _steps(name, losses, masks, leaves):
    _require_agreement(name, losses, masks[0], leaves)

    def step(loss):
        turns = cycle(masks)

        def run():
            for leaf in leaves:
                leaf.grad = None
            loss(next(turns)).backward()

        return run

    return {way: step(loss) for way, loss in losses.items()}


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
