"""All that can be said of a file without data: its errors or, if it has none, its warnings."""

from dataclasses import dataclass
from itertools import chain, islice

from pgnn_dsl.diagnostics.diagnostic import Diagnostic
from pgnn_dsl.diagnostics.errors import CheckError
from pgnn_dsl.diagnostics.source import Source
from pgnn_dsl.lint.balance import drowned_terms
from pgnn_dsl.lint.conversions import lost_conversions
from pgnn_dsl.lint.domains import outside_domains
from pgnn_dsl.lint.truth import foregone
from pgnn_dsl.lint.unused import unused_inputs
from pgnn_dsl.semantics.checker import check, in_order
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.syntax import limits
from pgnn_dsl.syntax.bundle import Bundle


@dataclass(frozen=True)
class Review:
    program: Program | None  # None if a diagnostic is an error.
    diagnostics: list[Diagnostic]


def review(source: Source) -> Review:
    """Never raises for what a file holds. A diagnostic may lie in a file that `source` uses."""
    bundle = Bundle(source)
    try:
        program = check(bundle)
    except CheckError as error:
        return Review(None, error.diagnostics)
    return Review(program, _warnings(program, bundle))


def _warnings(program: Program, bundle: Bundle) -> list[Diagnostic]:
    with limits.deep_recursion(), limits.without_collection():
        found = chain(
            unused_inputs(program, bundle.main),
            lost_conversions(program, bundle),
            foregone(program),
            outside_domains(program),
            drowned_terms(program),
        )
        return in_order(list(islice(found, limits.ERRORS)))
