"""`diff(u, x)` where `x` is an input: pointwise derivatives by autograd."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import torch
from torch import Tensor

from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.runtime.graphs import Graph, Probes
from pgnn_dsl.runtime.layout import Layout
from pgnn_dsl.runtime.lowering import Source
from pgnn_dsl.runtime.scaling import Scaling, like
from pgnn_dsl.semantics.program import Program


@dataclass(frozen=True)
class _Pairing:
    """How the dimensions of a value, flat in its batch, meet those of a variable."""

    shape: tuple[int, ...]  # The variable's.
    common: dict[int, int]  # A dimension of the variable, and that of the value which runs with it.
    fanned: list[int]  # Dimensions of the value along which it has several elements for one of the variable.

    @property
    def added(self) -> list[int]:
        return [dim for dim in range(len(self.shape)) if dim not in self.common]

    def aligned(self, values: Tensor, ndim: int) -> Tensor:
        """Something shaped like the variable, along the value's dimensions and then the added ones."""
        order = sorted(self.common, key=self.common.__getitem__)
        shape = [1] * ndim
        for own, theirs in self.common.items():
            shape[theirs] = self.shape[own]
        values = values.reshape(self.shape).permute(*order, *self.added)
        return values.reshape(*shape, *(self.shape[dim] for dim in self.added if dim))


class Derivatives:
    def __init__(
        self,
        program: Program,
        layout: Layout,
        raw: Mapping[str, Tensor],
        scalings: Mapping[str, Scaling],
        probes: Probes,
    ) -> None:
        self._inputs, self._layout, self._raw = program.inputs, layout, raw
        self._scalings, self._probes = scalings, probes
        self._graphs: dict[str, Graph] = {}

    def of(self, wanted: list[Source]) -> dict[Source, Tensor]:
        """Each is computed once, and one backward pass serves all variables of a value."""
        variables: dict[Source, list[str]] = defaultdict(list)
        for name, by in wanted:
            for order, variable in enumerate(by):
                if variable not in variables[name, by[:order]]:
                    variables[name, by[:order]].append(variable)
        is_training = torch.is_grad_enabled()
        found: dict[Source, Tensor] = {}
        with torch.inference_mode(False), torch.enable_grad():
            self._graphs = {name: Graph(self._raw[name]) for name, by in variables if not by}
            self._require_connection({(name, variable) for name, by in wanted for variable in by})
            for name, by in sorted(variables, key=lambda each: len(each[1])):
                value = found[name, by] if by else self._physical(name)
                keeps_graph = is_training or any(
                    (name, (*by, each)) in variables for each in variables[name, by]
                )
                for variable, slope in self._slopes(name, value, variables[name, by], keeps_graph).items():
                    found[name, (*by, variable)] = slope
        return found

    def _physical(self, name: str) -> Tensor:
        values = self._raw[name]
        values = values.to(torch.promote_types(values.dtype, torch.float32))
        values = self._scalings[name].restore(values) if name in self._scalings else values
        return values.reshape(self._layout.flat_shape(name, self._inputs[name].axes))

    def _require_connection(self, pairs: set[tuple[str, str]]) -> None:
        # A model's outputs first: if they are cut off from a variable, that is why the others fail too.
        for name, variable in sorted(pairs, key=lambda pair: (not self._raw[pair[0]].requires_grad, pair)):
            if self._graphs[name].reaches(self._raw[variable]):
                self._require_pointwise(name, variable)
                continue
            if len(self._physical(name)) < math.prod(self._layout.batch_of([variable])):
                continue  # All points share it, so it is a constant.
            connected = [graph for graph in self._graphs.values() if graph.reaches(self._raw[variable])]
            if connected and (
                any(graph.reaches(self._raw[name]) for graph in connected) or self._is_level(name, variable)
            ):
                continue
            if not self._raw[variable].requires_grad:
                advice = f"call `{variable}.requires_grad_()` before the model runs"
            elif not self._raw[name].requires_grad:
                advice = "it has no autograd history: it is data, or was detached, or computed under no_grad"
            else:
                advice = (
                    f"as `{variable}` pass the tensor that the model was given, not a later slice or copy"
                )
            raise InputError(
                f"`diff` needs the derivative of `{name}` by `{variable}`, "
                f"but `{name}` was not computed from it; {advice}"
            )

    def _is_level(self, name: str, variable: str) -> bool:
        """Whether it is the same at all the variable's points."""
        values = self._physical(name)
        dims = [dim for dim in self._pairing(name, values, variable).common.values() if values.shape[dim] > 1]
        return all(bool((values == values.narrow(dim, 0, 1)).all()) for dim in dims)

    def _pairing(self, name: str, value: Tensor, variable: str) -> _Pairing:
        own, axes = self._inputs[name].axes, self._inputs[variable].axes
        shape = self._layout.flat_shape(variable, axes)
        common = {dim: 1 + own.index(axis) for dim, axis in enumerate(axes, 1) if axis in own}
        if shape[0] == len(value):
            common[0] = 0
        fanned = [dim for dim in range(value.ndim) if dim not in common.values() and value.shape[dim] > 1]
        return _Pairing(shape, common, fanned)

    def _slopes(self, name: str, value: Tensor, variables: list[str], keeps_graph: bool) -> dict[str, Tensor]:
        pairings = {variable: self._pairing(name, value, variable) for variable in variables}
        connected = [
            each for each in variables if value.requires_grad and self._graphs[name].reaches(self._raw[each])
        ]
        together = [each for each in connected if not pairings[each].fanned]
        pulled = dict(
            zip(
                together, _pull(value, [self._raw[each] for each in together], None, keeps_graph), strict=True
            )
        )
        slopes = {}
        for variable, pairing in pairings.items():
            points = self._raw[variable]
            if variable in pulled:
                slope = pairing.aligned(pulled[variable], value.ndim)
            elif variable in connected:
                slope = _jacobian(value, points, pairing, keeps_graph)
            else:
                slope = value.new_zeros(*value.shape, *(pairing.shape[dim] for dim in pairing.added if dim))
            if variable in self._scalings:
                std = like(self._scalings[variable].std, slope)
                slope = slope / (
                    pairing.aligned(std.expand(points.shape), value.ndim) if isinstance(std, Tensor) else std
                )
            slopes[variable] = slope
        return slopes

    def _require_pointwise(self, name: str, variable: str) -> None:
        points = self._raw[variable]
        if not self._probes.is_due(name, variable, self._graphs[name], points):
            return
        value = self._physical(name)
        pairing = self._pairing(name, value, variable)
        if (pairing.shape[0] > 1 and 0 not in pairing.common) or _interact(value, points, pairing):
            self._probes.forget()
            shared = [axis for axis in self._inputs[name].axes if axis in self._inputs[variable].axes]
            if_components = (
                f". If `{shared[-1]}` counts components, give `{name}` an axis of its own for them"
                if shared
                else ""
            )
            raise InputError(
                f"`{name}` at one point depends on `{variable}` at other points, as under batch "
                f"normalisation, attention or recurrence, so `diff({name}, {variable})` has no pointwise "
                "value; use a model that treats each point alone, or take differences on an axis with `at` "
                f"or `step`{if_components}"
            )


