"""What a file may ask for. Past these it is refused before any slow work starts."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

FILE_BYTES = 1 << 20
NESTING = 100
USE_CHAIN = 32
EXPONENT = 1_000
EXPANDED_NODES = 1_000_000
EXPANDED_DEPTH = 600  # Room for NESTING brackets that each hold a condition, a sum, a product and a call.
DERIVATIVE_NODES = 100_000
DERIVATIVE_ORDER = 8
INDICES = 32  # Of one input, definition or `over`; a tensor has at most 64 dimensions.
SUBSCRIPT = 1 << 31
ERRORS = 200


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Passes recurse a few frames per level of an expression, whose depth EXPANDED_DEPTH bounds."""
    before = sys.getrecursionlimit()
    needed = 40 * EXPANDED_DEPTH
    if before >= needed:
        yield
        return
    sys.setrecursionlimit(needed)
    try:
        yield
    finally:
        sys.setrecursionlimit(before)


@contextmanager
def without_collection() -> Iterator[None]:
    """Checking makes many objects and frees few, so that collecting would take a third of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
