"""All that can be said of a file without data: its errors or, if it has none, its warnings."""

from dataclasses import dataclass

from pgnn_dsl.diagnostics.diagnostic import Diagnostic
from pgnn_dsl.diagnostics.errors import CheckError
from pgnn_dsl.diagnostics.source import Source
from pgnn_dsl.semantics.checker import check
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.syntax.bundle import Bundle


@dataclass(frozen=True)
class Review:
    program: Program | None  # None if a diagnostic is an error.
    diagnostics: list[Diagnostic]


def review(source: Source) -> Review:
    """Never raises for what a file holds. A diagnostic may lie in a file that `source` uses."""
    try:
        program = check(Bundle(source))
    except CheckError as error:
        return Review(None, error.diagnostics)
    return Review(program, [])
