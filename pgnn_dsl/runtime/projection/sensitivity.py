"""The derivative of the nearest point, by the implicit function theorem on its optimality conditions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from pgnn_dsl.runtime.projection.linearization import Linearization
from pgnn_dsl.runtime.projection.solvers.active_set import settle
from pgnn_dsl.runtime.projection.solvers.box import Box
from pgnn_dsl.runtime.projection.solvers.quadratic import Quadratic
from pgnn_dsl.runtime.projection.system import Array, Groups, Solution, System


@dataclass(frozen=True, eq=False)
class Piece:
    """The problems of a system whose solution is a part of the result."""

    system: System
    solution: Solution
    problems: Array

    def pull_back(self, gradient: Array) -> list[Tensor]:
        """Turns the gradient by the result's elements into that by the given ones, in place.

        Returns terms whose sum has the gradient by everything else that the constraints read.
        """
        problems = self.problems & self.system.rows.any(self.solution.active)
        if not problems.any():
            return []
        system, variables, rows = self.system.take(problems)
        solution, is_element = self.solution.take(variables, rows), system.element >= 0
        system = solution.eased(system)
        model = Linearization(system, *system.evaluate(solution.values))
        multipliers = model.roles(solution.multipliers * solution.active)[0]
        active = np.where(system.is_kink, (multipliers != 0) | model.is_top, solution.active)
        system = _active_part(system, active)
        model = Linearization(system, model.values, model.residuals)
        pull = np.where(is_element, gradient[system.element], 0)
        shift, weights = _respond(model, multipliers, active, pull * model.scales)
        gradient[system.element[is_element]] = system.scaled(shift)[is_element]
        return list(_terms(model, multipliers, shift * model.scales, weights / model.lengths))


def _active_part(system: System, active: Array) -> System:
    """Without the inactive rows' points. Definitions that only those rows read are made inactive too."""
    blocks, is_read = [], np.zeros(len(system.given), dtype=bool)
    for block in reversed(system.blocks):
        if block.is_definition:
            rows = block.rows[block.starts]
            active[rows] &= is_read[system.defines[rows]]
        if len(points := np.flatnonzero(active[block.rows])):
            blocks.append(block.take(points))
            is_read[blocks[-1].reads] = True
    return replace(system, blocks=blocks[::-1])


def _respond(model: Linearization, multipliers: Array, active: Array, pull: Array) -> tuple[Array, Array]:
    """How the point and the multipliers give way to a pull, if the active rows stay active."""
    system = model.system
    size = system.variables.largest(abs(pull))
    size[size == 0] = 1
    # A variable on its bound cannot move, so it is left out with that row.
    bounds, pinned = Box(system).pinned(active)
    is_free, is_kept = np.bincount(pinned, minlength=len(pull)) == 0, active.copy()
    is_kept[bounds] = False
    unknowns, count = np.flatnonzero(np.concatenate([is_free, is_kept])), int(is_kept.sum())
    matrix = model.matrix(multipliers)
    problem = Quadratic(
        matrix[unknowns][:, unknowns],
        np.pad(-(pull / size[system.variables.labels])[is_free], (0, count)),
        Groups(system.variables.labels[is_free], system.count),
        Groups(system.rows.labels[is_kept], system.count),
        system.is_defined[is_free],
        is_equality=np.ones(count, dtype=bool),
        noise=np.zeros(count),
        allowance=np.zeros(count),
        damping=np.zeros(system.count),
        state=np.zeros(len(unknowns)),
        active=np.ones(count, dtype=bool),
    )
    if len(unknowns) and (is_left := ~settle(problem, 0) & np.isfinite(size)).any():
        problem.state[is_left[problem.unknowns.labels]] = 0
        replace(problem, uses_pivots=True).solve_some(is_left, settle, 0)
    state = np.zeros(matrix.shape[0])
    state[unknowns] = problem.state * size[problem.unknowns.labels]
    if len(pinned):
        borne = (pull - (matrix @ state)[: len(pull)])[pinned] / np.bincount(pinned)[pinned]
        state[len(pull) + bounds] = borne / matrix[len(pull) + bounds, pinned]
    return state[: len(pull)], state[len(pull) :]


def _terms(model: Linearization, multipliers: Array, shift: Array, weights: Array) -> Iterator[Tensor]:
    for block in model.system.blocks:
        if block.data.functions or any(each.requires_grad for each in block.constants):
            factors = [weights[block.rows], *(multipliers[block.rows] * shift[block.reads])]
            values = block.tensors([block.formula.body, *block.formula.slopes], model.values[block.reads])
            for factor, value in zip(factors, values, strict=True):
                yield -(torch.from_numpy(factor).to(value.device) * value).sum()
