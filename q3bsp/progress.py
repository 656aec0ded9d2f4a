"""How long stages report. Warnings go to the `q3bsp` logger; the library never prints."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called on the caller's thread with a stage's name and the share of it that is done, from 0 to 1."""


def no_progress(stage: str, done: float) -> None:
    """The default: tell nobody."""
