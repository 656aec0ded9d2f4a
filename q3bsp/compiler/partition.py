"""Splitting the world's box into convex leaves by the planes of faces."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from q3bsp.compiler.splitters import Rules, choose_splitter
from q3bsp.geometry.arrays import F64, I64, Bool, Records
from q3bsp.geometry.kernel import helper, inline, kernel
from q3bsp.geometry.pile import Pile, extent, has_room_to_split, mean_point, push_clipped, push_clipped_volume
from q3bsp.geometry.shapes import Shapes
from q3bsp.geometry.vectors import Plane, flipped, height, plane_at, put
from q3bsp.model.tree import BACK, FRONT, Tree

WORLD_PLANES = 6  # Nodes 0 to 5 are the world's bounds, and leaves 0 to 5 are the outside beyond them.
NO_BRUSH = -1
_FACES_PER_CALL = 1 << 18

# A cell that waits its turn: its sides and then its faces in the pile, the slot in `children` that it
# will fill, the brush that it is known to lie in, and the share of the whole job that it stands for.
_CELL = np.dtype(
    [*((name, np.int64) for name in ("sides", "faces", "end", "slot", "brush")), ("share", float)]
)
_STATE = np.dtype([(name, np.int64) for name in ("waiting", "nodes", "leaves")])


class Fillers(NamedTuple):
    """Brushes to watch for: each leaf is told which of them it lies in."""

    of_face: I64  # By face: its brush, or NO_BRUSH. A brush's faces stand together.
    planes: F64
    first_plane: I64
    is_solid: Bool  # By brush: there is no need to split its inside.

    @staticmethod
    def none(faces: int) -> "Fillers":
        return Fillers(np.full(faces, NO_BRUSH), np.empty((0, 4)), np.zeros(1, np.int64), np.empty(0, bool))


class Partition(NamedTuple):
    tree: Tree  # Children are numbered after their parent.
    node_face: I64  # The face whose plane each node took; -1 for the world planes.
    leaf_brush: I64  # The filler that each leaf lies wholly in, or NO_BRUSH.


def partition(
    box: F64, faces: Shapes, importance: F64, fillers: Fillers, rules: Rules, advance: Callable[[float], None]
) -> Partition:
    """Split the (2, 3) `box` until no face crosses a leaf. A node keeps its face's plane as it is given."""
    world = Shapes.of_boxes(box[None])
    pile = Pile.of(Shapes.join([world, faces]))
    pile = pile._replace(tags=pile.tags - WORLD_PLANES).doubled()
    out = _world_planes(box, room=2 * faces.total + 64)
    cells = np.zeros(64, _CELL)
    cells[0] = 0, WORLD_PLANES, WORLD_PLANES + faces.total, 2 * (WORLD_PLANES - 1) + BACK, NO_BRUSH, 1.0
    state = np.array([(1, WORLD_PLANES, WORLD_PLANES)], _STATE)
    while waiting := state["waiting"][0]:
        advance(1 - cells["share"][:waiting].sum())
        if waiting + 2 > len(cells):
            cells = _doubled(cells)
        if state["leaves"][0] + waiting + 2 > len(out.leaf_brush):
            out = Partition(
                Tree(_doubled(out.tree.planes), _doubled(out.tree.children)),
                _doubled(out.node_face),
                _doubled(out.leaf_brush),
            )
        if not _split_cells(pile, cells, state, importance, fillers, rules, out):
            pile = pile.doubled()
    _, nodes, leaves = state[0]
    tree = Tree(out.tree.planes[:nodes], out.tree.children[:nodes])
    return Partition(tree, out.node_face[:nodes], out.leaf_brush[:leaves])


