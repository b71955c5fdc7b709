"""Arrays laid out as kernels like them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

_CACHE_LINE = 64


def aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that fetching a row touches as few as it can."""
    size = math.prod(shape)
    block = np.zeros(size + _CACHE_LINE, dtype)
    start = -block.ctypes.data % _CACHE_LINE // block.itemsize
    return block[start : start + size].reshape(shape)
