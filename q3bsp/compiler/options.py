"""What a user can choose about a compile."""

from dataclasses import dataclass
from typing import Literal, get_args

from q3bsp.errors import InputError

VisMode = Literal["none", "full"]


@dataclass(frozen=True)
class CompileOptions:
    vis: VisMode = "full"
    threads: int = 1
    open_world: bool = False  # Close the map at the six world planes instead of reporting a leak.

    def __post_init__(self) -> None:
        if self.vis not in get_args(VisMode):
            raise InputError(f"vis must be one of {', '.join(get_args(VisMode))}; got {self.vis!r}")
        if self.threads < 1:
            raise InputError(f"threads must be at least 1; got {self.threads}")
