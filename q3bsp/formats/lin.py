"""The `.lin` leak trail, which map editors draw as a line."""

from collections.abc import Sequence


def write_lin(trail: Sequence[Sequence[float]]) -> bytes:
    """One `x y z` a line, from the outside to the entity."""
    return "".join(f"{x:f} {y:f} {z:f}\n" for x, y, z in trail).encode()
