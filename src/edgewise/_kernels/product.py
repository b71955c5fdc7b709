"""Products of tall matrices, which are most of the arithmetic of a graph layer."""

from __future__ import annotations

from typing import Any

from numpy import ndarray

from edgewise._kernels.jit import inlined, kernel
from edgewise._kernels.simd import Tile, fma, lanes, load, prefetch, scalar, span, splat, store

# Six tiles of sums, the tile that they are made from and one scalar just fill the registers.
_ROWS = 6
# This many rows of both tall matrices stay in the L1 cache.
_PANEL = 48


@inlined
def _six_rows(
    a: ndarray, at: Any, step: int, b: ndarray, b_at: int, width: int, depth: int, part: Any
) -> Any:
    """For each of six offsets `at`, the sum over k of a[at + k * step] * b[b_at + k * width]."""
    s0 = s1 = s2 = s3 = s4 = s5 = splat(0, part)
    for k in range(depth):
        row, shift = load(b, b_at + k * width, part), k * step
        s0 = fma(scalar(a, at[0] + shift), row, s0)
        s1 = fma(scalar(a, at[1] + shift), row, s1)
        s2 = fma(scalar(a, at[2] + shift), row, s2)
        s3 = fma(scalar(a, at[3] + shift), row, s3)
        s4 = fma(scalar(a, at[4] + shift), row, s4)
        s5 = fma(scalar(a, at[5] + shift), row, s5)
    return s0, s1, s2, s3, s4, s5


@inlined
def _offsets(first: int, last: int, step: int, base: int) -> Any:
    """Of six rows. Those past the last repeat it, and their sums are not stored."""
    return (
        base + first * step,
        base + min(first + 1, last) * step,
        base + min(first + 2, last) * step,
        base + min(first + 3, last) * step,
        base + min(first + 4, last) * step,
        base + min(first + 5, last) * step,
    )


@kernel
def times_small(
    start: int,
    stop: int,
    a: ndarray,
    b: ndarray,
    bias: ndarray,
    add: ndarray,
    out: ndarray,
    tile: Tile,
) -> None:
    """out = a @ b + bias + add"""
    depth, width = b.shape
    for first in range(start, stop, _ROWS):
        at = _offsets(first, stop - 1, depth, 0)
        for column in range(0, width, lanes(tile)):
            part = span(tile, width - column)
            for row in range(first + 2 * _ROWS, first + 3 * _ROWS):
                prefetch(out, row * width + column, part)
                if add.size:
                    prefetch(add, row * width + column, part)
                for inner in range(column, depth, lanes(tile) * -(-width // lanes(tile))):
                    prefetch(a, row * depth + inner, part)
            sums = _six_rows(a, at, 1, b, column, width, depth, part)
            shift = load(bias, column, part) if bias.size else splat(0, part)
            for row in range(_ROWS):
                if first + row < stop:
                    there, value = (first + row) * width + column, sums[row] + shift
                    store(out, there, part, value + load(add, there, part) if add.size else value)


@kernel
def add_transposed_product(
    start: int, stop: int, a: ndarray, b: ndarray, out: ndarray, tile: Tile
) -> None:
    """out += a[start:stop].T @ b[start:stop]"""
    height, width = out.shape
    blocks = -(-height // _ROWS) * -(-width // lanes(tile))
    share = -(-_PANEL * max(height, width) // (blocks * lanes(tile)))
    for top in range(start, stop, _PANEL):
        depth, coming = min(_PANEL, stop - top), 0
        for column in range(0, width, lanes(tile)):
            part = span(tile, width - column)
            for first in range(0, height, _ROWS):
                at = _offsets(first, height - 1, 1, top * height)
                # Each block fetches its share of the next panel.
                for _ in range(share):
                    if coming < _PANEL * height:
                        prefetch(a, (top + _PANEL) * height + coming, part)
                    if coming < _PANEL * width:
                        prefetch(b, (top + _PANEL) * width + coming, part)
                    coming += lanes(tile)
                sums = _six_rows(a, at, height, b, top * width + column, width, depth, part)
                for row in range(_ROWS):
                    if first + row < height:
                        there = (first + row) * width + column
                        store(out, there, part, load(out, there, part) + sums[row])
