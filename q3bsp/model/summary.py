"""What a compile did."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CompileSummary:
    """The figures that the level itself does not hold."""

    seconds: dict[str, float]  # By stage, in order.
    portals: int
    undecided: float  # The share of all pairs that is marked visible only because vis stopped short.
    open_world: bool = False  # Closed at the six world planes, by request or because it encloses nothing.
    trail: tuple[tuple[float, ...], ...] = ()  # Round an areaportal that separates nothing, if there is one.