def _doubled(array: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([array, array])


def _world_planes(box: F64, room: int) -> Partition:
    tree = Tree(np.zeros((room, 4)), np.zeros((room, 2), np.int32))
    for node in range(WORLD_PLANES):
        axis, is_high = divmod(node, 2)
        tree.planes[node, [axis, 3]] = 1, box[is_high, axis]
        tree.children[node] = (~node, node + 1) if is_high else (node + 1, ~node)
    return Partition(tree, np.full(room, -1), np.full(room, NO_BRUSH))


@kernel
def _split_cells(
    pile: Pile,
    cells: Records,
    states: Records,
    importance: F64,
    fillers: Fillers,
    rules: Rules,
    out: Partition,
) -> bool:
    """Take cells off the stack for a while, or until an array is full. False if that array is the pile."""
    state, work = states[0], 0
    while state["waiting"] and work < _FACES_PER_CALL:
        if state["waiting"] + 2 > len(cells) or state["leaves"] + state["waiting"] + 2 > len(out.leaf_brush):
            break
        cell = cells[state["waiting"] - 1]
        sides, faces, end, slot, brush = (
            cell["sides"],
            cell["faces"],
            cell["end"],
            cell["slot"],
            cell["brush"],
        )
        if not has_room_to_split(pile, end, sides, end):
            return False
        state["waiting"] -= 1
        work += end - sides
        splitter = -1
        if brush == NO_BRUSH or not fillers.is_solid[brush]:
            splitter = choose_splitter(pile, sides, faces, end, importance, rules)
        if splitter < 0:
            for face in range(faces, end):  # They only graze the cell, from inside their brush or outside.
                brush = _better_filler(pile, sides, faces, fillers, rules, brush, pile.tags[face])
            out.tree.children[slot // 2, slot % 2] = ~state["leaves"]
            out.leaf_brush[state["leaves"]] = brush
            state["leaves"] += 1
            continue

        node, plane = state["nodes"], plane_at(pile.planes, splitter)
        state["nodes"] += 1
        out.tree.children[slot // 2, slot % 2] = node
        put(out.tree.planes, node, plane[:3])
        out.tree.planes[node, 3] = plane[3]
        out.node_face[node] = pile.tags[splitter]
        top, share = end, cell["share"]
        for side in range(BACK, FRONT - 1, -1):  # The front goes on top, and so is done first.
            facing = plane if side == FRONT else flipped(plane)
            child = cells[state["waiting"]]
            state["waiting"] += 1
            child["sides"], child["slot"], child["share"] = top, 2 * node + side, share / 2
            child["faces"] = push_clipped_volume(pile, top, sides, faces, facing)
            child["end"], child["brush"] = _push_faces(
                pile, top, child["faces"], faces, end, splitter, facing, fillers, rules, brush
            )
            top = child["end"]
    return True


@inline
def _push_faces(
    pile: Pile,
    sides: int,
    faces: int,
    first: int,
    end: int,
    splitter: int,
    plane: Plane,
    fillers: Fillers,
    rules: Rules,
    brush: int,
) -> tuple[int, int]:
    """Give the new cell sides:faces its part of the faces first:end. Returns the top, and its filler.

    A brush with no face left in the cell holds either all of it or none of it, so that is when to look.
    """
    top = top_before_brush = faces
    for face in range(first, end):
        if plane_at(pile.planes, face) != plane_at(pile.planes, splitter):
            top = push_clipped(pile, top, face, plane, rules.on_plane)
        tag = pile.tags[face]
        if face + 1 == end or fillers.of_face[pile.tags[face + 1]] != fillers.of_face[tag]:
            if top == top_before_brush:
                brush = _better_filler(pile, sides, faces, fillers, rules, brush, tag)
            top_before_brush = top
    return top, brush


@helper
def _better_filler(
    pile: Pile, first: int, end: int, fillers: Fillers, rules: Rules, known: int, tag: int
) -> int:
    """The brush of face `tag` if it holds the volume first:end and a solid one is not `known` to."""
    brush: int = fillers.of_face[tag]
    if brush == NO_BRUSH or (known != NO_BRUSH and fillers.is_solid[known]):
        return known
    # No face cuts the cell, so its centre decides. A wafer that lies along a side needs all its corners.
    centre, margin = mean_point(pile, first, end), 2 * rules.thinnest_cell
    centre_is_deep = corners_are_in = True
    for side in range(fillers.first_plane[brush], fillers.first_plane[brush + 1]):
        plane = plane_at(fillers.planes, side)
        if height(plane, centre) > margin:
            return known
        centre_is_deep &= height(plane, centre) < -margin
        corners_are_in &= extent(pile, first, end, plane)[1] <= margin
    return brush if centre_is_deep or corners_are_in else known
