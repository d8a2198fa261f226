"""The laws of an audit. Checking them needs no torch, which is loaded only when they are evaluated."""

import gc
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pgnn_dsl.data.matching import read_inputs
from pgnn_dsl.diagnostics.diagnostic import did_you_mean
from pgnn_dsl.diagnostics.errors import InputError, as_check_error
from pgnn_dsl.runtime.choosing import with_only
from pgnn_dsl.semantics.checker import check
from pgnn_dsl.semantics.program import Constraint, Param, Program
from pgnn_dsl.syntax.bundle import Bundle
from pgnn_dsl.syntax.files import find_source
from pgnn_dsl.syntax.limits import without_collection
from pgnn_dsl.syntax.literals import canonical_name

if TYPE_CHECKING:
    from pgnn_dsl.runtime.constraints import Constraints


class Laws:
    def __init__(
        self, path: str, constants: Mapping[str, Any], params: Mapping[str, float], only: Sequence[str]
    ) -> None:
        with as_check_error():
            self._bundle = Bundle(find_source(path))
        self._constants = {canonical_name(name): value for name, value in constants.items()}
        program = check(self._bundle, self._constants)
        program = with_only(program, only) if only else program
        self.program = replace(program, constraints=_auditable(program), params=_set_params(program, params))

    @cached_property
    def module(self) -> "Constraints":
        with without_collection():
            from pgnn_dsl.runtime.constraints import Constraints
            from pgnn_dsl.runtime.params import Params

            gc.freeze()  # A million objects stay, which the collector would go through again and again.
        module = Constraints(self._bundle, self._constants, {}, {}, "torch")
        module.evaluator = module.evaluator.for_program(self.program)
        module.params = Params(self.program.params)
        return module

    def adjusted(self, named: Sequence[str]) -> list[str]:
        """The inputs that a repair may change. Unless they are named, there must be one clear choice."""
        real = [each.name for each in read_inputs(self.program) if each.kind == "real"]
        free = [name for name in real if all(axis.coordinate != name for axis in self.program.axes.values())]
        names = list(map(canonical_name, named))
        if not set(names) <= set(real) or (not names and len(free) != 1):
            raise InputError(f"say with --adjust which of these a repair may change: {', '.join(free)}")
        return names or free


def _set_params(program: Program, values: Mapping[str, float]) -> dict[str, Param]:
    params = dict(program.params)
    for key, value in values.items():
        name = canonical_name(key)
        if name not in params:
            hint = did_you_mean(name, params, f"its params are: {', '.join(params) or 'none'}")
            raise InputError(f"--param: the file has no `param {name}`; {hint}")
        low, high = params[name].low, params[name].high
        if (
            not math.isfinite(value)
            or (low is not None and value < low)
            or (high is not None and value > high)
        ):
            raise InputError(
                f"--param: `{name}` must be finite and within its `min` and `max`, not {value:g}"
            )
        params[name] = replace(params[name], initial=value)
    return params


def _auditable(program: Program) -> tuple[Constraint, ...]:
    """One that reads no input, such as a bound on a param, says nothing about data."""
    if program.externs:
        raise InputError(
            f"`{program.externs[0]}` is an `extern`, which only Python can supply; use `for_rows`"
        )
    chosen = [each for each in program.constraints if program.inputs.keys() & set(each.reads)]
    if not chosen:
        raise InputError("no constraint reads any data, so nothing could be checked")
    for constraint in chosen:
        if access := next((each for each in constraint.accesses if each.by), None):
            raise InputError(
                f"`{constraint.name}` differentiates `{access.name}` by the input `{access.by[0]}`, "
                f"which takes a model, not a file; make `{access.by[0]}` an axis with `at` or `step`, "
                "or pick other constraints with --only"
            )
    return tuple(chosen)
