"""A Quake-style level compiler, visibility library and fly-through viewer."""

from importlib import import_module
from typing import TYPE_CHECKING

from q3bsp.errors import InputError, LeakError, Q3bspError

__all__ = [
    "Contents",
    "InputError",
    "LeakError",
    "PolygonTree",
    "Q3bspError",
    "World",
    "compile_map",
    "load",
    "redo_vis",
]

if TYPE_CHECKING:
    from q3bsp.geometry.polygon_tree import PolygonTree
    from q3bsp.model.contents import Contents
    from q3bsp.world import World, compile_map, load, redo_vis
else:

    def __getattr__(name: str) -> object:
        """Put off importing numpy, which `q3bsp --help` does not need."""
        if name not in __all__:
            raise AttributeError(f"module 'q3bsp' has no attribute {name!r}")
        module = "q3bsp.geometry.polygon_tree" if name == "PolygonTree" else "q3bsp.world"
        globals()[name] = value = getattr(import_module(module), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
