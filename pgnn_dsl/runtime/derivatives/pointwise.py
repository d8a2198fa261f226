"""`diff(u, x)` where `x` is an input: pointwise derivatives by autograd."""

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

import torch
from torch import Tensor

from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.plan.forms import Source
from pgnn_dsl.runtime.derivatives.graphs import Graph, Probes, graphs_of
from pgnn_dsl.runtime.derivatives.pairing import Pairing, interact, jacobian, pairing_of, pull, shaped
from pgnn_dsl.runtime.inputs.layout import Layout
from pgnn_dsl.runtime.inputs.scaling import Scaling, like
from pgnn_dsl.semantics.program import Program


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
        variables, pairs = _agenda(tuple(wanted))
        is_training = torch.is_grad_enabled()
        with torch.inference_mode(False), torch.enable_grad():
            self._graphs = graphs_of((name, self._raw[name]) for name, by in variables if not by)
            self._require_connection(pairs)
            found = self._pushed_together(variables) if is_training else {}
            for (name, by), following in variables.items():
                if (name, (*by, following[0])) not in found:
                    value = found[name, by] if by else self._physical(name)
                    keeps_graph = is_training or any((name, (*by, each)) in variables for each in following)
                    for variable, slope in self._slopes(name, value, following, keeps_graph).items():
                        found[name, (*by, variable)] = slope
        return found

    def _pushed_together(self, variables: Mapping[Source, list[str]]) -> dict[Source, Tensor]:
        """Several values of one variable, as in a system of ODEs, take two passes and not one each."""
        by_variable = defaultdict(list)
        for (name, by), (variable, *others) in variables.items():
            graph = self._graphs[name]
            # A custom backward pass need not be differentiable, and would give zeros.
            if not by and not others and graph.reaches(self._raw[variable]) and not graph.has_custom_function:
                by_variable[variable].append(name)
        found: dict[Source, Tensor] = {}
        for variable, names in by_variable.items():
            if len(names) > 1 and not self._inputs[variable].axes and variable not in self._scalings:
                values, points = list(map(self._physical, names)), self._raw[variable]
                seeds = [torch.ones_like(each, requires_grad=True) for each in values]
                (pulled,) = torch.autograd.grad(values, points, seeds, create_graph=True)
                found.update(
                    zip(((name, (variable,)) for name in names), pull(pulled, seeds, None, True), strict=True)
                )
        return found

    def _physical(self, name: str) -> Tensor:
        values = self._raw[name]
        if values.dtype not in (torch.float32, torch.float64):
            values = values.float()
        values = self._scalings[name].restore(values) if name in self._scalings else values
        return shaped(values, self._layout.flat_shape(name, self._inputs[name].axes))

    def _require_connection(self, pairs: list[tuple[str, str]]) -> None:
        # A model's outputs first: if they are cut off from a variable, that is why the others fail too.
        for name, variable in sorted(pairs, key=lambda pair: not self._raw[pair[0]].requires_grad):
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

    def _pairing(self, name: str, value: Tensor, variable: str) -> Pairing:
        own, axes = self._inputs[name].axes, self._inputs[variable].axes
        return pairing_of(own, value.shape, axes, self._layout.flat_shape(variable, axes))

    def _slopes(self, name: str, value: Tensor, variables: list[str], keeps_graph: bool) -> dict[str, Tensor]:
        pairings = {variable: self._pairing(name, value, variable) for variable in variables}
        connected = [
            each for each in variables if value.requires_grad and self._graphs[name].reaches(self._raw[each])
        ]
        together = [each for each in connected if not pairings[each].fanned]
        pulled = dict(
            zip(together, pull(value, [self._raw[each] for each in together], None, keeps_graph), strict=True)
        )
        slopes = {}
        for variable, pairing in pairings.items():
            points = self._raw[variable]
            if variable in pulled:
                slope = pairing.aligned(pulled[variable], value.ndim)
            elif variable in connected:
                slope = jacobian(value, points, pairing, keeps_graph)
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
        if (pairing.shape[0] > 1 and 0 not in pairing.common) or interact(value, points, pairing):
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


@lru_cache(maxsize=256)
def _agenda(wanted: tuple[Source, ...]) -> tuple[dict[Source, list[str]], list[tuple[str, str]]]:
    """What to differentiate, lower orders first, by which variables; and each input with each variable."""
    variables: dict[Source, list[str]] = {}
    for order in range(max(len(by) for _, by in wanted)):
        for name, by in wanted:
            if order < len(by) and by[order] not in variables.setdefault((name, by[:order]), []):
                variables[name, by[:order]].append(by[order])
    return variables, sorted({(name, variable) for name, by in wanted for variable in by})
