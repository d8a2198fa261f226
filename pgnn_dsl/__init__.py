"""Write physical laws in a small text file and make any PyTorch model obey them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pgnn_dsl.diagnostics.errors import CheckError, Error, InputError, ProjectionError

if TYPE_CHECKING:
    from pgnn_dsl.data.tables import read_table as read_table
    from pgnn_dsl.runtime.constraints import Constraints as Constraints
    from pgnn_dsl.runtime.inputs.masks import masked as masked
    from pgnn_dsl.runtime.loading import load as load
    from pgnn_dsl.runtime.loading import loads as loads
    from pgnn_dsl.training.guided import attach as attach
    from pgnn_dsl.training.regularization import regularization as regularization

__version__ = "0.1.0"

# Imported on first use, so that `pgnn-dsl check` never waits for torch.
_HOMES = {
    "load": "runtime.loading",
    "loads": "runtime.loading",
    "Constraints": "runtime.constraints",
    "masked": "runtime.inputs.masks",
    "attach": "training.guided",
    "regularization": "training.regularization",
    "read_table": "data.tables",
}
__all__ = ["CheckError", "Error", "InputError", "ProjectionError"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pgnn_dsl' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"pgnn_dsl.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
