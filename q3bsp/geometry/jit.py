"""numba's settings, and a disk cache that notices a change in any module that a kernel imports."""

import hashlib
import logging
import os
import pickle
import re
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize
from numba.core.compiler import CompileResult
from numba.misc.appdirs import user_cache_dir

from q3bsp.files import write_file

_log = logging.getLogger(__name__)
_PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(rb" q3bsp\.([\w.]+)(?: import (\w+))?")


def make_dispatcher(function: Callable[..., Any], *, entry: bool, inlined: bool) -> Any:
    """Wrap `function` for numba. Only an `entry` can be called from Python, and only it is cached."""
    dispatcher = numba.njit(
        nogil=True,
        error_model="numpy",
        _nrt=False,  # Counting references to arrays makes a call in a tight loop about 8 times slower.
        fastmath={"contract"},
        forceinline=inlined,
        no_cpython_wrapper=not entry,
        no_cfunc_wrapper=True,
    )(function)
    if entry:
        dispatcher._cache = _Cache(function)
    return dispatcher


class _Cache(caching.NullCache):  # type: ignore[misc]
    """One file for each kernel, named by all that its code depends on, so that runs cannot mix theirs up.

    numba's own cache misses changes to callees, and first imports all that compiling needs (0.25 s).
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            saved = zlib.decompress(self._file(signature, context).read_bytes())  # This checks its checksum.
        except (OSError, zlib.error):
            _announce_build()
            return None
        return CompileResult._rebuild(context, *pickle.loads(saved))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        file = self._file(signature, compiled.target_context)
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            write_file(file, zlib.compress(serialize.dumps(compiled._reduce()), level=0))
        except OSError as error:
            _announce_unsaved(error.strerror)

    def _file(self, signature: Any, context: Any) -> Path:
        function = self._function
        sources = _fingerprint(Path(function.__code__.co_filename))
        key = sources, str(signature), context.codegen().magic_tuple(), numba.__version__, sys.version
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:24]
        folder = os.environ.get("Q3BSP_CACHE_DIR") or user_cache_dir("q3bsp", appauthor=False)
        return Path(folder, f"{function.__module__}.{function.__name__}-{digest}")


@cache
def _source(path: Path) -> tuple[bytes, list[Path]]:
    """A module's text, and the files of the q3bsp modules that it imports."""
    text = path.read_bytes()
    names = [name for found in _IMPORT.findall(text) for name in (found[0], b".".join(found))]
    files = (_PACKAGE / (name.decode().replace(".", "/") + ".py") for name in names)
    return text, [file for file in files if file.is_file()]


@cache
def _fingerprint(module: Path) -> str:
    files = [module]
    for file in files:
        files += [imported for imported in _source(file)[1] if imported not in files]
    return hashlib.sha256(b"".join(_source(file)[0] for file in files)).hexdigest()


@cache
def _announce_build() -> None:
    _log.info(
        "Building kernels for this machine. That takes up to a minute, and they are kept for next time."
    )


@cache
def _announce_unsaved(reason: str) -> None:
    _log.warning("cannot keep the built kernels (%s): set Q3BSP_CACHE_DIR to a writable folder", reason)
