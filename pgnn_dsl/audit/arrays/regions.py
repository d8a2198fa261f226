"""One constraint on arrays that may be larger than memory: read a region at a time, judged in pieces."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from math import prod
from typing import Any

import numpy as np
import torch

from pgnn_dsl.audit.arrays.pieces import Box, Cut, Localizer, find_cuts, tiles, with_halo
from pgnn_dsl.audit.survey import Survey
from pgnn_dsl.data.grids import Grid
from pgnn_dsl.data.matching import place_names, read_inputs
from pgnn_dsl.diagnostics.labels import label_text
from pgnn_dsl.plan.plan import make_plan
from pgnn_dsl.reports.instances import Instances, grid_places
from pgnn_dsl.reports.plots import MOST_POINTS
from pgnn_dsl.reports.report import Outcome
from pgnn_dsl.runtime.constraints import Constraints
from pgnn_dsl.runtime.evaluator import Evaluator
from pgnn_dsl.runtime.inputs.masks import Masked
from pgnn_dsl.runtime.reporting.outcomes import piece_report
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.syntax.limits import deep_recursion

REGION = 1 << 22  # Elements of the largest input that are read at once, unless a stored chunk has more.
PIECE = 1 << 18  # Elements that are judged at once: few enough for their intermediate results to stay cached.
_WORST_KEPT = 20


@dataclass
class Job:
    """It is sent to a cluster's workers, which derive the rest for themselves."""

    laws: Constraints
    name: str
    grid: Grid
    titles: Mapping[str, str]
    labels: Mapping[str, np.ndarray]  # Of the dimensions that have a coordinate.
    surveyed: Sequence[str]  # The inputs whose survey falls to this job.
    _local: dict[tuple, tuple[Evaluator, dict]] = field(default_factory=dict)

    def __reduce__(self) -> tuple:
        return Job, (self.laws, self.name, self.grid, self.titles, self.labels, self.surveyed)

    @cached_property
    def program(self) -> Program:
        whole = self.laws.program
        return replace(whole, constraints=tuple(each for each in whole.constraints if each.name == self.name))

    @cached_property
    def sizes(self) -> dict[str, int]:
        return {axis: self.grid.sizes[dim] for axis, dim in self.grid.dims.items()}

    @cached_property
    def ranges(self) -> dict[Any, range]:
        plan = make_plan(self.program, self.program.constraints[0])
        return dict(zip((loop.index for loop in plan.loops), plan.ranges(self.sizes), strict=True))

    @cached_property
    def cuts(self) -> dict[str, Cut]:
        return find_cuts(self.program, self.program.constraints[0], self.sizes)

    @cached_property
    def _rest(self) -> int:
        """The elements of the largest input for each point of the dimensions that are cut."""
        return max(
            prod(self.grid.sizes[dim] for dim in each.dims if dim not in self._whole)
            for each in self.grid.parts.values()
        )

    @cached_property
    def _whole(self) -> Box:
        dims = (*self.grid.batch, *(self.grid.dims[axis] for axis in self.cuts))
        stored = max((each.variable for each in self.grid.parts.values()), key=lambda each: each.size).dims
        return {dim: range(self.grid.sizes[dim]) for dim in (*stored, *dims) if dim in dims}

    def regions(self) -> list[Box]:
        largest = max((each.variable for each in self.grid.parts.values()), key=lambda each: each.size)
        return list(tiles(self._whole, largest.encoding.get("preferred_chunks", {}), self._rest, REGION))

    def elements(self, box: Box) -> int:
        return self._rest * prod(map(len, box.values()))

    def judge(self, region: Box) -> tuple[list[Outcome], dict[str, Survey]]:
        """The outcome of each piece, whose places count points of the whole."""
        loaded = self._with_halos(region)
        arrays = {name: self.grid.read(name, loaded) for name in self.grid.parts}
        wanted = {self.grid.dims[axis]: self.ranges[cut.index] for axis, cut in self.cuts.items()}
        inside = {dim: _overlap(points, wanted.get(dim, points)) for dim, points in region.items()}
        with torch.no_grad(), deep_recursion():
            outcomes = [
                self._judge_piece(each, arrays, loaded) for each in tiles(inside, {}, self._rest, PIECE)
            ]
        return outcomes, {name: self._survey(name, arrays[name], loaded, region) for name in self.surveyed}

    def _with_halos(self, box: Box) -> Box:
        return box | {
            self.grid.dims[axis]: with_halo(
                box[self.grid.dims[axis]], cut, self.sizes[axis], self.program.axes[axis].periodic
            )
            for axis, cut in self.cuts.items()
        }

    def _within(self, name: str, values: np.ndarray, loaded: Box, box: Box) -> np.ndarray:
        dims = self.grid.parts[name].dims
        cuts = {
            dim: slice(at.start - loaded[dim].start, at.stop - loaded[dim].start) for dim, at in box.items()
        }
        subscripts: tuple = (*(cuts.get(dim, slice(None)) for dim in dims), ...)
        return values[subscripts]

    def _judge_piece(self, piece: Box, arrays: Mapping[str, np.ndarray], loaded: Box) -> Outcome:
        box, dims = self._with_halos(piece), self.grid.dims
        starts = {axis: box[dims[axis]].start for axis in self.cuts}
        windows = {
            axis: range(piece[dims[axis]].start - at, piece[dims[axis]].stop - at)
            for axis, at in starts.items()
        }
        key = (*windows.values(), *(starts[axis] for axis, cut in self.cuts.items() if cut.is_counted))
        if key not in self._local:
            local = Localizer(self.program, self.sizes, self.cuts, windows, starts)
            self._local[key] = self.laws.evaluator.for_program(local.program), local.origins
        evaluator, origins = self._local[key]
        given = {name: self._within(name, values, loaded, box) for name, values in arrays.items()}
        given |= {
            name: self.grid.read(source, box | {dims[a]: at for a, at in fixed.items()})
            for name, (source, fixed) in origins.items()
        }
        (outcome,) = piece_report(evaluator.bind(with_gaps(given), self.laws.params, is_exact=True)).values()

        return self._placed(outcome, piece)

    def _placed(self, outcome: Outcome, piece: Box) -> Outcome:
        """With a sample of its instances, at their places in the whole."""
        found, points = outcome.instances, {dim: piece[dim] for dim in self.grid.batch}
        for name, index in place_names(self.ranges).items():
            points[name] = (
                piece[self.grid.dims[index.axis]] if index.axis in self.cuts else self.ranges[index]
            )
        shape = [*map(len, points.values())]
        violation, is_instance, is_violated = (
            each.reshape(shape) for each in (found.violation, found.is_instance, found.is_violated)
        )
        count = MOST_POINTS * self.elements(piece) // max(self.elements(self._whole), 1) + 1
        sample = Instances(violation, is_instance, is_violated, grid_places(points)).sample(
            count, _WORST_KEPT
        )
        # A cause gives the subscripts of the values that it quotes, and these count from the piece's start.
        trouble = outcome.trouble and (0, re.sub(r"(@\S*)?\[[\d, ]+\] =", " =", outcome.trouble[1]))
        return replace(
            outcome, instances=sample, worst=sample.place(int(sample.violation.argmax())), trouble=trouble
        )

    def _survey(self, name: str, values: np.ndarray, loaded: Box, region: Box) -> Survey:
        part = self.grid.parts[name]
        own = self._within(name, values, loaded, region)
        if any(points.start for dim, points in region.items() if dim not in part.dims):
            own = own.reshape(-1)[:0]  # Another region holds the same values.
        source = next(each for each in read_inputs(self.program) if each.name == name)
        return Survey.of(
            source,
            self.titles[name],
            own,
            part.conversion,
            partial(self._place, part.dims, own.shape, region),
        )

    def _place(self, dims: Sequence[str], shape: tuple[int, ...], region: Box, position: int) -> str:
        at = {
            dim: region.get(dim, range(1)).start + int(k)
            for dim, k in zip(dims, np.unravel_index(position, shape) if shape else (), strict=True)
        }
        return ", ".join(
            f"{dim}={label_text(self.labels[dim][k] if dim in self.labels else k)}" for dim, k in at.items()
        )


def with_gaps(arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """In a file, a NaN is a gap."""
    return {name: Masked(each) if np.isnan(each).any() else each for name, each in arrays.items()}


def _overlap(points: range, others: range) -> range:
    return range(max(points.start, others.start), min(points.stop, others.stop))
