"""The errors that q3bsp raises on purpose. Their messages are written for the user."""

from collections.abc import Sequence


class Q3bspError(Exception):
    """The base of them all."""


class InputError(Q3bspError, ValueError):
    """A file or an argument is malformed, or is past a stated limit."""


class LeakError(Q3bspError):
    """An entity can reach the outside. `trail` runs from the outside to the entity."""

    def __init__(self, message: str, trail: Sequence[Sequence[float]]) -> None:
        super().__init__(message)
        self.trail = trail
