"""The `with` clause of a statement."""

from collections.abc import Sequence

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault, did_you_mean
from pgnn_dsl.semantics.faults import Faults
from pgnn_dsl.semantics.namespace import check_distinct
from pgnn_dsl.semantics.numbers import fraction
from pgnn_dsl.semantics.values import Value
from pgnn_dsl.syntax import nodes


def by_name(options: tuple[nodes.Option, ...], known: Sequence[str], faults: Faults) -> dict[str, nodes.Node]:
    def check(option: nodes.Option) -> tuple[str, nodes.Node]:
        name = option.name.text
        if name not in known:
            hint = did_you_mean(name, known, f"the options here are {', '.join(known)}")
            raise Fault(Code.UNKNOWN_OPTION, f"`{name}` is not an option here", option.name.span, hint)
        return name, option.value

    check_distinct([option.name for option in options])
    return dict(faults.each(check, options))


def as_float(value: Value) -> float:
    return float(fraction(value.expr))
