"""A Quake-style level compiler, visibility library and fly-through viewer."""
