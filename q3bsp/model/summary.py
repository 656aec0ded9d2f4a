"""What a compile did."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CompileSummary:
    """The figures that the level itself does not hold."""

    seconds: dict[str, float]  # By stage, in order.
    portals: int
    open_world: bool  # Closed at the six world planes, by request or because it encloses nothing.
