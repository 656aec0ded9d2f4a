"""From lists of planes to the convex volumes behind them."""

import numpy as np

from q3bsp.geometry.arrays import F64, I64, offsets, owners
from q3bsp.geometry.kernel import inline, kernel
from q3bsp.geometry.pile import Pile, extent, has_room, push_whole_plane, trim_top
from q3bsp.geometry.polygons import Polygons
from q3bsp.geometry.shapes import Shapes
from q3bsp.geometry.tolerances import EXACT
from q3bsp.geometry.vectors import dot, flipped, length, plane_at, xyz

_FACES_PER_CALL = 1 << 15


def volumes_behind(planes: F64, first_plane: I64) -> tuple[Shapes, I64]:
    """The volume behind each list of planes, and for each of its faces the plane that made it.

    A plane that is all zero, repeats an earlier one or misses the volume makes no face. Planes that
    enclose nothing give no faces at all, and ones that leave a way out give faces that reach FAR.
    """
    planes = np.ascontiguousarray(planes)
    owner = owners(first_plane)
    pile = Pile.with_room(_FACES_PER_CALL + 2 * int(np.diff(first_plane).max(initial=0)))
    faces, makers, done = [], [np.empty(0, np.int64)], 0
    while done < len(planes):
        done, top = _make_faces(planes, first_plane, owner, done, pile)
        faces.append(pile.polygons(top))
        makers.append(pile.tags[:top].copy())
    maker = np.concatenate(makers)
    first_face = offsets(np.bincount(owner[maker], minlength=len(first_plane) - 1))
    return Shapes(Polygons.join(faces), planes[maker], first_face), maker


@kernel
def _make_faces(planes: F64, first_plane: I64, owner: I64, begin: int, pile: Pile) -> tuple[int, int]:
    """Fill `pile` with the faces of the planes from `begin` on. Returns where it stopped, and the top."""
    top = 0
    for side in range(begin, len(planes)):
        first, end = first_plane[owner[side]], first_plane[owner[side] + 1]
        if not has_room(pile, top, 2, 4 * (end - first) + 16):
            return side, top
        if length(xyz(planes, side)) > 0:
            top = _push_face(pile, top, planes, first, end, side)
    return len(planes), top


@inline
def _push_face(pile: Pile, top: int, planes: F64, first: int, end: int, side: int) -> int:
    pushed = push_whole_plane(pile, top, plane_at(planes, side), side)
    for other in range(first, end):
        if other == side or length(xyz(planes, other)) == 0:
            continue
        low, high = extent(pile, top, pushed, plane_at(planes, other))
        repeats = low >= -EXACT and high <= EXACT and dot(xyz(planes, side), xyz(planes, other)) > 0
        if repeats and other > side:  # Of two equal planes, the first makes the face.
            continue
        if trim_top(pile, pushed, flipped(plane_at(planes, other)), EXACT) == top:
            return top
    return pushed
