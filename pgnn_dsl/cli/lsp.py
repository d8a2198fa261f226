"""`pgnn-dsl lsp`: the language server, on standard input and output."""

import argparse
from typing import Any

from pgnn_dsl import __version__
from pgnn_dsl.diagnostics.extras import require


def register(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser("lsp", help="run the language server, for an editor")
    parser.add_argument("--stdio", action="store_true", help="the only transport; some editors pass this")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    require("pygls", "editor", "the language server")
    from pgnn_dsl.editor.server import Server

    Server(__version__).start_io()
    return 0
