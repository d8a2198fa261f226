"""Inputs and params that no constraint needs."""

from collections.abc import Iterator

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Diagnostic, warning
from pgnn_dsl.diagnostics.source import Source
from pgnn_dsl.semantics.expressions import subscripts_in
from pgnn_dsl.semantics.program import Input, Program
from pgnn_dsl.semantics.subscripts import Access


def unused_inputs(program: Program, main: Source) -> Iterator[Diagnostic]:
    """A file without constraints, like one that is used, declares for others: it is not judged."""
    if not program.constraints:
        return
    needed = {
        *program.named,
        *(name for constraint in program.constraints for name in constraint.reads),
        *(axis.coordinate for axis in program.axes.values()),
    }
    declared = program.variables.values()
    unused = [each for each in declared if each.name not in needed and each.span.source is main]
    unmeasured = _unmeasured_axes(program) if unused else set()
    for each in unused:
        if isinstance(each, Input) and unmeasured.intersection(each.axes):
            continue
        hint = "use it or remove it" + (
            "" if isinstance(each, Input) else "; as it is, it would never be learned"
        )
        yield warning(Code.UNUSED_INPUT, f"no constraint reads `{each.name}`", each.span, hint)


def _unmeasured_axes(program: Program) -> set[str | None]:
    """Those whose length is needed, and can only come from an input that nothing reads."""
    exprs = [expr for each in program.constraints for expr in (each.residual, each.condition)]
    atoms = (atom for subscript in subscripts_in(*exprs) for atom, _ in subscript.terms)
    wanted = {atom.axis for atom in atoms if not isinstance(atom, Access)}
    read = {name for each in program.constraints for name in each.reads if name in program.inputs}
    return wanted.difference(*(program.inputs[name].axes for name in read))
