"""Audits and repairs a file of any format."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pgnn_dsl.audit.arrays import audit_arrays
from pgnn_dsl.audit.dimensions import as_table
from pgnn_dsl.audit.request import Audit, Request
from pgnn_dsl.audit.tables import audit_table
from pgnn_dsl.data.failures import explained
from pgnn_dsl.data.files.datasets import Archive, Store
from pgnn_dsl.data.files.opening import atomically, format_of, open_file, reading
from pgnn_dsl.data.matching import read_inputs, used_axes
from pgnn_dsl.diagnostics.diagnostic import did_you_mean
from pgnn_dsl.diagnostics.errors import InputError, ProjectionError
from pgnn_dsl.reports.page import page_html
from pgnn_dsl.runtime.constraints import Constraints
from pgnn_dsl.runtime.inputs import declared_input
from pgnn_dsl.runtime.loading import load


def load_laws(path: str, constants: Mapping[str, Any], only: Sequence[str]) -> Constraints:
    laws = load(path, constants=constants, backend="torch")
    known = [each.name for each in laws.program.constraints]
    for name in (name for name in only if name not in known):
        hint = did_you_mean(name, known, f"the constraints are: {', '.join(known[:50])}")
        raise InputError(f"no constraint is called `{name}`; {hint}")
    if only:
        chosen = tuple(each for each in laws.program.constraints if each.name in only)
        laws.evaluator = laws.evaluator.for_program(replace(laws.program, constraints=chosen))
    return laws


def audit(laws: Constraints, path: Path, request: Request) -> Audit:
    """Raises InputError if the file cannot be read, or nothing in it can be checked."""
    program = laws.program
    _require_auditable(laws)
    names = [*used_axes(program), *(each.name for each in read_inputs(program))]
    wanted = [
        *request.columns.values(),
        *request.by,
        *(name for name in names if name not in request.columns),
    ]
    try:
        file = open_file(path, wanted, request.sheet)
        if isinstance(file, Store | Archive):
            with reading(path):
                table = as_table(program, file, {**request.columns, **{name: name for name in request.by}})
            found = (
                audit_table(laws, path, table, request) if table else audit_arrays(laws, path, file, request)
            )
        else:
            found = audit_table(laws, path, file, request)
        if not any(each.count for each in found.report.values()):
            raise InputError("\n".join(["nothing could be checked.", *found.notes]))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    params = ", ".join(f"{name} = {value.item():.6g}" for name, value in laws.params.items())
    return replace(found, notes=found.notes + [f"Params have their initial values: {params}."] * bool(params))


def repair(
    laws: Constraints, found: Audit, path: Path, request: Request, output: Path, adjust: Sequence[str]
) -> str:
    """Writes the nearest data that obeys the laws, if its own audit agrees, and says what changed."""
    for survey in (each for each in found.surveys if each.fill):
        raise InputError(f"a repair would treat {survey.fill} as a measurement. {survey.text()}")
    with atomically(output) as draft:
        with explained(f"cannot write {output}"):
            changes = found.write_repair(draft, adjust)
        is_same_format = format_of(draft) == format_of(path)
        again = audit(
            laws, draft, replace(request, sheet=request.sheet if is_same_format else None, client=None)
        )
        if not again.report.ok:
            raise ProjectionError(
                "rounded to the file's precision and units, the repair would still violate the laws; "
                f"give the constraint a `tol`:\n{again.report!r}"
            )
    units = {name: laws.program.inputs[name].unit for name in changes}
    told = [
        f"{count:,} value{'s' * (count != 1)} of {found.report.titles[name]!r}"
        + f", by at most {largest:.4g} {units[name].difference if units[name] else ''}".rstrip() * bool(count)
        for name, (count, largest) in changes.items()
    ]
    return f"Wrote {output}, which changes {'; '.join(told)}."


def adjusted(laws: Constraints, named: Sequence[str]) -> list[str]:
    """The inputs that a repair may change. Unless they are named, there must be one clear choice."""
    program = laws.program
    read = [each.name for each in read_inputs(program)]
    if named:
        names = [declared_input(program, name).name for name in named]
        for name in (name for name in names if name not in read):
            raise InputError(f"no constraint reads `{name}`, so there is nothing to adjust it for")
        return names
    coordinates = {axis.coordinate for axis in program.axes.values()}
    free = [
        each.name for each in read_inputs(program) if each.kind == "real" and each.name not in coordinates
    ]
    if len(free) != 1:
        raise InputError(f"say with --adjust which of these a repair may change: {', '.join(free)}")
    return free


def _require_auditable(laws: Constraints) -> None:
    if not laws.program.constraints:
        raise InputError("the laws hold no constraint, so nothing could be checked")
    for constraint in laws.program.constraints:
        for access in (each for each in constraint.accesses if each.by):
            raise InputError(
                f"`{constraint.name}` differentiates `{access.name}` by the input `{access.by[0]}`, "
                f"which takes a model, not a file; make `{access.by[0]}` an axis with `at` or `step`, "
                "or pick other constraints with --only"
            )
        if not laws.program.inputs.keys() & set(constraint.reads):
            raise InputError(f"`{constraint.name}` reads no data; pick the others with --only")


def write_page(laws: Constraints, found: Audit, title: str, output: Path) -> None:
    spans = {each.name: each.span for each in laws.program.constraints}
    texts = {name: span.source.text[span.start : span.end] for name, span in spans.items()}
    page = page_html(found.report, title, found.verdict, found.remarks, texts)
    with atomically(output) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
