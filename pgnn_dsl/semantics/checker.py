"""From text to a checked program."""

import gc
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Diagnostic, Fault, did_you_mean
from pgnn_dsl.diagnostics.errors import CheckError, InputError
from pgnn_dsl.diagnostics.source import Span
from pgnn_dsl.semantics.constraints import check_constraint
from pgnn_dsl.semantics.declarations import Declarations
from pgnn_dsl.semantics.elaborator import Elaborator
from pgnn_dsl.semantics.expansion import Expansion
from pgnn_dsl.semantics.faults import Faults, TooManyFaults
from pgnn_dsl.semantics.namespace import Namespace, duplicate, gather
from pgnn_dsl.semantics.options import as_float
from pgnn_dsl.semantics.program import Constraint, Program
from pgnn_dsl.semantics.scope import Tables
from pgnn_dsl.syntax import limits, nodes
from pgnn_dsl.syntax.bundle import Bundle


def check(bundle: Bundle, overrides: Mapping[str, float] | None = None) -> Program:
    """The program, or a CheckError with every fault of the file."""
    faults = Faults()
    with limits.deep_recursion(), _without_collection(), suppress(TooManyFaults):
        namespace = gather(bundle, faults)
        expansion = Expansion(namespace, faults)
        tables = Tables(namespace, faults, expansion.refused)
        elaborator = Elaborator(tables)
        Declarations(elaborator, _checked(overrides or {}, namespace, faults)).enter(expansion.order)
        constraints = _constraints(elaborator, expansion)
    if faults.found:
        raise CheckError(in_order(list(faults.found.values())))
    constants = {name: as_float(value) for name, value in tables.constants.items()}
    externs = tuple(name for name, function in namespace.functions.items() if function.body is None)
    return Program(tables.axes, tables.inputs, tables.params, constants, externs, constraints)


def in_order(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    files = list(dict.fromkeys(diagnostic.file for diagnostic in diagnostics))
    return sorted(diagnostics, key=lambda diagnostic: (files.index(diagnostic.file), diagnostic.span.start))


def _constraints(elaborator: Elaborator, expansion: Expansion) -> tuple[Constraint, ...]:
    tables = elaborator.tables
    constraints = []
    named_at: dict[str, Span] = {}
    total_size = 0
    for position, node in enumerate(tables.namespace.constraints, 1):
        if not isinstance(node, nodes.Constraint):
            continue
        name, place = (node.name.text, node.name.span) if node.name else (f"c{position}", node.span)
        if named_at.setdefault(name, place) is not place:
            tables.faults.add(duplicate(name, place, named_at[name]).diagnostic)
        with tables.faults.recording():
            total_size += sum(expansion.check(node).size.values())
            if total_size > limits.EXPANDED_NODES:
                message = (
                    f"written out, the constraints up to here have more than {limits.EXPANDED_NODES:,} parts"
                )
                tables.faults.add(
                    Fault(Code.LIMIT, message, place, "state repeated laws once, with `over`").diagnostic
                )
                break
            constraints.append(check_constraint(node, name, elaborator))
    return tuple(constraints)


def _checked(overrides: Mapping[str, float], namespace: Namespace, faults: Faults) -> dict[str, float]:
    known = [name for name, each in namespace.values.items() if isinstance(each, nodes.Const)]
    checked = {}
    for name, value in overrides.items():
        if name not in known and not faults.found:
            hint = did_you_mean(name, known, f"the file's constants are: {', '.join(known) or 'none'}")
            raise InputError(f"constants: the file has no `const {name}`; {hint}")
        try:
            checked[name] = float(value)
        except (TypeError, ValueError, RuntimeError, OverflowError):
            checked[name] = math.nan
        if not math.isfinite(checked[name]):
            raise InputError(f"constants: `{name}` must be one finite number, not {value!r}")
    return checked


@contextmanager
def _without_collection() -> Iterator[None]:
    """Checking makes many objects and frees few, so that collecting would take a third of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
