"""What the visibility guarantee leaves out, in map units. docs/visibility.md gives the reasons."""

CLEARANCE = 0.04
"""A line of sight that comes nearer than this to a wall may be ignored."""

WALL_INSET = 0.03
"""How far a portal is drawn back from a wall, which closes the slits of no width between walls in line."""

HAIR = 1e-5
"""Nearer than this is touching. A line that touches a portal's edge is ignored: its neighbours are not."""
