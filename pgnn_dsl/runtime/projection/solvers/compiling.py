"""Compiles a solver's loops at their first use."""

from collections.abc import Callable

import numba


def compiled(function: Callable) -> Callable:
    try:
        return numba.njit(function, cache=True, error_model="numpy")
    except RuntimeError:  # No folder for its cache can be written.
        return numba.njit(function, error_model="numpy")
