"""Inputs with gaps."""

from typing import Any, NamedTuple


class Masked(NamedTuple):
    values: Any
    valid: Any = None


def masked(values: Any, valid: Any = None) -> Masked:
    """An input whose elements count only where `valid` is true; by default, where they are not NaN."""
    return Masked(values, valid)
