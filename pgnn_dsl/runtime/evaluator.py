"""Binds a caller's inputs to a program."""

import uuid
import weakref
from collections.abc import Callable, Mapping
from typing import Any, get_args

import torch
from torch import Tensor

from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.plan.forms import mask_of
from pgnn_dsl.plan.plan import Plan, make_plan
from pgnn_dsl.runtime.call import Call, Setting
from pgnn_dsl.runtime.derivatives.graphs import Probes
from pgnn_dsl.runtime.fused.shortcut import Shortcut
from pgnn_dsl.runtime.inputs.kinds import as_kind
from pgnn_dsl.runtime.inputs.layout import Signature, lay_out
from pgnn_dsl.runtime.inputs.scaling import Scaling
from pgnn_dsl.runtime.inputs.tensors import as_tensors
from pgnn_dsl.runtime.schedule import CPU, Backend, Schedule
from pgnn_dsl.semantics.program import Constraint, Program

_MOST_SCHEDULES = 256
BY_KEY: "weakref.WeakValueDictionary[str, Evaluator]" = weakref.WeakValueDictionary()


class Evaluator(Setting):
    """Remembers its plans, and a schedule for each set of shapes that it has met."""

    def __init__(
        self,
        program: Program,
        backend: Backend,
        functions: Mapping[str, Callable[..., Tensor]],
        scalings: Mapping[str, Scaling],
    ) -> None:
        if backend not in get_args(Backend):
            raise InputError(f'backend must be "auto", "torch" or "fused", not {backend!r}')
        super().__init__(program, backend, functions, scalings, Probes())
        self._plans: dict[tuple[Constraint, frozenset[str]], Plan] = {}
        self._schedules: dict[tuple[Signature, frozenset[str]], Schedule] = {}
        self._shortcut: Shortcut | None = None
        self.has_derivatives = program.has_derivatives
        self.names = [constraint.name for constraint in program.constraints]
        self.key = uuid.uuid4().hex  # By which a compiled graph finds it.
        BY_KEY[self.key] = self

    def for_program(self, program: Program) -> "Evaluator":
        """With the same options, for some of the constraints or a rewriting of them."""
        return Evaluator(program, self.backend, self.functions, self.scalings)

    def bind(self, given: Mapping[str, Any], params: Any, is_exact: bool = False) -> Call:
        """`params` gives a tensor for each name. `is_exact` computes in float64, whatever the inputs are."""
        return self._bind(*as_tensors(self.program, given), params, is_exact)

    def total(self, given: Mapping[str, Any], params: Any) -> Tensor:
        shortcut = self._shortcut
        if shortcut and shortcut.fits(given):
            return shortcut.total(given)
        raw, numbers = as_tensors(self.program, given)
        if shortcut and not numbers and shortcut.fits(raw):  # With their masks beside them.
            return shortcut.total(raw)
        call = self._bind(raw, numbers, params, False)
        total = call.total()
        if not (numbers or self.has_derivatives or call.schedule.params):
            self._shortcut = Shortcut.of(call) or shortcut
        return total

    def _bind(self, raw: dict[str, Tensor], numbers: frozenset[str], params: Any, is_exact: bool) -> Call:
        schedule = self.schedule(
            tuple([(name, each.shape, each.dtype) for name, each in raw.items()]), numbers
        )
        dtype = torch.float64 if is_exact else schedule.dtype
        tensors = {name: raw[name] for name in schedule.reads}
        devices = [each.device for each in tensors.values() if not each.is_cpu]
        device = devices[0] if devices else CPU
        if devices:
            tensors = {name: each.to(device) for name, each in tensors.items()}
        for source in schedule.inputs if is_exact or self.scalings else schedule.unready:
            name = source.name
            if source.kind != "real":
                tensors[name] = as_kind(
                    source, tensors[name], tensors.get(mask_of(name)), schedule.layout.sizes
                )
            elif name in self.scalings:
                tensors[name] = self.scalings[name].restore(tensors[name].to(dtype))
            else:
                tensors[name] = tensors[name].to(dtype)
        for name in schedule.params:
            tensors[name] = params[name].to(device, dtype)
        return Call(self, schedule, raw, tensors, dtype, device)

    def schedule(self, signature: Signature, numbers: frozenset[str]) -> Schedule:
        schedule = self._schedules.get((signature, numbers))
        if schedule is None:
            self._require_inputs({name for name, _, _ in signature})
            layout = lay_out(self.program, signature, numbers)
            for name, shape, _ in signature:
                if name in self.scalings:
                    self.scalings[name].check_shape(name, shape)
            plans = [self._plan(constraint, layout.masked) for constraint in self.program.constraints]
            if len(self._schedules) >= _MOST_SCHEDULES:
                self._schedules.clear()
            schedule = self._schedules[signature, numbers] = Schedule(self.program, layout, plans)
        return schedule

    def _require_inputs(self, given: set[str]) -> None:
        inputs = self.program.inputs
        for constraint in self.program.constraints:
            if missing := [inputs[name] for name in constraint.reads if name in inputs and name not in given]:
                names = " and ".join(f"`{each.name}[{', '.join(each.axes)}]`" for each in missing)
                came = ", ".join(name for name in inputs if name in given) or "none"
                raise InputError(
                    f"`{constraint.name}` needs {names.replace('[]', '')}; the inputs given are: {came}"
                )

    def _plan(self, constraint: Constraint, masked: frozenset[str]) -> Plan:
        key = constraint, masked.intersection(constraint.reads)
        if key not in self._plans:
            self._plans[key] = make_plan(self.program, *key)
        return self._plans[key]
