"""The torch functions that are certain to treat each point alone.

A rule sees a call whose tensors have `lead`, the dimensions that count points, before a `tail` of others. It
returns the same call for tensors with one row for each point, or None if the call may mix points.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from pgnn_dsl.training.sparse.tape import flattened


class Rows(NamedTuple):
    """Stands for a tensor of points in the arguments that a rule sees."""

    lead: tuple[int, ...]
    tail: tuple[int, ...]
    origin: Any


class Use(NamedTuple):
    function: Callable[..., Any]
    args: tuple
    kwargs: dict[str, Any]
    lead: tuple[int, ...] | None = None  # The result's, if it is another.


Rule = Callable[[Use, Rows], Use | None]


def _elementwise(use: Use, rows: Rows) -> Use | None:
    operands = flattened((use.args, use.kwargs))
    same_rank = all(len(each.tail) == len(rows.tail) for each in operands if isinstance(each, Rows))
    return (
        use
        if same_rank and all(each.ndim <= len(rows.tail) for each in operands if isinstance(each, Tensor))
        else None
    )


def _is_only_first(use: Use) -> bool:
    return not any(isinstance(each, Rows) for each in flattened((use.args[1:], use.kwargs)))


def _linear(use: Use, rows: Rows) -> Use | None:
    weights = [each for each in flattened((use.args, use.kwargs)) if isinstance(each, Tensor)]
    are_shared = bool(weights) and weights[0].ndim <= 2 and all(each.ndim <= 1 for each in weights[1:])
    return use if rows.tail and are_shared and _is_only_first(use) else None


def _normalisation(use: Use, rows: Rows) -> Use | None:
    return use if _is_only_first(use) and len(use.args) > 1 and len(use.args[1]) <= len(rows.tail) else None


def _dropout(use: Use, rows: Rows) -> Use | None:
    return use if use.kwargs.get("training") is False or use.kwargs.get("p") == 0 else None


def _along(added: int) -> Rule:
    """For a function of some tensors and a `dim`, among `added` more dimensions than they have."""

    def rule(use: Use, rows: Rows) -> Use | None:
        kwargs = dict(use.kwargs)
        dim = use.args[1] if len(use.args) == 2 else kwargs.pop("dim", None)
        are_points = all(isinstance(each, Rows) for each in flattened(use.args[:1]))
        if (
            type(dim) is not int
            or len(use.args) not in (1, 2)
            or not are_points
            or not _elementwise(use, rows)
        ):
            return None
        dim = dim if dim < 0 else dim - len(rows.lead) - len(rows.tail) - added
        return (
            Use(use.function, use.args[:1], kwargs | {"dim": dim})
            if -len(rows.tail) - added <= dim < 0
            else None
        )

    return rule


def _subscript(use: Use, rows: Rows) -> Use | None:
    items = list(use.args[1]) if isinstance(use.args[1], tuple) else [use.args[1]]
    bounds = [
        bound for each in items if isinstance(each, slice) for bound in (each.start, each.stop, each.step)
    ]
    if not all(each is None or each is ... or type(each) in (int, slice) for each in items + bounds):
        return None
    if ... in items:
        at, used = items.index(...), sum(each is not None and each is not ... for each in items)
        items[at : at + 1] = [slice(None)] * (len(rows.lead) + len(rows.tail) - used)
    if items[: len(rows.lead)] != [slice(None)] * len(rows.lead):
        return None
    return Use(use.function, (rows, (slice(None), *items[len(rows.lead) :])), {})


def _reshape(use: Use, rows: Rows) -> Use | None:
    if not _is_only_first(use) or any(
        isinstance(each, Tensor | torch.dtype) for each in flattened((use.args, use.kwargs))
    ):
        return None
    shape = use.function(torch.empty(rows.lead + rows.tail, device="meta"), *use.args[1:], **use.kwargs).shape
    ends = [end for end in range(len(shape) + 1) if shape[:end].numel() == torch.Size(rows.lead).numel()]
    return Use(_with_tail, (rows, tuple(shape[ends[0] :])), {}, tuple(shape[: ends[0]])) if ends else None


def _with_tail(values: Tensor, tail: tuple[int, ...]) -> Tensor:
    return values.reshape(len(values), *tail)


_NAMES: dict[Rule, str] = {
    _elementwise: """add sub mul div neg pow __rsub__ __rdiv__ __rtruediv__ __pow__ __rpow__ square sqrt abs
        exp log log1p expm1 sin cos tanh sigmoid clamp maximum minimum relu relu6 leaky_relu elu celu selu
        gelu silu mish softplus softsign hardtanh hardswish log_sigmoid float double contiguous""",
    _linear: "linear matmul",
    _normalisation: "layer_norm rms_norm",
    _along(0): "cat concat softmax log_softmax sum mean cumsum",
    _along(1): "stack",
    _subscript: "__getitem__",
    _reshape: "view reshape flatten squeeze unsqueeze",
}
RULES: dict[Any, Rule] = {F.dropout: _dropout} | {
    function: rule
    for rule, names in _NAMES.items()
    for name in names.split()
    for home in (torch, Tensor, F)
    if callable(function := getattr(home, name, None))
}
# Their results never share memory with their arguments, so they may be overwritten in place.
FRESH = frozenset([F.linear, F.layer_norm, Tensor.add, torch.add])
