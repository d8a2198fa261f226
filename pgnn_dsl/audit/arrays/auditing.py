"""Audits the arrays of a netCDF, Zarr or npz file."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from pathlib import Path

import numpy as np

from pgnn_dsl.audit.arrays.dimensions import Matched, match
from pgnn_dsl.audit.arrays.regions import Job, with_gaps
from pgnn_dsl.audit.arrays.scheduling import judge_all
from pgnn_dsl.audit.request import Audit, Change, Request, changes_between
from pgnn_dsl.data.files.datasets import Archive, Store
from pgnn_dsl.data.files.opening import format_of, reading
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.reports.instances import Field
from pgnn_dsl.reports.report import Outcome, Report
from pgnn_dsl.runtime.constraints import Constraints
from pgnn_dsl.runtime.reporting.showing import labels_by_place, main_input, unit_text

MOST_REPAIRED = 20_000_000  # Values, which a repair holds in memory many times over.
_LONGEST_PROFILE = 1_000_000


def audit_arrays(laws: Constraints, path: Path, file: Store | Archive, request: Request) -> Audit:
    with reading(path):
        matched = match(laws.program, file, request)
    jobs, outcomes, notes = _jobs(laws, matched), {}, list(matched.notes)
    work = [(job, region) for job in jobs for region in job.regions()]
    results = judge_all(work, request)
    for job in jobs:
        pieces = [
            each for (own, _), (found, _) in zip(work, results, strict=True) if own is job for each in found
        ]
        if not pieces:
            raise InputError(f"`{job.name}` could not be checked: its arrays are empty")
        outcomes[job.name] = _described(Outcome.merged(pieces), job)
        if not outcomes[job.name].count:
            notes.append(f"`{job.name}` could not be checked: gaps or its `where` leave no instance.")
    surveys = [reduce(add, (found[name] for _, found in results if name in found)) for name in matched.names]
    notes += [
        f"{each.title!r} lacks {each.gaps:,} of its {each.count:,} values; what reads a gap is left out."
        for each in surveys
        if each.gaps
    ]
    grid_parts = {name: part for job in jobs for name, part in job.grid.parts.items()}
    notes += [
        f"Converted {matched.names[n]!r} to {laws.program.inputs[n].unit}."
        for n, p in grid_parts.items()
        if p.conversion
    ]
    shapes = (
        f"{matched.names[name]!r} ({', '.join(f'{d}: {n:,}' for d, n in each.sizes.items())})"
        for name, each in matched.variables.items()
    )
    report = Report(outcomes.values(), matched.dims | matched.names)
    return Audit(
        report,
        [f"Read {', '.join(shapes)}.", *notes],
        surveys,
        partial(_write_repair, laws, path, file, matched),
    )


def _jobs(laws: Constraints, matched: Matched) -> list[Job]:
    jobs: list[Job] = []
    for constraint in laws.program.constraints:
        grid = matched.grid(replace(laws.program, constraints=(constraint,)))
        surveyed = [name for name in grid.parts if all(name not in job.surveyed for job in jobs)]
        jobs.append(Job(laws, constraint.name, grid, matched.names, matched.labels, surveyed))
        jobs[-1].ranges  # noqa: B018  An axis that is too short is refused before anything is read.
    return jobs


def _described(outcome: Outcome, job: Job) -> Outcome:
    """With its worst profiles, and with coordinates for places."""
    places = outcome.instances.places
    labels = labels_by_place(places, job.ranges, job.grid.dims, job.labels)
    return replace(outcome.at(places, labels), shown=_worst_profiles(outcome, job))


def _worst_profiles(outcome: Outcome, job: Job) -> Field | None:
    source = main_input(job.program, job.program.constraints[0])
    if source is None or job.sizes[source.axes[-1]] > _LONGEST_PROFILE:
        return None
    dims = job.grid.parts[source.name].dims
    *across, along = *dims[: len(dims) - len(source.axes)], *source.axes
    worst = outcome.instances.worst_profiles(across)
    if not worst:
        return None
    boxes = [{dim: range(k, k + 1) for dim, k in zip(dims, place.values(), strict=False)} for place in worst]
    values = np.stack([job.grid.read(source.name, box).ravel() for box in boxes]).astype(float)
    places = {name: np.array([[place[name]] for place in worst]) for name in across}
    return Field(source.name, unit_text(source), values, places | {along: np.arange(values.shape[1])})


def _write_repair(
    laws: Constraints,
    path: Path,
    file: Store | Archive,
    matched: Matched,
    output: Path,
    adjust: Sequence[str],
) -> dict[str, Change]:
    if format_of(output) != format_of(path):
        raise InputError(
            f"the repair of {format_of(path)} data is {format_of(path)} too; end its name in {path.suffix}"
        )
    if (size := sum(each.size for each in matched.variables.values())) > MOST_REPAIRED:
        raise InputError(
            f"a repair takes up to {MOST_REPAIRED:,} values, and these are {size:,}; repair it in parts"
        )
    grid = matched.grid(laws.program)
    given = {name: grid.read(name, {}) for name in grid.parts}
    arrays, summary = {}, {}
    for name, projected in laws.project(with_gaps(given), adjust=adjust).items():
        new = projected.detach().numpy()
        is_changed, summary[name] = changes_between(given[name], new)
        arrays[matched.names[name]] = grid.stored(name, new, is_changed)
    file.write(output, arrays)
    return summary
