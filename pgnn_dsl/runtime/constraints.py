"""`Constraints`: a file's laws as a torch module."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from pgnn_dsl.diagnostics.diagnostic import did_you_mean
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.reports.report import Report
from pgnn_dsl.runtime.call import Call
from pgnn_dsl.runtime.choosing import with_only
from pgnn_dsl.runtime.evaluator import Evaluator
from pgnn_dsl.runtime.inputs.names import merged
from pgnn_dsl.runtime.inputs.scaling import scalings_of
from pgnn_dsl.runtime.params import Params
from pgnn_dsl.runtime.reporting.outcomes import make_report
from pgnn_dsl.runtime.reporting.showing import described
from pgnn_dsl.runtime.schedule import Backend
from pgnn_dsl.semantics.checker import check
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.syntax.bundle import Bundle
from pgnn_dsl.syntax.literals import canonical_name

if TYPE_CHECKING:
    from pandas import DataFrame

    from pgnn_dsl.runtime.rows.module import Rows

Inputs = Mapping[str, Any] | None


class Constraints(torch.nn.Module):
    """Made by `load` and `loads`. Calling it gives the weighted sum of its terms.

    Every method takes the inputs as a mapping, as keywords, or both.
    """

    def __init__(
        self,
        bundle: Bundle,
        constants: Mapping[str, float],
        functions: Mapping[str, Callable[..., Tensor]],
        normalized: Mapping[str, Any],
        backend: Backend,
    ) -> None:
        super().__init__()
        self._bundle, self._is_whole = bundle, True
        self._constants = _by_name("constants", constants)
        program = check(bundle, self._constants)
        functions = _supplied(program, _by_name("functions", functions))
        scalings = scalings_of(program, _by_name("normalized", normalized))
        self.evaluator = Evaluator(program, backend, functions, scalings)
        self.params = Params(program.params)
        for name, function in functions.items():
            if isinstance(function, torch.nn.Module):
                self.add_module(f"extern_{name}", function)

    @property
    def program(self) -> Program:
        return self.evaluator.program

    def forward(self, inputs: Inputs = None, /, **named: Any) -> Tensor:
        if torch.compiler.is_compiling():
            return self._compiled("total", merged(inputs, named))
        # Module finds a submodule slowly, by way of an AttributeError.
        return self.evaluator.total(merged(inputs, named), self._modules["params"])

    def terms(self, inputs: Inputs = None, /, **named: Any) -> dict[str, Tensor]:
        """Each constraint's term, before its weight."""
        if torch.compiler.is_compiling():
            return self._compiled("terms", merged(inputs, named))
        return self.bind(inputs, **named).terms()

    def residuals(self, inputs: Inputs = None, /, **named: Any) -> dict[str, Tensor]:
        """Each constraint's signed residuals, in physical units; NaN where an instance is dropped."""
        if torch.compiler.is_compiling():
            return self._compiled("residuals", merged(inputs, named))
        return self.bind(inputs, **named).residuals()

    def report(self, inputs: Inputs = None, /, **named: Any) -> Report:
        """How often, how badly and where each constraint is violated, computed in float64."""
        given = merged(inputs, named)
        call = self.evaluator.bind(given, self.params, is_exact=True)
        return described(make_report(call), call, given)

    def project(
        self, inputs: Inputs = None, /, adjust: Iterable[str] = (), **named: Any
    ) -> dict[str, Tensor]:
        """The inputs in `adjust` at the nearest point whose report is ok. It is differentiable."""
        from pgnn_dsl.runtime.projection.entry import project  # SciPy's solvers are slow to import.

        run = torch.compiler.disable(project) if torch.compiler.is_compiling() else project
        return run(self.evaluator, self.params, merged(inputs, named), adjust)

    def only(self, *names: str) -> "Constraints":
        """These constraints alone, with the same inputs and options. It shares the params."""
        if not names or not all(isinstance(name, str) for name in names):
            raise InputError('`only` takes one or more names, each by itself, as in only("a", "b")')
        chosen = copy(self)
        chosen._is_whole = False
        chosen.evaluator = self.evaluator.for_program(with_only(self.program, names))
        return chosen

    def for_rows(
        self, frame: "DataFrame", columns: Mapping[str, str] | None = None, *, by: str | Sequence[str] = ()
    ) -> "Rows":
        """These laws on a long table. `columns` names the column of an axis or an input; `by` groups rows."""
        from pgnn_dsl.runtime.rows.module import Rows  # It imports pandas.

        return Rows.of(self, frame, columns or {}, by)

    def bind(self, inputs: Inputs = None, /, **named: Any) -> Call:
        """The inputs, checked and converted once, for code that needs several results from them."""
        return self.evaluator.bind(merged(inputs, named), self.params)

    def _compiled(self, result: str, given: dict[str, Any]) -> Any:
        from pgnn_dsl.runtime.compiled import traced  # It imports the compiler, which takes a second.

        return traced(self.evaluator, result, given, dict(self.params.items()))

    def _repr_markdown_(self) -> str | None:
        """How a notebook shows a whole file."""
        from pgnn_dsl.show.latex import Markdown
        from pgnn_dsl.show.methods import methods

        return methods(self._bundle, Markdown(), self._constants) if self._is_whole else None

    def extra_repr(self) -> str:
        names = [constraint.name for constraint in self.program.constraints]
        return ", ".join(names[:20]) + f" and {len(names) - 20} more" * (len(names) > 20)

    def __getstate__(self) -> dict[str, Any]:
        """The text and the options, which outlive any change to how they are evaluated."""
        state = super().__getstate__()
        evaluator = state.pop("evaluator")
        scalings = {name: (each.mean, each.std) for name, each in evaluator.scalings.items()}
        options = {"backend": evaluator.backend, "functions": evaluator.functions, "normalized": scalings}
        names = [constraint.name for constraint in self.program.constraints]
        return state | {"_bundle": self._bundle.to_dict(), "_options": options, "_names": names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        options, names = state.pop("_options"), state.pop("_names")
        super().__setstate__(state | {"_bundle": Bundle.from_dict(state["_bundle"])})
        program = with_only(check(self._bundle, self._constants), names)
        scalings = scalings_of(program, options["normalized"])
        self.evaluator = Evaluator(program, options["backend"], options["functions"], scalings)


def _by_name(option: str, given: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise InputError(f"`{option}` must be a dict by name, not {type(given).__name__}")
    return {canonical_name(str(name)): value for name, value in given.items()}


def _supplied(program: Program, functions: dict[str, Any]) -> dict[str, Callable[..., Tensor]]:
    for name, function in functions.items():
        if name not in program.externs:
            hint = did_you_mean(name, program.externs, f"declare it with `extern {name}(x)`")
            raise InputError(f"functions: the file has no `extern {name}`; {hint}")
        if not callable(function):
            raise InputError(f"functions: `{name}` must be a function, not {type(function).__name__}")
    for name in program.externs:
        if name not in functions:
            raise InputError(f"the file has an `extern {name}`: pass functions={{'{name}': ...}}")
    return functions
