"""`load` and `loads`."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from pgnn_dsl.diagnostics.errors import InputError, as_check_error
from pgnn_dsl.diagnostics.source import Source
from pgnn_dsl.runtime.constraints import Constraints
from pgnn_dsl.runtime.schedule import Backend
from pgnn_dsl.syntax.bundle import Bundle
from pgnn_dsl.syntax.files import find_source


def load(
    path: str | os.PathLike[str],
    *,
    constants: Mapping[str, float] | None = None,
    functions: Mapping[str, Callable[..., Tensor]] | None = None,
    normalized: Mapping[str, Any] | None = None,
    backend: Backend = "auto",
) -> Constraints:
    """The laws in a .pgc file, or in the bundled file of this name.

    Args:
        constants: Other values for the file's `const`s, in their declared units.
        functions: An elementwise torch function for each `extern`.
        normalized: `(mean, std)`, or a fitted scikit-learn scaler, for each input that arrives normalised.
        backend: "torch" for plain operations, "fused" for generated kernels, "auto" for the faster.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"`load` takes a path or the name of a bundled file, not {type(path).__name__}")
    with as_check_error():
        source = find_source(path if isinstance(path, str) else Path(path))
    return Constraints(Bundle(source), constants or {}, functions or {}, normalized or {}, backend)


def loads(
    text: str,
    *,
    constants: Mapping[str, float] | None = None,
    functions: Mapping[str, Callable[..., Tensor]] | None = None,
    normalized: Mapping[str, Any] | None = None,
    backend: Backend = "auto",
) -> Constraints:
    """The laws in this text. The options are those of `load`."""
    if not isinstance(text, str):
        raise InputError(f"`loads` takes the laws as a str, not {type(text).__name__}; `load` reads a file")
    return Constraints(Bundle(Source(text)), constants or {}, functions or {}, normalized or {}, backend)
