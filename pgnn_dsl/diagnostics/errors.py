"""The exceptions that users see."""

from collections.abc import Sequence

from pgnn_dsl.diagnostics.diagnostic import Diagnostic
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
