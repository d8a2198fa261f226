"""`pgnn-dsl check`: every error and warning of some files, without data and without torch."""

import argparse
import gc
import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pgnn_dsl.diagnostics.diagnostic import Diagnostic, Fault, counted
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.diagnostics.render import printable, render
from pgnn_dsl.syntax.files import find_source, library
from pgnn_dsl.syntax.limits import without_collection

if TYPE_CHECKING:
    from pgnn_dsl.lint.review import Review


def register(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser("check", help="find the errors and likely mistakes of .pgc files")
    parser.add_argument("paths", nargs="+", metavar="FILE_OR_FOLDER", help="or the name of a bundled file")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    parser.set_defaults(run=run)


@without_collection()
def run(args: argparse.Namespace) -> int:
    from pgnn_dsl.lint.summary import summary

    files = list(dict.fromkeys(file for name in args.paths for file in _files(name)))
    found: dict[tuple, Diagnostic] = {}
    for file in files:
        result = _review(file)
        # A file that several others use is reported once.
        new = {key: each for each in result.diagnostics if (key := _identity(each)) not in found}
        found |= new
        if args.format == "text":
            for diagnostic in new.values():
                print(render(diagnostic), end="\n\n")
            if result.program:
                print(*map(printable, [f"{file}:", *summary(result.program)]), sep="\n", end="\n\n")
    tally = Counter(each.severity for each in found.values())
    if args.format == "json":
        print(json.dumps({"diagnostics": [each.to_dict() for each in found.values()]}, indent=2))
    else:
        verdict = ", ".join(counted(count, kind) for kind, count in sorted(tally.items())) or "no problems"
        print(f"{verdict} in {counted(len(files), 'file')}")
    gc.freeze()  # Or Python would collect all of SymPy as it exits, which takes a tenth of a second.
    return 1 if tally["error"] or (args.strict and tally["warning"]) else 0


def _files(name: str) -> list[str]:
    path = Path(name)
    if path.is_dir():
        # Hidden folders hold other people's files, as .venv does.
        visible = (each for each in path.rglob("*.pgc") if not _is_hidden(each.relative_to(path)))
        if files := sorted(str(each) for each in visible if each.is_file()):
            return files
    if path.is_dir() and name not in library():
        raise InputError(f"the folder `{name}` holds no .pgc file")
    if not path.exists():
        _must_be_bundled(name)
    return [name]


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _must_be_bundled(name: str) -> None:
    try:
        find_source(name)
    except Fault as fault:
        raise InputError(f"{fault.diagnostic.message}; {fault.diagnostic.hint}") from None


def _review(file: str) -> "Review":
    from pgnn_dsl.lint.review import Review, review

    try:
        return review(find_source(file))
    except Fault as fault:
        return Review(None, [fault.diagnostic])


def _identity(diagnostic: Diagnostic) -> tuple:
    span = diagnostic.span
    return span.source.path or span.source.name, span.start, diagnostic.code, diagnostic.message
