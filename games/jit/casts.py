"""Casts for kernels. They set a machine width, but to a type checker the result is still an int."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

int32, int64, uint32, uint64 = (
    cast(Callable[[Any], int], width) for width in (np.int32, np.int64, np.uint32, np.uint64)
)
