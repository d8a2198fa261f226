"""From text to a checked program."""

import math
from collections.abc import Mapping
from contextlib import suppress

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Diagnostic, did_you_mean
from pgnn_dsl.diagnostics.errors import CheckError, InputError
from pgnn_dsl.semantics.constraints import check_constraint
from pgnn_dsl.semantics.declarations import Declarations
from pgnn_dsl.semantics.elaborator import Elaborator
from pgnn_dsl.semantics.expansion import Expansion
from pgnn_dsl.semantics.faults import Faults, TooManyFaults
from pgnn_dsl.semantics.namespace import Namespace, duplicate, gather
from pgnn_dsl.semantics.options import as_float
from pgnn_dsl.semantics.program import Constraint, Program
from pgnn_dsl.semantics.scope import Tables
from pgnn_dsl.semantics.units import Unit
from pgnn_dsl.syntax import limits, nodes
from pgnn_dsl.syntax.bundle import Bundle


def check(bundle: Bundle, overrides: Mapping[str, float] | None = None) -> Program:
    """The program, or a CheckError with every fault of the file."""
    tables, constraints = elaborate(bundle, overrides)
    if tables.faults.found:
        raise CheckError(in_order(list(tables.faults.found.values())))
    constants = {name: as_float(value) for name, value in tables.constants.items()}
    externs = tuple(name for name, function in tables.namespace.functions.items() if function.body is None)
    needed = tables.namespace.named_by_constraints()
    return Program(tables.axes, tables.inputs, tables.params, constants, externs, constraints, needed)


def elaborate(
    bundle: Bundle, overrides: Mapping[str, float] | None = None, assumed_unit: Unit | None = None
) -> tuple[Tables, tuple[Constraint, ...]]:
    """The declarations and constraints that are sound. The faults of the others are in `tables.faults`."""
    tables = Tables(Namespace(), Faults(), assumed_unit)
    constraints: tuple[Constraint, ...] = ()
    with limits.deep_recursion(), limits.without_collection(), suppress(TooManyFaults):
        gather(bundle, tables.namespace, tables.faults)
        expansion = Expansion(tables.namespace, tables.faults)
        tables.refused |= expansion.refused
        elaborator = Elaborator(tables)
        Declarations(elaborator, _checked(overrides or {}, tables.namespace, tables.faults)).enter(expansion)
        constraints = _constraints(elaborator, expansion)
    return tables, constraints


def in_order(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    files = list(dict.fromkeys(diagnostic.file for diagnostic in diagnostics))
    return sorted(diagnostics, key=lambda diagnostic: (files.index(diagnostic.file), diagnostic.span.start))


def _constraints(elaborator: Elaborator, expansion: Expansion) -> tuple[Constraint, ...]:
    tables = elaborator.tables
    named: dict[str, nodes.Constraint] = {}
    affordable = []
    total_size = 0
    for position, node in enumerate(tables.namespace.constraints, 1):
        if not isinstance(node, nodes.Constraint):
            continue
        name = node.name.text if node.name else f"c{position}"
        if (first := named.setdefault(name, node)) is not node:
            tables.faults.add(
                duplicate(name, (node.name or node).span, (first.name or first).span).diagnostic
            )
        with tables.faults.recording():
            total_size += expansion.size(node)
            affordable.append((node, name))
        if total_size > limits.EXPANDED_NODES:
            message = (
                f"written out, the constraints up to here have more than {limits.EXPANDED_NODES:,} parts"
            )
            tables.faults.add(Diagnostic(Code.LIMIT, message, node.span, "state repeated laws with `over`"))
            return ()
    constraints = []
    for node, name in affordable:
        with tables.faults.recording():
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
