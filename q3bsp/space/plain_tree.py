"""The tree in Python lists. For one question, they answer before numpy has checked its arguments."""

from q3bsp.geometry.vectors import Vector
from q3bsp.model.tree import Tree


class PlainTree:
    def __init__(self, tree: Tree) -> None:
        self._nodes: list[tuple[float, float, float, float, int, int]] = list(
            zip(*tree.planes.T.tolist(), *tree.children.T.tolist(), strict=True)
        )

    def leaf_at(self, point: Vector) -> int:
        (x, y, z), nodes, node = point, self._nodes, 0
        while node >= 0:
            nx, ny, nz, distance, front, back = nodes[node]
            node = front if nx * x + ny * y + nz * z >= distance else back
        return ~node

    def leaves_in_ball(self, centre: Vector, radius: float) -> list[int]:
        """The leaves that no one plane parts from the ball."""
        (x, y, z), nodes = centre, self._nodes
        leaves, pending = [], [0]
        while pending:
            node = pending.pop()
            while node >= 0:
                nx, ny, nz, distance, node, back = nodes[node]
                along = nx * x + ny * y + nz * z
                if along + radius < distance:
                    node = back
                elif along - radius < distance:
                    pending.append(back)
            leaves.append(~node)
        return leaves

    def leaves_in_box(self, low: Vector, high: Vector) -> list[int]:
        """The leaves that no one plane parts from the box."""
        (x0, y0, z0), (x1, y1, z1) = low, high
        nodes, leaves, pending = self._nodes, [], [0]
        while pending:
            node = pending.pop()
            while node >= 0:
                nx, ny, nz, distance, front, back = nodes[node]
                most = nx * (x1 if nx > 0 else x0) + ny * (y1 if ny > 0 else y0) + nz * (z1 if nz > 0 else z0)
                if most < distance:
                    node = back
                    continue
                least = (
                    nx * (x0 if nx > 0 else x1) + ny * (y0 if ny > 0 else y1) + nz * (z0 if nz > 0 else z1)
                )
                if least < distance:
                    pending.append(back)
                node = front
            leaves.append(~node)
        return leaves
