"""The `pgnn-dsl` command."""

import argparse
import os
import sys
from collections.abc import Sequence

from pgnn_dsl import __version__
from pgnn_dsl.cli import audit, check, example, library, lsp, show
from pgnn_dsl.diagnostics.errors import CheckError, Error

COMMANDS = (check, audit, show, example, library, lsp)  # Each imports what is slow only when it runs.


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="pgnn-dsl", description="Physical laws for PyTorch models.")
    parser.add_argument("--version", action="version", version=f"pgnn-dsl {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        command.register(subparsers)
    args = parser.parse_args(arguments)
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")  # Not every terminal has ρ and °.
    try:
        status = args.run(args)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (Error, OSError) as error:
        print(error if isinstance(error, CheckError) else f"pgnn-dsl: error: {error}", file=sys.stderr)
        return 2
