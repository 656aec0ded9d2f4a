"""Planes, convex polygons and volumes, tolerances, and the kernel decorators."""
