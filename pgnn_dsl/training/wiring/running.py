"""Runs a model, and hands what goes in and what comes out to the laws by name."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.runtime.constraints import Constraints
from pgnn_dsl.runtime.inputs.masks import Masked
from pgnn_dsl.runtime.inputs.names import declared_input
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.training.wiring.naming import checked_names, has_columns, listed, named_parts
from pgnn_dsl.training.wiring.shapes import check_columns, extra_dimensions, shape_of, squeezed
from pgnn_dsl.training.wiring.variables import named_arguments, recordable, with_tracked_keywords

_MOST_SHAPES = 256


class Run(NamedTuple):
    result: Any  # As the model returned it.
    outputs: list[str]  # The names of its parts.
    given: dict[str, Any]  # All the laws' inputs.

    def with_values(self, values: dict[str, Tensor]) -> dict[str, Any]:
        """The laws' inputs with these in place of some, whose gaps they keep."""
        given = self.given | values
        for name in values:
            if isinstance(old := self.given[name], Masked):
                given[name] = old._replace(values=values[name])
        return given


class Wiring:
    """Holds only names, so that it can be pickled."""

    def __init__(self, program: Program, outputs: object, inputs: object) -> None:
        self.outputs = checked_names("outputs", outputs, program)
        self.inputs = checked_names("inputs", inputs, program)
        for name in set(listed(self.outputs)).intersection(listed(self.inputs)):
            raise InputError(f"`{name}` is named in both `outputs` and `inputs`")
        self.variables = frozenset(
            name for each in program.constraints for access in each.accesses for name in access.by
        )
        self._dropped: dict[tuple, tuple[str, ...]] = {}

    def run(self, model: Callable[..., Any], laws: Any, args: tuple[Any, ...], named: dict[str, Any]) -> Run:
        program = laws.program
        if not named.keys() <= program.inputs.keys():
            named = {declared_input(program, key).name: value for key, value in named.items()}
        if not self.variables:
            return self._run(model, laws, args, named)
        with torch.inference_mode(False), torch.enable_grad():
            args, named = with_tracked_keywords(args, named, self.variables)
            return self._run(model, laws, recordable(args), named)

    def _run(self, model: Callable[..., Any], laws: Any, args: tuple[Any, ...], named: dict[str, Any]) -> Run:
        args, columns = named_arguments(args, self.inputs, self.variables)
        result = model(*args)
        outputs = named_parts(result, self.outputs, laws.program)
        given = outputs | columns | named
        if len(given) < len(outputs) + len(columns) + len(named):
            name = next(name for name in given if (name in outputs) + (name in columns) + (name in named) > 1)
            sources = {"the model's output": outputs, "`inputs`": columns, "a keyword": named}
            both = " and ".join(source for source, names in sources.items() if name in names)
            raise InputError(f"`{name}` is given twice, by {both}")
        whole = [] if has_columns(result, self.outputs) else list(outputs)
        if isinstance(self.inputs, str):
            whole.append(self.inputs)
        for name in self._extra_dimensions(laws, given, list(outputs), whole):
            given[name] = squeezed(given[name])
        return Run(result, list(outputs), given)

    def _extra_dimensions(
        self, laws: Any, given: dict[str, Any], outputs: list[str], whole: list[str]
    ) -> tuple[str, ...]:
        # A variable of `diff` must stay the very tensor that the model was given.
        whole = [name for name in whole if name not in self.variables]
        if not isinstance(laws, Constraints):  # A table's inputs have one value a row, whatever their axes.
            return tuple([name for name in whole if shape_of(given[name])[1:][-1:] == (1,)])
        shapes = {name: shape_of(value) for name, value in given.items()}
        key = (*shapes.items(), *whole)
        if key not in self._dropped:
            dropped = extra_dimensions(laws.program, shapes, outputs, whole)
            check_columns(laws.program, shapes, dropped, outputs, listed(self.inputs))
            if len(self._dropped) >= _MOST_SHAPES:
                self._dropped.clear()
            self._dropped[key] = dropped
        return self._dropped[key]
