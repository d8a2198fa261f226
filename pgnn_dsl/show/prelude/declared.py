"""The tables that `show --as torch` writes for each file.

Nothing in this folder is imported. Its other files are the source from which an exported module takes the
functions and classes that it needs, so they may use only torch, the standard library and these tables.
"""

from collections.abc import Callable

INPUTS: dict[str, tuple[str, ...]] = {}
BOOL_INPUTS: tuple[str, ...] = ()
INDEX_INPUTS: dict[str, str] = {}
PARAMS: dict[str, tuple[float, float | None, float | None]] = {}
EXTERNS: tuple[str, ...] = ()
DERIVATIVES: tuple[str, ...] = ()
CONSTRAINTS: dict[str, tuple[Callable, float, str, tuple[str, ...]]] = {}
DIMS: int = 1
NEEDS_FLOAT64: bool = False
