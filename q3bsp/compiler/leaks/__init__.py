"""Telling the author where a map leaks. Only a map with a fault loads these."""
