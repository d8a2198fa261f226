"""A logarithm, root or division that is undefined at some point of the declared ranges."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from sympy import Expr, Pow

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Diagnostic, Label, warning
from pgnn_dsl.diagnostics.source import Span
from pgnn_dsl.lint.intervals import Interval, Intervals, declared_range
from pgnn_dsl.lint.probe import Exhausted, Point, Probe
from pgnn_dsl.lint.witness import Search
from pgnn_dsl.semantics.builtins import BUILTINS
from pgnn_dsl.semantics.expressions import TRUE, Apply, Branch, Logic, Reduce, invert, join, subscripts_in
from pgnn_dsl.semantics.program import Constraint, Program
from pgnn_dsl.semantics.subscripts import Access, Index

_LONGEST_CHAIN = 50  # Each operand of `and` or `or` deepens the guard of the next.


def outside_domains(program: Program) -> Iterator[Diagnostic]:
    if all(each.low is None and each.high is None for each in program.variables.values()):
        return
    probe, intervals = Probe(), Intervals(partial(declared_range, program))
    reported: set[Expr] = set()
    with suppress(Exhausted):
        for constraint in program.constraints:
            search = Search(probe, partial(_range_read, program, _skips_ends(constraint)))
            for operation, guard, place in _operations(constraint, probe):
                operand = operation.args[0]
                if operand in reported or _is_safe(operation, intervals.of(operand)):
                    continue
                find = search.zero if _divides(operation) else search.outside
                if point := find(operation, guard):
                    reported.add(operand)
                    yield _warning(operation, point, place, constraint, program)


def _operations(constraint: Constraint, probe: Probe) -> Iterator[tuple[Expr, Expr, Span]]:
    """Each part that has a domain, the condition under which it is computed, and where it is written."""
    seen = set()
    pending = [(constraint.residual, constraint.condition, constraint.span)]
    pending.append((constraint.condition, TRUE, constraint.span))
    while pending:
        part, guard, place = pending.pop()
        if not part.args or (part, guard) in seen:
            continue
        seen.add((part, guard))
        probe.spend(1)
        place = constraint.places.get(part, place)
        if _divides(part) or (isinstance(part, Apply) and BUILTINS[part.label].domain[0] > -math.inf):
            yield part, guard, place
        pending += reversed([(arg, own, place) for arg, own in _guarded(part, guard)])


def _guarded(part: Expr, guard: Expr) -> Iterator[tuple[Expr, Expr]]:
    match part:
        case Branch(_, (condition, then, otherwise)):
            yield condition, guard
            yield then, join("and", guard, condition)
            yield otherwise, join("and", guard, invert(condition))
        case Reduce(_, (body, condition)):
            yield condition, guard
            yield body, join("and", guard, condition)
        case Logic("and" | "or" as operator, operands):
            for operand in operands[:_LONGEST_CHAIN]:
                yield operand, guard
                guard = join("and", guard, operand if operator == "and" else invert(operand))
        case _:
            yield from ((arg, guard) for arg in part.args)


def _divides(part: Expr) -> bool:
    return isinstance(part, Pow) and part.exp.p < 0


def _is_safe(operation: Expr, operand: Interval) -> bool:
    if _divides(operation):
        return operand.low > 0 or operand.high < 0
    low, high = BUILTINS[operation.label].domain
    return low < operand.low and operand.high <= high


def _skips_ends(constraint: Constraint) -> bool:
    """Whether it may leave out the points at which an input reaches its bounds, as a stencil leaves r = 0."""
    atoms = (each.lone_atom for each in subscripts_in(constraint.residual))
    return any(not isinstance(atom, Index) or any(atom.window) for atom in atoms)


def _range_read(program: Program, skips_ends: bool, access: Access) -> Interval:
    low, high = bounds = declared_range(program, access)
    if not skips_ends or not access.subscripts:
        return bounds
    margin = 1e-6 * (bounds.width if math.isfinite(bounds.width) else 1)
    return Interval(low + margin, high - margin)


def _warning(
    operation: Expr, point: Point, place: Span, constraint: Constraint, program: Program
) -> Diagnostic:
    def shown(access: Access) -> str:
        unit = program.variables[access.name].unit
        return f"{access.name} = {point[access]:.6g}" + (f" {unit}" if unit and str(unit) != "1" else "")

    trouble = "divides by zero" if _divides(operation) else "is undefined"
    message = f"`{place.text}` {trouble} at {', '.join(map(shown, point))}, within the declared ranges"
    hint = "guard it with `where` or `if`, or narrow the range; one NaN ends a training run"
    labels = [] if constraint.span.contains(place) else [Label(constraint.span, "used here")]
    return warning(Code.OUTSIDE_DOMAIN, message, place, hint, *labels)
