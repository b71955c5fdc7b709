"""The kernels' dropout mask in plain torch, bit for bit."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.random import HASH_MULTIPLIERS

_LOW_BITS = 0xFFFFFFFF


def kept(seed: Tensor, positions: Tensor, rate: float, dtype: torch.dtype) -> Tensor:
    """1 / (1 - rate) at the positions that survive, and 0 at the rest."""
    bits = (positions + seed) & _LOW_BITS
    bits = ((bits ^ bits >> 16) * HASH_MULTIPLIERS[0] & _LOW_BITS) ^ seed >> 32
    bits = (bits ^ bits >> 15) * HASH_MULTIPLIERS[1] & _LOW_BITS
    return ((bits >> 8) >= float(np.float32(rate)) * 2**24).to(dtype) / (1 - rate)
