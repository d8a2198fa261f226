"""The exceptions that users see."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pgnn_dsl.diagnostics.diagnostic import Diagnostic, Fault
from pgnn_dsl.diagnostics.render import render_all


class Error(Exception):
    """Anything that pgnn_dsl refuses."""


class CheckError(Error):
    """A .pgc file has faults; `diagnostics` lists them."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = list(diagnostics)

    def __str__(self) -> str:
        return render_all(self.diagnostics)


class InputError(Error):
    """An input or an argument is missing, unknown or of the wrong shape."""


class ProjectionError(Error):
    """No point that obeys the constraints was found."""


@contextmanager
def as_check_error() -> Iterator[None]:
    """For a fault that is found before checking starts, as in a file that cannot be read."""
    try:
        yield
    except Fault as fault:
        raise CheckError([fault.diagnostic]) from None
