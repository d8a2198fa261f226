"""Which points are instances: not those that `where` drops, that read a gap, or that average nothing."""

from collections.abc import Callable

from sympy import Expr, Pow, S

from pgnn_dsl.plan.forms import both, either, mask_of, neither, own_subscripts
from pgnn_dsl.plan.reach import anywhere, reach
from pgnn_dsl.semantics.expressions import FALSE, Apply, Compare, Extern, Logic, Read, Reduce, invert, parts
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.semantics.subscripts import Access


def kept_instances(
    program: Program, residual: Expr, condition: Expr, masked: frozenset[str]
) -> tuple[Expr, Expr]:
    """Where there is an instance, and where it is NaN because one of its conditions reads a NaN."""
    if not masked and not any(isinstance(part, Compare | Reduce) for part in parts(residual, condition)):
        return condition, FALSE
    compares_nan = meets_nan()

    def averages_nothing(part: Expr) -> Expr:
        if not isinstance(part, Reduce) or part.label[0] in ("sum", "prod"):
            return FALSE
        # What a NaN in its `where` has emptied stays, and is NaN.
        loops, where = part.label[1], part.args[1]
        return both(invert(anywhere(loops, [where])), invert(compares_nan(Reduce(part.label, S.One, where))))

    drops = reach(lambda part: either(_reads_gap(part, program, masked), averages_nothing(part)))
    is_dropped, is_nan = (
        either(meets(condition), both(condition, meets(residual))) for meets in (drops, compares_nan)
    )
    return both(neither(is_dropped), either(compares_nan(condition), condition)), is_nan


def meets_nan() -> Callable[[Expr], Expr]:
    """Gives for an expression the condition that one of the comparisons which it makes reads a NaN."""
    return reach(_compares_nan)


def _reads_gap(part: Expr, program: Program, masked: frozenset[str]) -> Expr:
    accesses = [gather for subscript in own_subscripts(part) for gather in subscript.gathers]
    if isinstance(part, Read):
        accesses += _elements_behind(part.label, program)
    masks = (Read(Access(mask_of(each.name), each.subscripts)) for each in accesses if each.name in masked)
    return either(*(invert(Logic("is", mask)) for mask in masks))


def _elements_behind(access: Access, program: Program) -> list[Access]:
    """A derivative reads its input and its variables."""
    if not access.by:
        return [access]
    own = program.inputs[access.name].axes
    along, added = dict(zip(own, access.subscripts, strict=False)), iter(access.subscripts[len(own) :])
    variables = [
        Access(name, tuple(along.get(axis) or next(added) for axis in program.inputs[name].axes))
        for name in access.by
    ]
    return [Access(access.name, access.subscripts[: len(own)]), *variables]


def _compares_nan(part: Expr) -> Expr:
    if not isinstance(part, Compare):
        return FALSE
    return either(*(Compare("!=", side, side) for side in part.args if any(map(_may_give_nan, parts(side)))))


def _may_give_nan(part: Expr) -> bool:
    if isinstance(part, Apply):
        return part.label != "floor"
    return isinstance(part, Read | Extern) or (isinstance(part, Pow) and part.exp < 0)
