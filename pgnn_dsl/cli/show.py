"""`pgnn-dsl show`: what a file means, as mathematics, LaTeX or a torch module."""

import argparse
import sys
from typing import Any


def register(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser("show", help="print a file as mathematics, LaTeX or a torch module")
    parser.add_argument("file", metavar="FILE", help="a .pgc file, or the name of a bundled one")
    parser.add_argument(
        "--as", dest="form", choices=("math", "latex", "torch"), default="math", help="default: math"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from pgnn_dsl.diagnostics.errors import as_check_error
    from pgnn_dsl.semantics.checker import check
    from pgnn_dsl.show.latex import Latex
    from pgnn_dsl.show.methods import methods
    from pgnn_dsl.show.notation import Notation
    from pgnn_dsl.show.torch_module import as_torch
    from pgnn_dsl.syntax.bundle import Bundle
    from pgnn_dsl.syntax.files import find_source

    with as_check_error():
        bundle = Bundle(find_source(args.file))
    if args.form == "torch":
        text = as_torch(check(bundle))
    else:
        text = methods(bundle, Latex() if args.form == "latex" else Notation())
    # As bytes, so that `> laws.py` is UTF-8 whatever the terminal's encoding is.
    sys.stdout.buffer.write(text.encode())
    return 0
