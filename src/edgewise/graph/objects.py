"""Lists of other libraries' graphs as a collection, with their attributes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from edgewise._feedback import EdgewiseError
from edgewise.graph.checks import as_array
from edgewise.graph.collection import Data, GraphCollection
from edgewise.graph.core import Graph

_POSITION_NAMES = ("pos", "position", "positions")


def _stacked(records: Sequence[Mapping[Any, Any]], skipped: str = "") -> Data:
    """An array for each attribute, with a gap where a record lacks it."""
    data = {}
    for key in dict.fromkeys(key for record in records for key in record if key != skipped):
        cells = [record.get(key) for record in records]
        known = [cell for cell in cells if cell is not None]
        if all(isinstance(cell, str) or as_array(cell).dtype.kind in "biuf" for cell in known):
            if any(isinstance(cell, str) for cell in known):
                data[str(key)] = np.array([c if c is None else str(c) for c in cells], object)
            elif len(shapes := {np.shape(cell) for cell in known}) > 1:
                raise EdgewiseError(f"The attribute {key!r} has the shapes {sorted(shapes)[:3]}.")
            elif known:
                gap = np.full(shapes.pop(), np.nan)
                data[str(key)] = np.array([gap if c is None else as_array(c) for c in cells])
    return data


def _with_positions(data: Data) -> Data:
    """Two-dimensional `pos` is usually a drawing's layout, so only 3D points are positions."""
    for name in _POSITION_NAMES:
        if name in data and data[name].shape[1:] == (3,):
            data["positions"] = data.pop(name)
    return data


def _from_networkx(items: Sequence[Any]) -> GraphCollection:
    edges = []
    for item in items:
        own = list(item.edges(data=True))
        mirrors = [] if item.is_directed() else [data for a, b, data in own if a != b]
        edges += [data for *_, data in own] + mirrors
    return GraphCollection(
        [Graph.from_networkx(item) for item in items],
        node_data=_with_positions(
            _stacked([d for item in items for _, d in item.nodes(data=True)])
        ),
        edge_data=_stacked(edges, skipped="weight"),
        graph_data=_stacked([item.graph for item in items]),
    )


def _from_pyg(items: Sequence[Any]) -> GraphCollection:
    def joined(*names: str) -> Data:
        data: Data = {}
        for name in names:
            owners = [item for item in items if item.num_edges or not name.startswith("edge")]
            parts = [
                as_array(own) for item in owners if (own := getattr(item, name, None)) is not None
            ]
            if parts and (len(parts) < len(owners) or len({p.shape[1:] for p in parts}) > 1):
                raise EdgewiseError(f"{name} must be as wide in each graph, and none may lack it.")
            data |= {name: np.concatenate(parts)} if parts else {}
        return data

    def about(item: Any) -> dict[str, Any]:
        texts = {key: value for key, value in item.items() if isinstance(value, str)}
        return texts | ({} if item.y is None else {"y": as_array(item.y).ravel()})

    return GraphCollection(
        [Graph.from_pyg(item) for item in items],
        node_data=_with_positions(joined("x", "z", "pos")),
        edge_data=joined("edge_attr", "edge_type"),
        graph_data=_stacked(list(map(about, items))),
    )


def is_one_graph(item: Any) -> bool:
    """Or one batch. A PyG data set has the attributes of its graphs, and is indexed by number."""
    pyg = hasattr(item, "edge_stores") and not hasattr(item, "index_select")
    return pyg or isinstance(item, Graph) or hasattr(item, "adjacency") or hasattr(item, "ptr")


def collect(graphs: Any) -> GraphCollection:
    """From any sequence of our graphs or collections, NetworkX graphs, or PyG's `Data`."""
    if is_one_graph(graphs):
        graphs = graphs.to_data_list() if hasattr(graphs, "to_data_list") else [graphs]
    items = list(graphs)
    if not items:
        raise EdgewiseError("The collection is empty: it has no graphs.")
    if all(hasattr(item, "adjacency") for item in items):
        return _from_networkx(items)
    if all(hasattr(item, "edge_stores") for item in items):
        return _from_pyg(items)
    if all(isinstance(item, Graph | GraphCollection) for item in items):
        return GraphCollection(items)
    kinds = sorted({type(item).__name__ for item in items})
    raise EdgewiseError(
        f"The collection holds {' and '.join(kinds)}, but must hold graphs of one kind: ours, "
        "NetworkX's, PyG's, or SMILES."
    )
