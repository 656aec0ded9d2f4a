"""numba's settings, and a disk cache that notices a change in any module that a kernel imports."""

import hashlib
import logging
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching
from numba.misc.appdirs import user_cache_dir

_log = logging.getLogger(__name__)
_PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(rb"^\s*(?:from|import) q3bsp\.([\w.]+)(?: import (\w+))?", re.MULTILINE)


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
    return hashlib.sha256(b"".join(_source(file)[0] for file in files)).hexdigest()[:16]


class _Locator(caching._CacheLocator):  # type: ignore[misc]
    """Gives each version of a module a folder of its own, so that two installs never share a file."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        self._function, self._py_file = function, file

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "_Locator":
        return cls(function, file)

    def get_cache_path(self) -> str:
        root = os.environ.get("Q3BSP_CACHE_DIR") or user_cache_dir("q3bsp", appauthor=False)
        return str(Path(root, numba.__version__, f"{self._function.__module__}-{self.get_source_stamp()}"))

    def get_source_stamp(self) -> str:
        return _fingerprint(Path(self._py_file))

    def get_disambiguator(self) -> str:
        return "kernel"


class _CacheImpl(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _CacheImpl

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base class first imports all that compiling needs (0.25 s), which cached code does not use.
        with suppress(OSError):
            if (loaded := self._load_overload(signature, context)) is not None:
                return loaded
        _announce_build()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            self._save_overload(signature, compiled)
        except OSError as error:
            _announce_unsaved(error.strerror)


@cache
def _announce_build() -> None:
    _log.info(
        "Building kernels for this machine. That takes up to a minute, and they are kept for next time."
    )


@cache
def _announce_unsaved(reason: str) -> None:
    _log.warning("cannot keep the built kernels (%s): set Q3BSP_CACHE_DIR to a writable folder", reason)
