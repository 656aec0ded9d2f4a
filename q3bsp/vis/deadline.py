"""Stopping on time."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple


class OutOfTimeError(Exception):
    """A deadline has passed. The solver catches this, and makes do with what it has."""


class Deadline(NamedTuple):
    at: float = math.inf
    clock: Callable[[], float] = time.monotonic

    def left(self) -> float:
        return self.at - self.clock()

    def check(self) -> None:
        """Call this between short spells of work."""
        if self.left() <= 0:
            raise OutOfTimeError

    def earlier(self, seconds: float) -> "Deadline":
        return Deadline(self.at - seconds, self.clock)


NEVER = Deadline()
