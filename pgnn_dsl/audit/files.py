"""Audits and repairs a file of any format."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pgnn_dsl.audit.arrays.dimensions import as_table
from pgnn_dsl.audit.laws import Laws
from pgnn_dsl.audit.request import Audit, Request
from pgnn_dsl.audit.tables import audit_table
from pgnn_dsl.data.failures import explained
from pgnn_dsl.data.files.datasets import Archive, Store
from pgnn_dsl.data.files.opening import atomically, format_of, open_file, reading
from pgnn_dsl.data.matching import read_inputs, used_axes
from pgnn_dsl.diagnostics.diagnostic import counted
from pgnn_dsl.diagnostics.errors import InputError, ProjectionError
from pgnn_dsl.reports.page import page_html


def audit(laws: Laws, path: Path, request: Request) -> Audit:
    """Raises InputError if the file cannot be read, or nothing in it can be checked."""
    try:
        found = _audit_by_format(laws, path, request)
        if not any(each.count for each in found.report.values()):
            raise InputError("\n".join(["nothing could be checked.", *found.notes]))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    params = ", ".join(f"{name} = {each.initial:.6g}" for name, each in laws.program.params.items())
    return replace(found, notes=found.notes + [f"Took {params}; --param sets a param."] * bool(params))


def _audit_by_format(laws: Laws, path: Path, request: Request) -> Audit:
    program = laws.program
    names = [*used_axes(program), *(each.name for each in read_inputs(program))]
    columns = {name: name for name in (*names, *request.by)} | dict(request.columns)
    file = open_file(path, list(columns.values()), request.sheet)
    if not isinstance(file, Store | Archive):
        return audit_table(laws, path, file, request)
    with reading(path):
        table = as_table(program, file, {name: name for name in request.by} | dict(request.columns))
    if table is not None:
        return audit_table(laws, path, table, request)
    module = laws.module
    from pgnn_dsl.audit.arrays.auditing import audit_arrays  # It imports torch.

    return audit_arrays(module, path, file, request)


def repair(
    laws: Laws, found: Audit, path: Path, request: Request, output: Path, adjust: Sequence[str]
) -> str:
    """Writes the nearest data that obeys the laws, if its own audit agrees, and says what changed."""
    if survey := next((each for each in found.surveys if each.fill), None):
        raise InputError(f"a repair would treat {survey.fill} as a measurement. {survey.text()}")
    with atomically(output) as draft:
        with explained(f"cannot write {output}"):
            changes = found.write_repair(draft, adjust)
        sheet = request.sheet if format_of(draft) == format_of(path) else None
        again = audit(laws, draft, replace(request, sheet=sheet, client=None)).report
        if not again.ok:
            raise ProjectionError(
                "rounded to the file's precision and units, the repair would still violate the laws; "
                f"give the constraint a `tol`:\n{again!r}"
            )
    told = []
    for name, (count, largest) in changes.items():
        size = f", by at most {largest:.4g} {laws.program.inputs[name].unit or ''}".rstrip()
        told.append(f"{counted(count, 'value')} of {found.report.titles[name]!r}{size * bool(count)}")
    return f"Wrote {output}, which changes {'; '.join(told)}."


def write_page(laws: Laws, found: Audit, title: str, output: Path) -> None:
    spans = {each.name: each.span for each in laws.program.constraints}
    texts = {name: span.source.text[span.start : span.end] for name, span in spans.items()}
    page = page_html(found.report, title, found.verdict, found.remarks, texts)
    with atomically(output) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
