"""numba's settings, and a disk cache whose key is all that a kernel's machine code is made from."""

import hashlib
import logging
import os
import pickle
import sys
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from enum import EnumType
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core import caching, serialize
from numba.core.compiler import Compiler, CompileResult
from numba.core.registry import cpu_target
from platformdirs import user_cache_dir

from q3bsp._jit import pipeline
from q3bsp.files import write_file

_log = logging.getLogger(__name__)
_VERSIONS_KEPT = 3  # Of each kernel, so that a few installs can share the folder.
_UNUSED_SECONDS = 30 * 24 * 3600
_SOURCE = hashlib.sha256(Path(__file__).read_bytes() + pipeline.SOURCE).digest()
_ENTRY = "q3bsp.*.*-" + "[0-9a-f]" * 24  # The folder may hold the user's own files too.


def make_dispatcher(function: Callable[..., Any], *, entry: bool, inlined: bool) -> Any:
    """Wrap `function` for numba. Only an `entry` can be called from Python, and only it is cached."""
    dispatcher = numba.njit(
        nogil=True,
        error_model="numpy",
        _nrt=False,  # Counting references to arrays makes a call in a tight loop about 8 times slower.
        # A fused multiply-add rounds differently, and not every processor has one. Only vis gains by it.
        fastmath={"contract"} if function.__module__.startswith("q3bsp.vis.") else False,
        forceinline=inlined,
        no_cpython_wrapper=not entry,
        no_cfunc_wrapper=True,
        pipeline_class=Compiler if entry else pipeline.HelperCompiler,
    )(function)
    if entry:
        dispatcher._cache = _Cache(function)
    else:
        pipeline.ignore_literals(dispatcher)
    return dispatcher


class _Cache(caching.NullCache):  # type: ignore[misc]
    """One file for each kernel, named KERNEL-TARGET-CODE, so that runs cannot mix theirs up.

    numba's own cache misses changes to callees, and first imports all that compiling needs (0.25 s).
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        file = cache_file(self._function, signature)
        try:
            saved = zlib.decompress(file.read_bytes())  # This checks its checksum.
        except (OSError, zlib.error):
            announce_build()
            return None
        with suppress(OSError):
            os.utime(file)  # Marks it as in use.
        return CompileResult._rebuild(context, *pickle.loads(saved))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        file = cache_file(self._function, signature)
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            write_file(file, zlib.compress(serialize.dumps(_parts_to_run(compiled)), level=0))
        except OSError as error:
            _announce_unsaved(error.strerror)
        with suppress(OSError):  # Another run may be removing them too.
            _remove_old_entries(file)


def _parts_to_run(compiled: Any) -> tuple[Any, ...]:
    """numba would also save the IR and the helpers' environments, which are two thirds of the time to load.

    It reads the IR to link a caller, but a kernel has none; and to learn the names that the code defines.
    """
    (name, kind, (machine_code, _)), *others, _ = compiled._reduce()
    names = f'define void @"{compiled.fndesc.llvm_cpython_wrapper_name}"() {{ ret void }}'
    return (name, kind, (machine_code, llvm.parse_assembly(names).as_bitcode())), *others, ()


def cache_file(kernel: Callable[..., Any], signature: Any) -> Path:
    """Where the kernel is kept, once it is built for a tuple of argument types."""
    versions = numba.__version__, np.__version__, sys.version, numba.config.BOUNDSCHECK
    target = _digest(str(signature), cpu_target.target_context.codegen().magic_tuple(), versions)[:8]
    digests = [_inspect(function)[0] for function in _with_helpers(kernel)]
    code = _digest(_SOURCE, digests, [*map(_field_names, signature)])
    return _folder() / f"{kernel.__module__}.{kernel.__name__}-{target}-{code}"


def code_size(kernel: Callable[..., Any]) -> int:
    """The bytes of bytecode in a kernel and its helpers."""
    return sum(len(function.__code__.co_code) for function in _with_helpers(kernel))


def can_save() -> bool:
    probe = _folder() / f"q3bsp.probe.empty-{os.urandom(12).hex()}"
    try:
        probe.parent.mkdir(parents=True, exist_ok=True)
        probe.touch()
        probe.unlink()
    except OSError:
        return False
    return True


def _folder() -> Path:
    return Path(os.environ.get("Q3BSP_CACHE_DIR") or user_cache_dir("q3bsp", appauthor=False))


def _remove_old_entries(saved: Path) -> None:
    """Those that no run has used for a month, and the least recently used versions of this kernel."""
    used = {file: file.stat().st_mtime for file in saved.parent.glob(_ENTRY)}
    kernel, oldest = saved.name.rpartition("-")[0], time.time() - _UNUSED_SECONDS
    versions = sorted((file for file in used if file.name.startswith(kernel)), key=used.__getitem__)
    for file in {*versions[:-_VERSIONS_KEPT], *(file for file in used if used[file] < oldest)}:
        file.unlink()


def _with_helpers(kernel: Callable[..., Any]) -> list[Callable[..., Any]]:
    """A kernel and every helper that it calls, directly or not."""
    functions = [kernel]
    for function in functions:
        functions += (callee for callee in _inspect(function)[1] if callee not in functions)
    return functions


@cache
def _inspect(function: FunctionType) -> tuple[str, list[FunctionType]]:
    """A digest of its bytecode and of the values that it names, however they were imported; its callees."""
    codes, callees = [function.__code__], []
    for code in codes:
        codes += (constant for constant in code.co_consts if isinstance(constant, CodeType))
    names = [name for code in codes for name in code.co_names]

    def described(value: Any, modules: tuple[ModuleType, ...] = ()) -> object:
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, value.co_varnames, described(value.co_consts)
        if isinstance(value, tuple):
            return getattr(value, "_fields", ()), [*map(described, value)]
        if isinstance(value, np.ndarray):
            return value.dtype, value.shape, value.tobytes()
        if isinstance(value, ModuleType) and value is not np and value not in modules:
            return [described(vars(value)[name], (*modules, value)) for name in names if name in vars(value)]
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, EnumType):
            return value.__members__
        if isinstance(value, FunctionType):  # An intrinsic: its module says what it compiles to.
            return _digest(value.__globals__.get("SOURCE")), value.__name__
        if hasattr(value, "inlined"):  # A helper.
            callees.append(value.function)
            return value.inlined, value.__module__, value.__name__
        return value, getattr(value, "_fields", ())

    named = (function.__globals__.get(name) for name in names)
    enclosed = (cell.cell_contents for cell in function.__closure__ or ())
    return _digest(described((function.__code__, function.__defaults__, *named, *enclosed))), callees


def _field_names(kind: Any) -> object:
    """The text of a named tuple's type leaves them out."""
    return getattr(kind, "fields", None), [*map(_field_names, getattr(kind, "types", ()))]


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


@cache
def announce_build() -> None:
    _log.info("Building kernels for this machine. They are kept, so later runs start at once.")


@cache
def _announce_unsaved(reason: str) -> None:
    _log.warning("cannot keep the built kernels (%s): set Q3BSP_CACHE_DIR to a writable folder", reason)
