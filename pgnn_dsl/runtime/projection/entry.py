"""`project`: checks its arguments, and runs the search on plain tensors."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.plan.forms import mask_of
from pgnn_dsl.runtime.call import Call
from pgnn_dsl.runtime.evaluator import Evaluator
from pgnn_dsl.runtime.inputs.masks import Masked
from pgnn_dsl.runtime.inputs.names import declared_input
from pgnn_dsl.runtime.projection import autograd
from pgnn_dsl.runtime.projection.elements import Elements
from pgnn_dsl.runtime.projection.externs import learned_by_externs
from pgnn_dsl.runtime.projection.search import Search
from pgnn_dsl.runtime.projection.sensitivity import Piece
from pgnn_dsl.runtime.projection.verdict import Verdict
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.syntax.limits import deep_recursion


def project(
    evaluator: Evaluator, params: Any, given: Mapping[str, Any], adjust: Iterable[str] | str
) -> dict[str, Tensor]:
    """The adjusted inputs at the nearest point that the report accepts, by the names in `adjust`."""
    names = _adjusted(evaluator.program, adjust)
    call = evaluator.bind(given, params, is_exact=True)
    for name in names.values():
        if name not in call.raw:
            raise InputError(f"`{name}` is to be adjusted, but it is not among the inputs")
    raw = dict(call.raw)
    for name in names.values():
        if not raw[name].is_floating_point():
            raw[name] = raw[name].to(call.schedule.dtype)
    read = [name for name in dict.fromkeys(names.values()) if name in call.tensors]
    if not read and call.schedule.tasks:
        verdict = Verdict.on(call)
        verdict.refuse_out_of_reach(verdict.is_violated)
    elif read:
        arrays = call.data().arrays
        tensors: dict[Any, Tensor] = {name: raw[name] for name in (*read, *raw)}
        tensors |= {name: call.tensors[name] for name in call.schedule.params}
        tensors |= {source: arrays[source] for source in call.schedule.derivatives}
        tensors |= enumerate(learned_by_externs(call))
        numbers = (raw.keys() & evaluator.program.inputs.keys()) - {*call.schedule.layout.dtypes, *read}
        operation = _Projection(evaluator, read, tensors, frozenset(numbers))
        raw |= zip(read, autograd.apply(operation, list(tensors.values())), strict=True)
    return {key: raw[name] for key, name in names.items()}


def _adjusted(program: Program, adjust: Iterable[str] | str) -> dict[str, str]:
    """Each name as it was given, and as the program has it."""
    keys = [adjust] if isinstance(adjust, str) else list(adjust) if isinstance(adjust, Iterable) else []
    if not keys:
        example = next((name for name, each in program.inputs.items() if each.kind == "real"), "T")
        raise InputError(f'`adjust` must list the inputs that may change, as in adjust=["{example}"]')
    names = {key: declared_input(program, key).name for key in keys}
    for name in names.values():
        if program.inputs[name].kind != "real":
            raise InputError(f"`{name}` holds conditions or indices, which cannot be adjusted")
    for constraint in program.constraints:
        for access in constraint.accesses:
            if access.by and not {access.name, *access.by}.isdisjoint(names.values()):
                raise InputError(
                    f"`{constraint.name}` differentiates `{access.name}` by the input `{access.by[0]}`, "
                    "and adjusted values have no such derivative; put them on an axis with `at` or `step`, "
                    "or choose the other constraints with `laws.only(...)`"
                )
    return names


class _Projection:
    """Its tensors are the adjusted inputs and then the rest: the other inputs, masks and params by name,
    derivatives by their source, and what externs learn by number."""

    def __init__(
        self, evaluator: Evaluator, names: list[str], tensors: dict[Any, Tensor], numbers: frozenset[str]
    ) -> None:
        self._evaluator, self._names, self._keys, self._numbers = evaluator, names, list(tensors), numbers
        is_transformed = (
            torch._C._are_functorch_transforms_active()
        )  # It hides which tensors need a gradient.
        self.is_tracked = [
            torch.is_grad_enabled() and (each.requires_grad or (is_transformed and each.is_floating_point()))
            for each in tensors.values()
        ]
        # One for each slice of a vmap.
        self._runs: list[tuple[Elements, list[Piece], dict[Any, Tensor]]] = []

    def forward(self, tensors: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        with torch.inference_mode(False), torch.enable_grad(), np.errstate(all="ignore"), deep_recursion():
            plain, tracked = {}, {}
            for key, tensor, is_tracked in zip(self._keys, tensors, self.is_tracked, strict=True):
                plain[key] = tensor if isinstance(key, int) else tensor.detach().clone()
                if is_tracked:
                    tracked[key] = plain[key].requires_grad_(key not in self._names)
            search = Search(partial(self._bind, plain), self._names)
            search.run(needs_pieces=bool(tracked))
        self._runs.append((search.elements, search.pieces, tracked))
        return torch.tensor(len(self._runs) - 1), *search.outputs.values()

    def _bind(self, tensors: dict[Any, Tensor], adjusted: dict[str, Tensor]) -> Call:
        tensors = tensors | adjusted
        given: dict[str, Any] = {
            name: Masked(tensors[name], tensors[mask_of(name)]) if mask_of(name) in tensors else tensors[name]
            for name in self._evaluator.program.inputs
            if name in tensors
        }
        given |= {name: tensors[name].item() for name in self._numbers if mask_of(name) not in tensors}
        call = self._evaluator.bind(given, tensors, is_exact=True)
        call.derived.update({key: each for key, each in tensors.items() if isinstance(key, tuple)})
        return call

    def backward(self, ticket: Tensor, gradients: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        elements, pieces, tracked = self._runs[int(ticket)]
        with torch.enable_grad(), np.errstate(all="ignore"), deep_recursion():
            gradient = elements.joined(list(gradients)) / elements.spread
            terms = [term for piece in pieces for term in piece.pull_back(gradient) if term.requires_grad]
            found = elements.split(gradient * elements.spread)
            others = {key: each for key, each in tracked.items() if key not in found}
            if terms and others:
                pulled = torch.autograd.grad(
                    terms, [*others.values()], retain_graph=True, materialize_grads=True
                )
                found |= zip(others, pulled, strict=True)
        return tuple(found[key] if key in found else torch.zeros_like(each) for key, each in tracked.items())
