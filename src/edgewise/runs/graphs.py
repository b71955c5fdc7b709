"""A graph as the plain arrays that a run stores."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from edgewise.graph import Graph
from edgewise.graph.ids import id_array
from edgewise.runs.folder import Arrays


def pack_json(value: Any) -> np.ndarray:
    """Ids other than text, numbers and tuples of those are stored as their text."""
    return np.frombuffer(json.dumps(value, default=str).encode(), np.uint8)


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def stored_ids(values: list[Any]) -> np.ndarray:
    return id_array(map(_hashable, values))


def pack_ids(ids: np.ndarray) -> Arrays:
    return {"ids.json": pack_json(ids.tolist())}


def unpack_ids(arrays: Arrays) -> np.ndarray:
    return stored_ids(json.loads(arrays["ids.json"].tobytes()))


def pack_graph(graph: Graph) -> Arrays:
    facts = {"ids": graph.ids.tolist(), "directed": graph.directed, "reading": graph._reading}
    arrays = {"sources": graph.sources, "targets": graph.targets, "weights": graph.weights}
    arrays["json"] = pack_json(facts)
    return {f"graph.{name}": array for name, array in arrays.items() if array is not None}


def unpack_graph(arrays: Arrays) -> Graph:
    facts = json.loads(arrays["graph.json"].tobytes())
    return Graph(
        arrays["graph.sources"],
        arrays["graph.targets"],
        len(facts["ids"]),
        weights=arrays.get("graph.weights"),
        ids=stored_ids(facts["ids"]),
    )._replace(directed=facts["directed"], _reading=facts["reading"])
