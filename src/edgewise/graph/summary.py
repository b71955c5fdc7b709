"""The facts that tell a user whether a graph was read as they meant it."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from edgewise.graph.core import Graph


def summarize(graph: Graph) -> dict[str, Any]:
    components, labels = connected_components(graph.with_weights(None).to_scipy(), directed=False)
    degrees = np.bincount(graph.targets, minlength=graph.num_nodes)
    if graph.directed:
        degrees += np.bincount(graph.sources, minlength=graph.num_nodes)
    facts = {
        "nodes": graph.num_nodes,
        "edges": graph.num_edges,
        "directed": graph.directed,
        "weighted": graph.weights is not None,
        "self_loops": int((graph.sources == graph.targets).sum()),
        "components": int(components),
        "largest_component": int(np.bincount(labels).max(initial=0)),
        "mean_degree": float(degrees.sum() / max(graph.num_nodes, 1)),
        "largest_degree": int(degrees.max(initial=0)),
    }
    if graph.weights is not None:
        facts["smallest_weight"] = float(graph.weights.min())
        facts["largest_weight"] = float(graph.weights.max())
        once = graph.directed | (graph.sources <= graph.targets)
        facts["total_weight"] = float(graph.weights[once].sum())
    if graph.edge_attributes is not None:
        facts |= {f"distinct_{cells.name}s": cells.n_unique() for cells in graph.edge_attributes}
    return facts
