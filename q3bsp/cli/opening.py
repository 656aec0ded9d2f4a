"""The FILE of a command: a level, or a map to compile in memory."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from q3bsp.cli.progress import shown_progress
from q3bsp.files import is_map

if TYPE_CHECKING:
    from q3bsp.world import World


def open_file(file: Path, assets: Sequence[Path] = ()) -> "World":
    from q3bsp.world import compile_map, load

    if not is_map(file):
        return load(file)
    with shown_progress() as progress:
        return compile_map(file, assets=assets, progress=progress)
