"""Other libraries' failures, as one line."""

from collections.abc import Iterator
from contextlib import contextmanager

from pgnn_dsl.diagnostics.errors import Error, InputError


@contextmanager
def explained(problem: str) -> Iterator[None]:
    """For calls that read a user's file: each library has exceptions of its own for a damaged one."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0] or type(error).__name__
        raise InputError(f"{problem}: {reason}") from error
