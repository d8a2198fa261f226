"""Conversions that are lost because a pure number was declared without its unit."""

from collections.abc import Iterator

from sympy import Expr

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Diagnostic, warning
from pgnn_dsl.semantics.checker import elaborate
from pgnn_dsl.semantics.expressions import parts
from pgnn_dsl.semantics.program import Constraint, Program
from pgnn_dsl.semantics.units import ONE
from pgnn_dsl.syntax.bundle import Bundle


def lost_conversions(program: Program, bundle: Bundle) -> Iterator[Diagnostic]:
    """Checks the file again with such inputs as pure numbers, and sees which constraints gain a factor."""
    inputs = program.inputs
    unchecked = {name for name, each in inputs.items() if each.kind == "real" and each.unit is None}
    if not unchecked or not any(each.unit not in (None, ONE) for each in program.variables.values()):
        return
    as_written = {each.name: each for each in program.constraints}
    for converted in elaborate(bundle, assumed_unit=ONE)[1]:
        names = [name for name in converted.reads if name in unchecked]
        if names and _numbers(converted) != _numbers(as_written[converted.name]):
            message = (
                f"the units of `{converted.name}` need converting, but `{names[0]}` has none, so they are not"
            )
            hint = f"give {', '.join(f'`{name}`' for name in names)} a unit; that of a pure number is `1`"
            yield warning(Code.NOT_CONVERTED, message, converted.span, hint)


def _numbers(constraint: Constraint) -> set[Expr]:
    return {part for part in parts(constraint.residual, constraint.condition) if part.is_Number}
