"""From a source map to a level, one module a stage."""
