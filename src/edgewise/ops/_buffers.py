"""Memory for results, reused from step to step.

A fresh large tensor costs more in page faults than a kernel takes to fill it. A block returns here
only when the last tensor that shares it is gone, so nothing alive or saved is ever overwritten.
"""

from __future__ import annotations

import math
import weakref

import numpy as np
import torch
from torch import Tensor

# The allocator recycles smaller blocks well enough by itself.
SMALLEST_REUSED = 1 << 18
_MOST_IDLE_FLOATS = 1 << 29
_MOST_IDLE_BLOCKS = 16
_ALIGNMENT = 64

# Oldest first. Finalizers run at any moment on any thread, so there is no lock to deadlock on:
# a block belongs to whoever pops its key.
_idle: dict[int, np.ndarray] = {}


def _release(block: np.ndarray) -> None:
    _idle[id(block)] = block
    held = 0
    for age, (key, other) in enumerate(reversed(_idle.copy().items())):
        held += other.size
        if held > _MOST_IDLE_FLOATS or age >= _MOST_IDLE_BLOCKS:
            _idle.pop(key, None)


def _take(floats: int) -> np.ndarray:
    # Eight sizes to an octave, so that batches of nearly the same size share blocks.
    step = 1 << (floats.bit_length() - 4)
    size = math.ceil(floats / step) * step + _ALIGNMENT
    for key, block in reversed(_idle.copy().items()):
        if block.size == size and _idle.pop(key, None) is not None:
            return block
    return np.empty(size, np.float32)  # NumPy asks for huge pages; torch does not.


def empty(*shape: int) -> Tensor:
    """An uninitialised float32 CPU tensor that starts on a cache line."""
    floats = math.prod(shape)
    if floats < SMALLEST_REUSED:
        return torch.empty(shape, dtype=torch.float32, device="cpu")
    block = _take(floats)
    start = -block.ctypes.data % _ALIGNMENT // block.itemsize
    view = block[start : start + floats].reshape(shape)
    weakref.finalize(view, _release, block).atexit = False
    return torch.from_numpy(view)


def release_idle() -> None:
    """Give the unused blocks back to the system."""
    _idle.clear()
