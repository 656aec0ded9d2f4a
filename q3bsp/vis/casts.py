"""NumPy's scalar types as kernels use them: to choose a width, for what is still a plain number."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

single = cast(Callable[[float], float], np.float32)
signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint64)
index = cast(Callable[[Any], int], np.uint32)  # Unsigned, it spares numba's test for a negative index.
