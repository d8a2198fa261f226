"""Which input each of a caller's names stands for."""

from collections.abc import Mapping
from typing import Any

from pgnn_dsl.diagnostics.diagnostic import did_you_mean
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.runtime.inputs.masks import Masked
from pgnn_dsl.semantics.program import Input, Program
from pgnn_dsl.syntax.literals import canonical_name

DATASET = "(dataset)"  # The key of an xarray Dataset among the inputs, until its variables are picked.


def merged(mapping: Mapping[str, Any] | None, keywords: dict[str, Any]) -> dict[str, Any]:
    if mapping is None:
        return keywords
    if not hasattr(mapping, "keys"):
        raise InputError(
            f"pass inputs by name, as in laws(T=T) or laws({{'T': T}}), not as a {type(mapping).__name__}"
        )
    return {DATASET: mapping, **keywords} if hasattr(mapping, "data_vars") else {**mapping, **keywords}


def is_labelled(value: Any) -> bool:
    """Whether it is an xarray object, masked or not."""
    kind = type(value.values if isinstance(value, Masked) else value)
    return hasattr(kind, "coords") and hasattr(kind, "dims")


def declared_input(program: Program, key: object, advice: str = "") -> Input:
    name = canonical_name(str(key))
    if name in program.inputs:
        return program.inputs[name]
    hint = did_you_mean(
        name, program.inputs, f"the inputs are {', '.join(list(program.inputs)[:50]) or 'none'}"
    )
    if name in program.constants:
        hint = f"it is a `const`, which load(..., constants={{'{name}': ...}}) sets"
    elif name in program.params:
        hint = "it is a `param`, which is learned"
    raise InputError(f"`{key}` is not an input of these laws; {hint}{advice}")
