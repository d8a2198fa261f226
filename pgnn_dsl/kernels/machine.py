"""The processor, and the native libraries that kernels call."""

import ctypes
from dataclasses import dataclass
from functools import cache

import llvmlite.binding as llvm

# A processor feature, the bytes of its vectors, and how SLEEF names its functions for them.
_VECTORS = (("avx512f", 64, "avx512f"), ("avx2", 32, "avx2"), ("neon", 16, "advsimd"))


@dataclass(frozen=True)
class Machine:
    cpu: str
    features: str
    vector_bytes: int
    sleef_suffix: str
    library: ctypes.CDLL | None  # torch's own, which holds SLEEF's vector functions and links to OpenMP.

    def width(self, is_double: bool) -> int:
        return self.vector_bytes // (8 if is_double else 4)

    def address(self, symbol: str) -> int | None:
        return ctypes.cast(getattr(self.library, symbol, 0), ctypes.c_void_p).value

    def vector_function(self, name: str, is_double: bool) -> str | None:
        # The largest error, in tenths of the last place. These are the ones that torch's own vectors use.
        error = 35 if name in ("sin", "cos") and not is_double else 10
        symbol = f"Sleef_{name}{'d' if is_double else 'f'}{self.width(is_double)}_u{error}{self.sleef_suffix}"
        return symbol if self.address(symbol) else None

    @property
    def has_threads(self) -> bool:
        return self.address("GOMP_parallel") is not None


@cache
def this_machine(library_path: str | None) -> Machine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features()
    vector_bytes, suffix = next(
        ((size, suffix) for name, size, suffix in _VECTORS if features.get(name)), (16, "none")
    )
    library = ctypes.CDLL(library_path) if library_path else None
    return Machine(llvm.get_host_cpu_name(), features.flatten(), vector_bytes, suffix, library)
