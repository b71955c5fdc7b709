"""What a filter does at each eigenvalue."""

from __future__ import annotations

import numpy as np
from scipy.special import erfc

from edgewise._feedback import EdgewiseError, require_positive
from edgewise.spectral._polynomials import Response


def heat(time: float) -> Response:
    """exp(-time * lambda): the signal diffuses along the edges for this long."""
    require_positive("time", time)
    return lambda values: np.exp(-time * values)


def tikhonov(strength: float) -> Response:
    """1 / (1 + strength * lambda): the y that minimises |y - x|^2 + strength * y^T L y."""
    require_positive("strength", strength)
    return lambda values: 1 / (1 + strength * values)


def low_pass(cutoff: float) -> Response:
    """Keeps the eigenvalues below `cutoff`. It falls from 0.998 to 0.002 within 10% either side.

    No polynomial follows a sharp step without ringing.
    """
    require_positive("cutoff", cutoff)
    return lambda values: erfc(20 * (values / cutoff - 1)) / 2


def high_pass(cutoff: float) -> Response:
    """What `low_pass` takes out."""
    below = low_pass(cutoff)
    return lambda values: 1 - below(values)


def band_pass(low: float, high: float) -> Response:
    """Keeps the eigenvalues from `low` to `high`, with the edges of `low_pass`."""
    if not 0 <= low < high:
        raise EdgewiseError(f"The band is {low} to {high}, but must rise from 0 or above.")
    if low == 0:
        return low_pass(high)
    upper, lower = low_pass(high), low_pass(low)
    return lambda values: upper(values) - lower(values)
