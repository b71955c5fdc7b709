"""Brings a column of numbers to zero mean and unit spread, whatever its units and its skew."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

_SKEWED = 2.0
# One wild value must not swamp its neighbours' messages.
_MOST_DEVIATIONS = 8.0


@dataclass(frozen=True)
class Scaling:
    """((x - centre) / unit, through asinh if `skewed`, - mean) / deviation. Gaps become 0."""

    centre: float = 0.0
    unit: float = 1.0
    skewed: bool = False
    mean: float = 0.0
    deviation: float = 1.0

    @classmethod
    def fit(cls, numbers: np.ndarray) -> Scaling:
        known = numbers[np.isfinite(numbers)]
        if not known.size:
            return cls()
        centre = float(np.median(known))
        distances = np.abs(known - centre)
        if not distances.any():
            return cls(centre, abs(centre) or 1.0)
        unit = float(np.median(distances[distances > 0]))
        bounded = (known - centre) / distances.max()
        skewed = bool(abs(np.mean(((bounded - bounded.mean()) / bounded.std()) ** 3)) > _SKEWED)
        shaped = cls(centre, unit, skewed)._shape(known)
        return cls(centre, unit, skewed, float(shaped.mean()), float(shaped.std()))

    def _shape(self, numbers: np.ndarray) -> np.ndarray:
        shifted = (numbers - self.centre) / self.unit
        return np.arcsinh(shifted) if self.skewed else shifted

    def __call__(self, numbers: np.ndarray) -> np.ndarray:
        scaled = (self._shape(numbers) - self.mean) / self.deviation
        return np.where(np.isfinite(numbers), scaled.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS), 0)
