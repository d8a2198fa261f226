"""Inputs that arrive normalised."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.runtime.inputs.names import declared_input
from pgnn_dsl.runtime.inputs.tensors import as_tensor
from pgnn_dsl.semantics.program import Program


@dataclass(frozen=True)
class Scaling:
    """Each is a number, or a float64 tensor that runs along the input's last dimensions."""

    mean: float | Tensor
    std: float | Tensor

    def restore(self, normalized: Tensor) -> Tensor:
        return normalized * like(self.std, normalized) + like(self.mean, normalized)

    def check_shape(self, name: str, shape: tuple[int, ...]) -> None:
        for own in (each.shape for each in (self.mean, self.std) if isinstance(each, Tensor)):
            pairs = zip(own[::-1], shape[::-1], strict=False)
            if len(own) > len(shape) or any(mine not in (1, theirs) for mine, theirs in pairs):
                raise InputError(
                    f"normalized: the mean and std of `{name}` have shape {list(own)}, "
                    f"which is not how its shape {list(shape)} ends"
                )


def like(value: float | Tensor, other: Tensor) -> float | Tensor:
    return value.to(other) if isinstance(value, Tensor) else value


def scalings_of(program: Program, normalized: Mapping[str, Any]) -> dict[str, Scaling]:
    scalings = {}
    for name, given in normalized.items():
        if declared_input(program, name).kind != "real":
            raise InputError(f"normalized: `{name}` holds conditions or indices, which are never normalised")
        if hasattr(given, "inverse_transform"):
            given = _mean_and_std(name, given)
        if not isinstance(given, tuple | list) or len(given) != 2:
            raise InputError(f"normalized: `{name}` needs (mean, std), or a fitted scikit-learn scaler")
        mean, std = (
            as_tensor(each, f"the mean or std of `{name}`").detach().cpu().double() for each in given
        )
        if not (mean.isfinite().all() and std.isfinite().all() and (std > 0).all()):
            raise InputError(f"normalized: `{name}` needs a finite mean and a positive std, not {given}")
        scalings[name] = Scaling(
            *(each.item() if each.numel() == 1 else each.clone() for each in (mean, std))
        )
    return scalings


def _mean_and_std(name: str, scaler: Any) -> tuple[np.ndarray, np.ndarray]:
    """From what it does, since each scaler names these differently."""
    if not hasattr(scaler, "n_features_in_"):
        raise InputError(f"normalized: the scaler of `{name}` has not been fitted")
    probes = np.outer([0, 1, 0.3, -2.5, 7], np.ones(scaler.n_features_in_))
    with warnings.catch_warnings(action="ignore"):  # About the column names that the probes lack.
        restored = np.asarray(scaler.inverse_transform(probes.copy()), dtype=np.float64)
    mean, std = restored[0], restored[1] - restored[0]
    if not np.allclose(restored, mean + std * probes, rtol=1e-9, atol=1e-9 * np.abs(std).max()):
        kind = type(scaler).__name__
        raise InputError(
            f"normalized: the {kind} of `{name}` does more than shift and scale; undo it yourself"
        )
    return mean, std
