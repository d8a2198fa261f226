"""Tries one way after another on the problems that the report does not accept yet."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from torch import Tensor

from pgnn_dsl.runtime.call import Call
from pgnn_dsl.runtime.projection.assembly import assemble
from pgnn_dsl.runtime.projection.elements import Elements
from pgnn_dsl.runtime.projection.linearization import Linearization
from pgnn_dsl.runtime.projection.sensitivity import Piece
from pgnn_dsl.runtime.projection.solvers.dispatch import RESTARTS, restart, resume, solve
from pgnn_dsl.runtime.projection.system import Array, Solution, Solver, System, solve_some
from pgnn_dsl.runtime.projection.verdict import Verdict
from pgnn_dsl.runtime.reporting.judging import prepare_judging

_MARGINS = (0.5, 1, 1, 2, 4, 16)  # In units of what rounding may change a row by.
_OF_STATED, _OF_DEFAULT = 0.99, 0.6  # The share of a tolerance that is used, leaving some for rounding.


class Search:
    """`bind` gives the call with other values for the adjusted inputs."""

    def __init__(self, bind: Callable[[dict[str, Tensor]], Call], names: list[str]) -> None:
        self._bind, self._call = bind, bind({})
        prepare_judging(self._call)  # So that conditions keep the instances that the report keeps.
        self.elements = Elements(self._call, names)
        self.values = self.elements.given.copy()
        self.outputs = self.elements.outputs(self.values)
        self.pieces: list[Piece] = []
        self._verdict = Verdict.on(bind({}))
        self._was_found = np.zeros(len(self._verdict.is_violated), dtype=bool)

    def run(self, needs_pieces: bool) -> None:
        """Leaves the nearest point in `outputs`, or raises."""
        is_open = self._verdict.is_violated.copy()
        if not is_open.any() and not needs_pieces:
            return
        system = assemble(self._call, self.elements)
        self._refuse_hopeless(system)
        going = _touching(system, is_open)
        if needs_pieces:
            self._hold_equalities(system, ~going)
        going = self._attempt(system, going, solve)
        if going.any():
            bands, loose = self._loosened(system, going)
            is_met = self._instances(bands, loose & ~self._attempt(bands, loose, solve))
            going &= ~_touching(system, is_met)
        for attempt in range(0 if system.is_linear else RESTARTS):
            going = self._attempt(system, going, partial(restart, attempt=attempt))
        if going.any():
            raise self._failure(system, going)

    def _attempt(self, whole: System, problems: Array, solver: Solver) -> Array:
        """Says which problems are left."""
        if not problems.any():
            return problems
        system = whole.take(problems)[0]
        solution = Solution.at(system, system.given)
        is_solved = solver(system, solution)
        is_spoilt = self._publish(system, solution, is_solved)
        self._was_found[system.instance[is_spoilt[system.rows.labels] & (system.instance >= 0)]] = True
        is_tight = np.zeros(len(system.offset), dtype=bool)
        for round, margin in enumerate(_MARGINS):
            if not is_spoilt.any():
                break
            # Each new point fails in new rows, so after a few rounds all rows get a margin.
            is_tight |= self._verdict.is_violated[system.instance] | system.is_domain | (round > 2)
            tightened = self._tightened(system, solution, margin * is_tight)
            is_solved &= ~is_spoilt | solve_some(resume, tightened, solution, is_spoilt)
            is_spoilt = self._publish(system, solution, is_solved)
        is_solved &= ~is_spoilt
        self.pieces.append(Piece(system, solution, is_solved))
        left = problems.copy()
        left[problems] = ~is_solved
        return left

    def _publish(self, system: System, solution: Solution, is_solved: Array) -> Array:
        """Rounds the solved problems' values into the outputs, and says which the report does not accept."""
        is_new = is_solved[system.variables.labels] & (system.element >= 0)
        if is_new.any():
            self.values[system.element[is_new]] = solution.values[is_new]
            self.outputs = self.elements.outputs(self.values)
            self._verdict = Verdict.on(self._bind(self.outputs))
        return is_solved & _touching(system, self._verdict.is_violated)

    def _tightened(self, system: System, solution: Solution, margins: Array) -> System:
        """With room in its inequalities for rounding, and its equalities as the report computes them."""
        is_element = system.element >= 0
        eased = solution.eased(system)
        model = Linearization(eased, *eased.evaluate(solution.values))
        room = model.passed_on(
            np.where(is_element, self.elements.resolution(self.values)[system.element], 0)
        )[1]
        rounded = self.elements.physical(self.outputs)[system.element]
        own = eased.evaluate(np.where(is_element, rounded, solution.values))[1]
        added = np.where(system.is_equality, self._verdict.residuals()[system.instance] - own, margins * room)
        return replace(system, offset=system.offset + np.where(system.defines < 0, np.nan_to_num(added), 0))

    def _loosened(self, system: System, problems: Array) -> tuple[System, Array]:
        """Rows that contradict each other may still be met within their tolerance."""
        verdict = self._verdict
        # The default tolerance depends on the point, so it helps only near one that has been found.
        widths = (
            np.where(verdict.stated_tolerances() > 0, _OF_STATED, _OF_DEFAULT * self._was_found)
            * verdict.tolerances()
        )
        bands = assemble(self._call, self.elements, as_bands=True)
        bands = replace(bands, offset=-np.append(widths, 0)[bands.instance])
        return bands, _touching(bands, self._instances(system, problems) & (widths > 0))

    def _hold_equalities(self, system: System, problems: Array) -> None:
        """A point that obeys an equality stays, but would be pulled back from any step off it."""
        has_room = self._verdict.stated_tolerances() > 0
        holds = system.is_equality & ((system.instance < 0) | ~has_room[system.instance])
        if (problems := problems & system.rows.any(holds & (system.instance >= 0))).any():
            self.pieces.append(
                Piece(system, replace(Solution.at(system, system.given), active=holds), problems)
            )

    def _instances(self, system: System, problems: Array) -> Array:
        is_marked = np.zeros(len(self._was_found), dtype=bool)
        is_marked[system.instance[problems[system.rows.labels] & (system.instance >= 0)]] = True
        return is_marked

    def _refuse_hopeless(self, system: System) -> None:
        verdict = self._verdict
        verdict.refuse_out_of_reach(~self._instances(system, system.variables.any(system.element >= 0)))
        is_unknown = system.variables.any(~np.isfinite(system.given))
        if is_unknown.any() and (is_lost := verdict.is_violated & self._instances(system, is_unknown)).any():
            raise verdict.error(
                is_lost, "no point is nearest to NaN or infinity; if it is a gap, use `masked`"
            )

    def _failure(self, system: System, problems: Array) -> Exception:
        verdict, is_left = self._verdict, self._instances(system, problems)
        if (is_nan := is_left & verdict.is_violated & np.isnan(verdict.residuals())).any():
            return verdict.error(is_nan, "these are NaN, and no point was found at which they are not")
        if self._was_found[is_left].all():
            reason = (
                "the nearest point does not survive rounding to its dtype; raise `tol`, or use a wider dtype"
            )
            return verdict.error(is_left & verdict.is_violated, reason)
        return verdict.error(is_left, "no point was found that obeys these constraints together")


def _touching(system: System, is_marked: Array) -> Array:
    """The problems that have one of these instances."""
    return system.rows.any(np.append(is_marked, False)[system.instance])
