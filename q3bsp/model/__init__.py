"""Plain data: the source map and the compiled level."""