def _pull(
    value: Tensor, variables: list[Tensor], seed: Tensor | None, keeps_graph: bool
) -> tuple[Tensor, ...]:
    """Gradients of `(seed * value).sum()`; zeros where it does not depend on one, as for a line's slope."""
    if not variables or not value.requires_grad:
        return tuple(map(torch.zeros_like, variables))
    seed = torch.ones_like(value) if seed is None else seed
    return torch.autograd.grad(
        value, variables, seed, retain_graph=True, create_graph=keeps_graph, materialize_grads=True
    )


def _jacobian(value: Tensor, points: Tensor, pairing: _Pairing, keeps_graph: bool) -> Tensor:
    """Where one element of the variable affects several of the value: a pass for each added element."""
    # A gradient is linear in its seed, so differentiating it by the seed pushes a tangent forward.
    seed = torch.ones_like(value, requires_grad=True)
    pulled = _pull(value, [points], seed, True)[0].reshape(pairing.shape)
    added = [dim for dim in pairing.added if dim]
    columns: list[Tensor] = []
    for place in product(*(range(pairing.shape[dim]) for dim in added)):
        at = dict(zip(added, place, strict=True))
        columns += _pull(
            pulled[tuple(at.get(dim, slice(None)) for dim in range(pulled.ndim))], [seed], None, keeps_graph
        )
    return torch.stack(columns, -1).view(*value.shape, *(pairing.shape[dim] for dim in added))


def _interact(value: Tensor, points: Tensor, pairing: _Pairing) -> bool:
    """Whether a gradient from half of the points reaches the other half."""
    generator = torch.Generator().manual_seed(0)
    shape = [length if dim in pairing.common.values() else 1 for dim, length in enumerate(value.shape)]
    count = torch.Size(shape).numel()
    half = (torch.randperm(count, generator=generator) < count // 2).view(shape).to(value.device)
    weights = 0.5 + torch.rand(value.shape, generator=generator).to(value)  # Ones would hide in a softmax.
    for chosen in (half, ~half) if count > 1 else ():
        gradient = (
            pairing.aligned(_pull(value, [points], weights * chosen, False)[0], value.ndim)
            .abs()
            .nan_to_num(0, 0, 0)
        )
        leak = gradient.where(~chosen.view(*shape, *[1] * (gradient.ndim - value.ndim)), 0)
        if leak.max() > min(100 * torch.finfo(gradient.dtype).eps, 1e-4) * gradient.max():
            return True
    return False
