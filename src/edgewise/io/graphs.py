"""Files that hold many graphs."""

from __future__ import annotations

import os
from pathlib import Path

from edgewise._feedback import EdgewiseError
from edgewise.graph import GraphCollection
from edgewise.io.graph6 import read_graph6
from edgewise.io.tu import read_tu

_GRAPH6 = (".g6", ".graph6")


def is_collection(path: Path) -> bool:
    return path.is_dir() or path.name.lower().removesuffix(".gz").endswith(_GRAPH6)


def read_graphs(path: str | os.PathLike[str], *, encoding: str | None = None) -> GraphCollection:
    """Read a TU folder, or a graph6 file (.g6, gzipped or not).

    A TU folder's files become "label" and "attributes" in the collection's node, edge and graph
    data, with their values as they are.
    """
    path = Path(path)
    if path.is_dir():
        return read_tu(path, encoding)
    if is_collection(path):
        return read_graph6(path, encoding)
    if not path.exists():
        raise EdgewiseError(f"{path} does not exist.")
    raise EdgewiseError(f"{path} is not a TU folder or a .g6 file. read_graph reads an edge list.")
