"""Libraries that are installed only with one of the project's extras."""

from importlib import import_module
from typing import Any, Literal

from pgnn_dsl.diagnostics.errors import Error

Extra = Literal["files", "plot", "lake", "editor"]


class MissingExtraError(Error, ImportError):
    """An optional library is needed and is not installed."""


def require(module: str, extra: Extra, purpose: str) -> Any:
    """The imported module. `purpose` starts the message if it is missing, as in "reading Parquet"."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{purpose} needs {(error.name or module).partition('.')[0]}; "
            f'in your clone of pgnn-dsl, run: pip install ".[{extra}]"'
        ) from None
