"""GLSL sources, installed as `q3bsp.shaders`."""
