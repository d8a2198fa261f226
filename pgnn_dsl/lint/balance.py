"""A term so much larger than another that training would hear only the one."""

import math
import random
import statistics
from collections.abc import Iterator
from contextlib import suppress

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Diagnostic, Label, warning
from pgnn_dsl.lint.intervals import declared_range
from pgnn_dsl.lint.probe import Exhausted, Probe
from pgnn_dsl.semantics.expressions import TRUE
from pgnn_dsl.semantics.program import Constraint, Program

_RATIO = 1e5
_SAMPLES = 24


def drowned_terms(program: Program) -> Iterator[Diagnostic]:
    """A weight or a scale that widens the gap is taken to be meant."""
    spreads: dict[Constraint, float] = {}
    probe = Probe()
    with suppress(Exhausted):
        for constraint in program.constraints:
            if spread := _spread(constraint, program, probe):
                spreads[constraint] = spread
    terms = {each: term for each, spread in spreads.items() if 0 < (term := _term(each, spread)) < math.inf}
    faint = min(
        (each for each in terms if each.weight >= 1 and each.reduce == "mean"),
        key=terms.__getitem__,
        default=None,
    )
    for loud, term in terms.items():
        is_chosen = loud.weight > 1 or loud.scale != 1
        if faint and term > _RATIO * terms[faint] and not is_chosen and not _reads_neighbours(loud):
            ratio = f"over the declared ranges its term is about {term / terms[faint]:.0e} times larger"
            message = f"`{loud.name}` would drown `{faint.name}`: {ratio}"
            scales = ", ".join(_scale(each, spreads[each]) for each in (loud, faint))
            hint = f"give each its typical size: {scales}"
            yield warning(Code.DROWNED_TERM, message, loud.span, hint, Label(faint.span, "drowned"))


def _spread(constraint: Constraint, program: Program, probe: Probe) -> float | None:
    """The interquartile range of its residual, if all that it reads has a range."""
    ranges = {access: declared_range(program, access) for access in constraint.accesses}
    if constraint.condition != TRUE or not all(math.isfinite(each.width) for each in ranges.values()):
        return None
    if not probe.variables(constraint.residual):
        return None
    draw = random.Random(0).uniform
    points = ({access: draw(*bounds) for access, bounds in ranges.items()} for _ in range(_SAMPLES))
    residuals = [probe.value(constraint.residual, point) for point in points]
    if any(map(math.isnan, residuals)):
        return None
    lower, _, upper = statistics.quantiles(residuals)
    return upper - lower if upper - lower > 1e-9 * max(map(abs, residuals)) else None


def _term(constraint: Constraint, residual: float) -> float:
    size = residual / constraint.scale
    slope = {"linear": 1, "squared": size, "huber": min(size, constraint.huber_delta)}
    return constraint.weight * size * slope[constraint.penalty]


def _reads_neighbours(constraint: Constraint) -> bool:
    """Neighbours are alike, so random values overstate such a residual."""
    return len(constraint.reads) < len(constraint.accesses)


def _scale(constraint: Constraint, spread: float) -> str:
    unit = f" [{constraint.unit}]" if constraint.unit and constraint.unit.names else ""
    return f"`with scale={float(f'{spread:.0e}'):g}{unit}` on `{constraint.name}`"
