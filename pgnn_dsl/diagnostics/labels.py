"""How a place on an axis is shown: a number, a name or a date."""

import datetime
import math
from typing import Any

import numpy as np


def as_label(value: Any) -> Any:
    """An element of an array, as Python's own type."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()  # In nanoseconds it would be an int.
    if isinstance(value, np.floating):
        return float(str(value))  # 0.1 in float32 is still 0.1.
    return value.item() if isinstance(value, np.generic) else value


def as_json(value: Any) -> Any:
    """A number that is not finite is None, and a date is text."""
    value = as_label(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return value if isinstance(value, int | float | str | dict | None) else str(value)


def label_text(value: Any) -> str:
    plain = as_json(value)
    text = f"{plain:.12g}" if isinstance(plain, float) else str(value if plain is None else plain)
    return text if text.isprintable() else repr(text)  # Data must not steer a terminal.
