"""An entity: keys and values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from q3bsp.geometry.arrays import F64

_RIGHT_ANGLE_ERROR = 1e-6  # Editors save a quarter turn as 90.000008.


@dataclass(frozen=True)
class Entity:
    """Text is UTF-8, with other bytes held as surrogate escapes, so that it is written back unchanged."""

    pairs: tuple[tuple[str, str], ...]

    def get(self, key: str, default: str = "") -> str:
        """The first value of `key`, whatever its letter case."""
        return self._values.get(key.lower(), default)

    @cached_property
    def _values(self) -> dict[str, str]:
        return {name.lower(): value for name, value in reversed(self.pairs)}

    def with_value(self, key: str, value: str) -> "Entity":
        others = (pair for pair in self.pairs if pair[0].lower() != key.lower())
        return Entity((*others, (key, value)))

    @property
    def classname(self) -> str:
        """In lower case."""
        return self.get("classname").lower()

    def numbers(self, key: str, count: int) -> tuple[float, ...] | None:
        """The value of `key` as `count` finite numbers, or None if it is missing or is anything else."""
        try:
            numbers = tuple(map(float, self.get(key).split()))
        except ValueError:
            return None
        return numbers if len(numbers) == count and all(abs(n) < float("inf") for n in numbers) else None

    def number(self, *keys: str) -> float:
        """The value of the first of these keys that holds a number, within 1e9 of 0; or else 0."""
        for key in keys:
            if self.get(key) and (found := self.numbers(key, 1)):
                return min(max(found[0], -1e9), 1e9)
        return 0.0

    @property
    def origin(self) -> tuple[float, ...] | None:
        return self.numbers("origin", 3)


def rotation(pitch: float, yaw: float, roll: float) -> F64:
    """Roll about X, then pitch about Y, then yaw about Z."""
    matrix = np.eye(3)
    for axis, angle in enumerate(np.radians([roll, pitch, yaw])):
        u, v = (axis + 1) % 3, (axis + 2) % 3
        cos, sin = np.cos(angle), np.sin(angle)
        if min(abs(cos), abs(sin)) < _RIGHT_ANGLE_ERROR:
            cos, sin = round(cos), round(sin)
        matrix[[u, v]] = np.array([[cos, -sin], [sin, cos]]) @ matrix[[u, v]]
    return matrix
