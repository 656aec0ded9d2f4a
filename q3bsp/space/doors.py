"""Which doors are shut, and so which areas are parted."""

from dataclasses import dataclass

import numpy as np

from q3bsp.errors import InputError
from q3bsp.geometry.arrays import I32
from q3bsp.model.level import Level


@dataclass(frozen=True)
class AreaPortal:
    """An opening between areas. It parts them while all its doors are shut."""

    areas: tuple[int, ...]  # Two, unless the map is faulty.
    doors: tuple[tuple[int, ...], ...]  # Each is the models of a team: the N of an entity's "model" "*N".
    brush: int  # In `level.brushes`, or -1 if only a door tells of it.


class Doors:
    """The state of one game's doors, for the `doors` argument of queries. All start open.

    A door is named by its model number, or by an AreaPortal, which stands for all of its doors and works
    where it has none. Queries on other threads see a change whole or not at all; change it from one thread.
    """

    def __init__(self, level: Level, areas: I32, portals: tuple[AreaPortal, ...]) -> None:
        """For `World.doors` to call. `areas` is by leaf."""
        self._level, self._model_count = level, len(level.models)
        numbers, self._place_of_leaf = np.unique(areas, return_inverse=True)
        self._places: dict[int, int] = {area: place for place, area in enumerate(numbers.tolist())}
        self._switches: dict[AreaPortal, frozenset[object]] = {
            portal: frozenset(portal.doors or [portal]) for portal in portals
        }
        self._teams = {model: team for portal in portals for team in portal.doors for model in team}
        self._shut: frozenset[object] = frozenset()
        self._flood()

    def open(self, *doors: int | AreaPortal) -> None:
        """Call this as soon as a door starts to move."""
        self._set_shut(self._shut.difference(*map(self._switches_of, doors)))

    def shut(self, *doors: int | AreaPortal) -> None:
        """Call this once a door is fully shut. A model that parts no areas changes nothing."""
        self._set_shut(self._shut.union(*map(self._switches_of, doors)))

    def joined(self, a: int, b: int) -> bool:
        """Whether open areaportals lead from area a to area b. Area -1, which is solid, is joined to none."""
        for area in a, b:
            if not isinstance(area, int | np.integer) or (area != -1 and area not in self._places):
                raise InputError(f"there is no area {area!r}")
        zones = self._zone_of_place
        return bool(a >= 0 and b >= 0 and zones[self._places[a]] == zones[self._places[b]])

    def zones(self, level: Level) -> I32:
        """For queries about `level`: by leaf, a number that joined areas share."""
        if level is not self._level:
            raise InputError("these doors are another World's")
        return self._zone_of_leaf

    def _switches_of(self, door: int | AreaPortal) -> frozenset[object]:
        if isinstance(door, AreaPortal):
            if door not in self._switches:
                raise InputError(f"this level has no {door}")
            return self._switches[door]
        if not isinstance(door, int | np.integer) or not 0 < door < self._model_count:
            raise InputError(
                f"a door is an AreaPortal or the number of one of the {self._model_count - 1} brush models, "
                f"counted from 1; got {door!r}"
            )
        return frozenset([self._teams[door]] if door in self._teams else [])

    def _set_shut(self, shut: frozenset[object]) -> None:
        if shut != self._shut:
            self._shut = shut
            self._flood()

    def _flood(self) -> None:
        zones = np.arange(len(self._places), dtype=np.int32)
        for portal, switches in self._switches.items():
            if not switches <= self._shut:
                first, *others = (zones[self._places[area]] for area in portal.areas)
                for other in others:
                    zones[zones == other] = first
        self._zone_of_place, self._zone_of_leaf = zones, zones[self._place_of_leaf]
