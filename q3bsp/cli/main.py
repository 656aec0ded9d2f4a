"""The `q3bsp` program's entry point."""

import gc
import os
import sys

INTERRUPTED = 130


def main() -> None:
    # Nothing here multiplies large matrices, so a thread per core in each BLAS only slows the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage. Looking for it less often saves a tenth of a short run.
    gc.set_threshold(100_000)
    try:
        from q3bsp.cli.commands import app

        app(prog_name="q3bsp")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    finally:
        gc.freeze()  # Spares the collections at exit.
