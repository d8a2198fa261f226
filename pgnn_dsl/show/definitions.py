"""What a `def` without arguments works out to."""

from pgnn_dsl.semantics.elaborator import Elaborator
from pgnn_dsl.semantics.scope import Scope
from pgnn_dsl.semantics.values import Value
from pgnn_dsl.syntax import limits, nodes


def value_of(definition: nodes.Definition, elaborator: Elaborator) -> Value | None:
    """None if it has a fault, or an index whose axis only its caller knows."""
    tables = elaborator.tables
    with limits.deep_recursion(), tables.faults.recording():
        if definition not in tables.refused and None not in (axes := elaborator.names.head_axes(definition)):
            return elaborator.names.expand(definition, axes, Scope(counts=True))[1]
    return None
