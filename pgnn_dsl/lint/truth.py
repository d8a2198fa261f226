"""Constraints whose outcome is known without data: always true, never true, or at odds with another."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from sympy import Expr

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Diagnostic, Label, warning
from pgnn_dsl.lint.demands import Demand, Terms, demands, without_serials
from pgnn_dsl.lint.intervals import ANYTHING, NO, Interval, Intervals, declared_range
from pgnn_dsl.semantics.expressions import FALSE, TRUE, Read, accesses_in
from pgnn_dsl.semantics.program import Constraint, Program
from pgnn_dsl.semantics.subscripts import Access, Index, Subscript

Stated = tuple[Demand, Constraint]


def foregone(program: Program) -> Iterator[Diagnostic]:
    anywhere = Intervals(lambda access: ANYTHING)
    plausible = Intervals(partial(declared_range, program))
    nearby = Intervals(partial(_reach, program))
    ledger = _Ledger()
    for constraint in program.constraints:
        if constraint.condition == FALSE:  # Switched off by a constant.
            continue
        try:
            wanted = demands(constraint)
        except OverflowError:
            continue
        name, place = constraint.name, constraint.span
        if plausible.of(constraint.condition) != NO and _never_holds(wanted, plausible):
            where = "" if _never_holds(wanted, anywhere) else " within the declared ranges"
            hint = "check its signs, bounds and units; training would push on it for ever"
            yield warning(Code.NEVER_TRUE, f"`{name}` cannot hold{where}", place, hint)
        elif nearby.of(constraint.condition) == NO:
            message = f"`{name}` never applies: its `where` cannot hold"
            yield warning(Code.ALWAYS_TRUE, message, place, "check the condition and its units")
        elif _always_holds(wanted, nearby):
            where = (
                "whatever the inputs are"
                if _always_holds(wanted, anywhere)
                else "in and around the declared ranges"
            )
            hint = "check its subscripts, signs and units; as it is, it teaches a model nothing"
            yield warning(Code.ALWAYS_TRUE, f"`{name}` holds {where}", place, hint)
        elif constraint.weight and (rival := ledger.enter(constraint, wanted)):
            message = f"`{rival.name}` and `{name}` cannot both hold"
            hint = "check their signs, bounds and units, or keep them apart with `where`"
            yield warning(Code.CONTRADICTION, message, place, hint, Label(rival.span, "at odds with this"))


def _reach(program: Program, access: Access) -> Interval:
    """A model strays past an input's range, which is why `x >= 0` is worth stating beside `min=0`."""
    bounds = declared_range(program, access)
    if access.name in program.params:
        return bounds
    return Interval(bounds.low - bounds.width / 2, bounds.high + bounds.width / 2)


def _always_holds(wanted: list[Demand], intervals: Intervals) -> bool:
    found = ((demand, demand.values(intervals)) for demand in wanted)
    return all(demand.low <= values.low and values.high <= demand.high for demand, values in found)


def _never_holds(wanted: list[Demand], intervals: Intervals) -> bool:
    return any(each.excludes(each.values(intervals)) for each in wanted) or _clash(wanted[0], wanted[-1])


def _clash(first: Demand, second: Demand) -> bool:
    return first.terms == second.terms and first.excludes(Interval(second.low, second.high), second.slack)


class _Ledger:
    """The tightest bounds so far on each combination, under each condition, so that time stays linear."""

    def __init__(self) -> None:
        self._everywhere: dict[tuple[Terms, Expr], list[Stated]] = {}
        self._somewhere: dict[Terms, list[Stated]] = {}

    def enter(self, constraint: Constraint, wanted: list[Demand]) -> Constraint | None:
        """The earlier constraint that it contradicts, if any."""
        condition = without_serials(constraint.condition)
        guarding = {access.name for access in accesses_in(condition)}
        for demand in wanted:
            # `x >= 1 where x > 0` can also be met by escaping its condition.
            if guarding.intersection(each.name for each in accesses_in(*(term for term, _ in demand.terms))):
                continue
            general = replace(demand, terms=_at_every_point(demand.terms))
            earlier = [
                *self._everywhere.get((demand.terms, condition), ()),
                *self._everywhere.get((demand.terms, TRUE), ()),
                *self._everywhere.get((general.terms, TRUE), ()),
                *(self._somewhere.get(demand.terms, ()) if condition == TRUE else ()),
            ]
            for other, rival in earlier:
                if _clash(replace(other, terms=demand.terms), demand):
                    return rival
            _keep_tightest(self._everywhere.setdefault((demand.terms, condition), []), (demand, constraint))
            for terms in {demand.terms, general.terms}:
                _keep_tightest(self._somewhere.setdefault(terms, []), (demand, constraint))
        return None


def _at_every_point(terms: Terms) -> Terms:
    """`T` for `T[0]`: what is demanded of all points is demanded of that one."""
    if len(terms) != 1 or not isinstance(terms[0][0], Read):
        return terms
    access = terms[0][0].label
    if len({each.axis for each in access.subscripts}) < len(access.subscripts):
        return terms
    whole = tuple(Subscript.of(Index.elementwise(each.axis)) for each in access.subscripts)
    return ((Read(replace(access, subscripts=whole)), terms[0][1]),)


def _keep_tightest(kept: list[Stated], new: Stated) -> None:
    kept.append(new)
    kept[:] = max(kept, key=lambda each: each[0].low), min(kept, key=lambda each: each[0].high)
