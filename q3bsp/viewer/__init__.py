"""The renderer, and the window that flies through it."""
