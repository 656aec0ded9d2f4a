"""Reports go to standard output; warnings and errors go to standard error and set the exit status."""

import errno
import json
import logging
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NoReturn, TextIO

from q3bsp.errors import LeakError, Q3bspError

FAILED, MISUSED, LEAKED, INTERRUPTED = 1, 2, 3, 130  # Exit statuses.
_READER_GONE = errno.EPIPE, errno.EINVAL  # Windows gives the second for a closed pipe.


def show(text: str, fields: Mapping[str, object], as_json: bool) -> None:
    """Print a command's result, for people or as one JSON object."""
    _write(sys.stdout, json.dumps(fields) if as_json else text)


def say(text: str) -> None:
    """Print a remark on standard error."""
    _write(sys.stderr, text)


def fail(message: str, status: int, as_json: bool, **fields: object) -> NoReturn:
    say(f"error: {message}")
    if as_json:
        show("", {"error": message, **fields}, as_json)
    sys.exit(status)


@contextmanager
def reporting(as_json: bool = False, *, all_warnings: bool = False) -> Iterator[None]:
    """Show the library's warnings, and turn what it raises into a message and an exit status."""
    logger, handler = logging.getLogger("q3bsp"), _Handler()
    level = logger.level
    logger.setLevel(logging.DEBUG if all_warnings else logging.INFO)
    logger.addHandler(handler)
    warnings.filterwarnings("ignore", module=r"PIL\.")  # They are about images that it reads all the same.
    try:
        yield
    except LeakError as leak:
        fail(f"{leak}\n`q3bsp compile` writes the trail to a .lin file.", LEAKED, as_json)
    except Q3bspError as error:
        fail(str(error), FAILED, as_json)
    except OSError as error:
        fail(describe(error), FAILED, as_json)
    except MemoryError:
        fail("out of memory", FAILED, as_json)
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def describe(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        kind = "error: " if record.levelno >= logging.ERROR else "warning: "
        say((kind if record.levelno >= logging.WARNING else "") + record.getMessage())


def _write(stream: TextIO | None, text: str) -> None:
    """Names from maps end up in `text`, so control characters are escaped."""
    if stream is None:  # Closed before the program started.
        return
    text = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    encoding = stream.encoding or "ascii"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # Or the flush at exit fails again.
        if stream is sys.stdout and error.errno not in _READER_GONE:  # A reader may stop early.
            raise OSError(error.errno, error.strerror, "standard output") from error
