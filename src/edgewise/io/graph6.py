"""McKay's graph6: a line for each graph, with six bits of its upper triangle in each character."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from edgewise._feedback import EdgewiseError
from edgewise.graph import Graph, GraphCollection, derive
from edgewise.io.read import contents, decoded

_ZERO = 63
_ALPHABET = bytes(range(_ZERO, 127))


def _split(line: str, where: str) -> tuple[int, bytes]:
    """The number of nodes, and the characters that hold the triangle."""
    data = line.encode()
    if line.startswith((":", ";", "&", ">>sparse6<<", ">>digraph6<<")):
        raise EdgewiseError(f"{where} is sparse6 or digraph6, and only graph6 is read.")
    if data.translate(None, _ALPHABET):
        raise EdgewiseError(f"{where} is not graph6, whose characters run from ? to ~.")
    start, stop = (2, 8) if data.startswith(b"~~") else (1, 4) if data.startswith(b"~") else (0, 1)
    nodes = sum(byte - _ZERO << 6 * place for place, byte in enumerate(data[start:stop][::-1]))
    wanted = stop + -(-nodes * (nodes - 1) // 12)
    if len(data) != wanted:
        raise EdgewiseError(
            f"{where} has {len(data):,} characters, but graph6 takes {wanted:,} for {nodes:,} "
            "nodes."
        )
    return nodes, data[stop:]


def read_graph6(path: Path, encoding: str | None) -> GraphCollection:
    lines = decoded(contents(path), path, encoding).replace(">>graph6<<", "").split("\n")
    parts = [
        _split(text, f"{path}, line {number}")
        for number, line in enumerate(lines, 1)
        if (text := line.strip()) and not text.startswith("#")
    ]
    if not parts:
        raise EdgewiseError(f"{path} is empty: it has no graphs.")
    sizes = np.array([nodes for nodes, _ in parts], np.int64)
    offsets, starts = np.append(0, sizes.cumsum()), np.cumsum([0, *(len(b) for _, b in parts)])
    digits = np.frombuffer(b"".join(body for _, body in parts), np.uint8) - np.uint8(_ZERO)
    used = np.flatnonzero(digits)
    which, bit = np.unpackbits(digits[used, None], axis=1)[:, 2:].nonzero()
    owners = np.searchsorted(starts, used[which], "right") - 1
    # Bit k is the pair (low, high) with k = high (high - 1) / 2 + low.
    k = 6 * (used[which] - starts[owners]) + bit
    high = ((1 + np.sqrt(1 + 8 * k)) // 2).astype(np.int64)
    ends = (np.stack([k - high * (high - 1) // 2, high]) + offsets[owners])[:, high < sizes[owners]]
    graph = Graph(ends[0], ends[1], offsets[-1])._replace(offsets=offsets)
    return GraphCollection(derive.mirrored(graph))
