"""Portals in, table of what sees what out."""
