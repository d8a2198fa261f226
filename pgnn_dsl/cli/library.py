"""`pgnn-dsl library`: list the bundled constraint files, or print one to start from."""

import argparse
import sys
from itertools import groupby
from pathlib import Path
from typing import Any

from pgnn_dsl.diagnostics.diagnostic import did_you_mean
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.syntax.files import library


def register(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser("library", help="list the bundled files, or print one to start from")
    parser.add_argument("name", nargs="?", metavar="NAME", help="the file to print")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if args.name is None:
        _list()
    else:
        # As bytes, so that `> mine.pgc` is UTF-8 whatever the terminal's encoding is.
        sys.stdout.buffer.write(_find(args.name).read_bytes())
    return 0


def _list() -> None:
    width = max(map(len, library()))
    for field, paths in groupby(library().values(), key=lambda path: path.parent.name):
        print(field)
        for path in paths:
            summary = path.read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")
            print(f"  {path.stem:<{width}}  {summary}")
    print("\nCopy one with: pgnn-dsl library NAME > my_laws.pgc")


def _find(name: str) -> Path:
    stem = name.removesuffix(".pgc")
    for path in library().values():
        if stem in (path.stem, f"{path.parent.name}/{path.stem}"):
            return path
    hint = did_you_mean(stem, library(), "`pgnn-dsl library` lists them")
    raise InputError(f"no bundled file is called `{name}`; {hint}")
