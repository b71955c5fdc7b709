"""AdamW with a learning rate that rises and then falls to zero."""

from __future__ import annotations

import math
import time
from typing import Any

import torch

_WARM_UP = 0.05


class Schedule:
    """It reaches zero after `steps`, or at the deadline if that comes first."""

    def __init__(self, network: torch.nn.Module, recipe: Any, steps: int, deadline: float) -> None:
        self.optimizer = torch.optim.AdamW(
            network.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
        )
        self._peak, self._steps, self._taken = recipe.learning_rate, steps, 0
        self._started, self._deadline = time.monotonic(), deadline

    def advance(self) -> None:
        self._taken += 1
        spent = (time.monotonic() - self._started) / max(self._deadline - self._started, 1e-3)
        done = min(max(self._taken / (self._steps + 1), spent), 0.99)
        rate = min(done / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2
        self.optimizer.param_groups[0]["lr"] = self._peak * rate
