"""From LLVM's text to a function that can be called, by way of a cache on disk."""

import hashlib
import os
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import llvmlite.binding as llvm
import platformdirs
from llvmlite import ir

from pgnn_dsl.kernels.machine import Machine

_PATIENCE = 2.0  # Seconds before it says why nothing is happening.
_DIGEST_BYTES = 32


class Native:
    """Machine code, which lasts as long as this object does."""

    def __init__(self, module: ir.Module, machine: Machine) -> None:
        text = str(module)
        key = repr(
            (text, llvm.llvm_version_info, llvm.get_process_triple(), machine.cpu, machine.features)
        ).encode()
        path = cache_folder() / f"{hashlib.sha256(key).hexdigest()}.kernel"
        code = _cached(path, key)
        if code is None:
            code = _compiled(text, machine)
            _store(path, key, code)
        for function in module.functions:
            if function.is_declaration and (address := machine.address(function.name)):
                llvm.add_symbol(function.name, address)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target(machine))
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()

    def address(self, name: str) -> int:
        return self._engine.get_function_address(name)


def cache_folder() -> Path:
    return Path(os.environ.get("PGNN_DSL_CACHE") or platformdirs.user_cache_dir("pgnn-dsl"))


def optimised(text: str, machine: Machine) -> tuple[llvm.ModuleRef, llvm.TargetMachine]:
    target, module = _target(machine), llvm.parse_assembly(text)
    module.triple, module.data_layout = target.triple, str(target.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
    builder = llvm.create_pass_builder(target, options)
    builder.getModulePassManager().run(module, builder)
    return module, target


def _target(machine: Machine) -> llvm.TargetMachine:
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(machine.cpu, machine.features, codemodel="jitdefault", jit=True)


def _compiled(text: str, machine: Machine) -> bytes:
    message = "pgnn-dsl: compiling a kernel for these laws, which later runs will reuse"
    notice = threading.Timer(_PATIENCE, print, [message], {"file": sys.stderr})
    notice.start()
    try:
        module, target = optimised(text, machine)
        return target.emit_object(module)
    finally:
        notice.cancel()


def _digest(key: bytes, code: bytes) -> bytes:
    return hashlib.sha256(key + code).digest()


def _cached(path: Path, key: bytes) -> bytes | None:
    """None unless the file is whole: damaged machine code would crash the process."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    digest, code = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
    return code if digest == _digest(key, code) else None


def _store(path: Path, key: bytes, code: bytes) -> None:
    """Renamed into place, so that processes need no lock. Without a cache, the next run compiles again."""
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(_digest(key, code) + code)
            draft.replace(path)
