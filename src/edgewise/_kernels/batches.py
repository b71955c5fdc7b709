"""Cuts chosen graphs out of flat arrays."""

from __future__ import annotations

from numpy import ndarray

from edgewise._kernels.jit import kernel


@kernel
def copy_runs(
    values: ndarray | None, starts: ndarray, bounds: ndarray, shifts: ndarray, out: ndarray
) -> None:
    """Run k of `out` is `shifts[k]` plus the values from `starts[k]` on, or plus their places."""
    for run in range(len(starts)):
        jump, shift = starts[run] - bounds[run], shifts[run]
        for at in range(bounds[run], bounds[run + 1]):
            out[at] = (at + jump if values is None else values[at + jump]) + shift
