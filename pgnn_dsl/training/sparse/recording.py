"""Runs a model on stand-ins for its points, which record what is done to them and compute nothing.

At the first operation that no rule vouches for, the stand-ins get their real values, with autograd's graph,
and the model goes on as if they had always had them. So its code runs once, and nothing is assumed of it.
"""

from __future__ import annotations

import weakref
from functools import partial
from typing import Any

import torch
from torch import Tensor

from pgnn_dsl.runtime.modes import is_autocasting
from pgnn_dsl.training.sparse.rules import FRESH, RULES, Rows, Use
from pgnn_dsl.training.sparse.tape import Leaf, Step, flattened, replaced

_PROPERTIES: tuple[Any, ...] = (Tensor.shape, Tensor.ndim, Tensor.dtype, Tensor.device, Tensor.is_cuda)
_DESCRIPTIONS = {Tensor.size, Tensor.dim, Tensor.numel, Tensor.__len__, Tensor.is_floating_point}
_DESCRIPTIONS |= {each.__get__ for each in _PROPERTIES}


class Unrecordable(BaseException):
    """A stand-in went out of sight, as into a custom autograd Function. No model may catch this."""


class StandIn(Tensor):
    recording: Recording
    step: Step
    lead: tuple[int, ...]

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        if function in _DESCRIPTIONS:
            with torch._C.DisableTorchFunctionSubclass():
                return function(*args, **(kwargs or {}))
        use = Use(function, args, kwargs or {})
        first = next((each for each in flattened(use[1:3]) if isinstance(each, StandIn)), None)
        if first is None:
            raise Unrecordable
        return first.recording.call(use)

    @classmethod
    def __torch_dispatch__(cls, *args: Any, **kwargs: Any) -> Any:
        raise Unrecordable


class Recording:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.is_open = True  # While the model runs.
        self.real: dict[Step, Tensor] | None = None  # Once recording has been given up.
        self.stand_ins: list[weakref.ref[StandIn]] = []
        # Each step's result for no points, which tells its tail and dtype.
        self.no_rows: dict[Step, Tensor] = {}
        self._originals: dict[Step, Step] = {}  # As the model made each call.
        self._leaves: dict[int, Leaf] = {}
        self._read: set[Step] = set()

    def points(self, values: Tensor, lead: tuple[int, ...]) -> StandIn:
        rows = values.reshape(torch.Size(lead).numel(), *values.shape[len(lead) :])
        step = Step(None, (Leaf(rows, True, rows._version),))
        return self._stand_in(step, Step(None, (self._leaf(values),)), rows.detach()[:0], lead)

    def call(self, use: Use) -> Any:
        if self.is_open and not torch.is_grad_enabled():
            raise Unrecordable
        recorded = self._recorded(use) if self.real is None and not is_autocasting() else None
        if recorded is not None:
            return recorded
        self.give_up()
        args, kwargs = replaced(use[1:3], real_value)
        return use.function(*args, **kwargs)

    def give_up(self) -> None:
        if self.real is not None:
            return
        self.require_unchanged()
        real = self.real = {}
        with torch.enable_grad(), torch.autocast("cpu", enabled=False):
            for step, original in self._originals.items():
                real[step] = original.run(partial(_tensor_of, real))

    def require_unchanged(self) -> None:
        if any(leaf.tensor._version != leaf.version for leaf in self._leaves.values()):
            raise Unrecordable

    def _recorded(self, use: Use) -> StandIn | None:
        operands = flattened(use[1:3])
        stand_ins = [each for each in operands if isinstance(each, StandIn)]
        first = stand_ins[0]
        others = [each for each in operands if isinstance(each, Tensor) and not isinstance(each, StandIn)]
        is_in_place = use.kwargs.get("inplace")
        if (
            use.function not in RULES
            or "out" in use.kwargs
            or any(each.recording is not self or each.lead != first.lead for each in stand_ins)
            or not all(map(is_ordinary, others))
            or (is_in_place and (first.step in self._read or first.step.function not in FRESH))
        ):
            return None
        use = use._replace(kwargs=use.kwargs | {"inplace": False}) if is_in_place else use
        args, kwargs = replaced(use[1:3], self._rows)
        flat = RULES[use.function](Use(use.function, args, kwargs), self._rows(first))
        if flat is None:
            return None
        step = Step(flat.function, *replaced(flat[1:3], self._reference))
        with torch.no_grad():
            no_rows = step.run(partial(_tensor_of, self.no_rows))
        if not isinstance(no_rows, Tensor) or not no_rows.is_floating_point():
            return None
        self._read.update(each.step for each in stand_ins)
        original = Step(use.function, *replaced((args, kwargs), self._reference))
        result = self._stand_in(step, original, no_rows, flat.lead or first.lead)
        if is_in_place:
            first.step = step
        return first if is_in_place else result

    def _stand_in(self, step: Step, original: Step, no_rows: Tensor, lead: tuple[int, ...]) -> StandIn:
        self.steps.append(step)
        self.no_rows[step], self._originals[step] = no_rows, original
        shape = (*lead, *no_rows.shape[1:])
        stand_in: Any = Tensor._make_wrapper_subclass(
            StandIn, shape, dtype=no_rows.dtype, requires_grad=no_rows.is_floating_point()
        )
        stand_in.recording, stand_in.step, stand_in.lead = self, step, lead
        self.stand_ins.append(weakref.ref(stand_in))
        return stand_in

    def _rows(self, each: Any) -> Any:
        return (
            Rows(each.lead, tuple(self.no_rows[each.step].shape[1:]), each.step)
            if isinstance(each, StandIn)
            else each
        )

    def _reference(self, each: Any) -> Any:
        return (
            each.origin if isinstance(each, Rows) else self._leaf(each) if isinstance(each, Tensor) else each
        )

    def _leaf(self, tensor: Tensor) -> Leaf:
        return self._leaves.setdefault(id(tensor), Leaf(tensor, False, tensor._version))


def _tensor_of(results: dict[Step, Tensor], each: Any) -> Any:
    return results[each] if isinstance(each, Step) else each.tensor if isinstance(each, Leaf) else each


def real_value(each: Any) -> Any:
    if not isinstance(each, StandIn):
        return each
    each.recording.give_up()
    assert each.recording.real is not None
    return each.recording.real[each.step]


def is_ordinary(tensor: Tensor) -> bool:
    return (
        type(tensor) in (Tensor, torch.nn.Parameter)
        and tensor.is_cpu
        and tensor.layout == torch.strided
        and not tensor.is_inference()
    )
