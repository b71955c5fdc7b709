"""Numbers that describe a node's place in the graph, for nodes that have no features."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy import sparse

from edgewise.embed.node2vec import DeepWalk
from edgewise.embed.search import unit_rows
from edgewise.features.scaling import Scaling
from edgewise.graph import Graph, derive
from edgewise.graph.normalize import reciprocal
from edgewise.runs.folder import Arrays

_DAMPING = 0.85
_PAGERANK_STEPS = 30


def describe_nodes(graph: Graph) -> np.ndarray:
    """Log degrees and PageRank, with their mean and spread over each node's in-neighbours.

    None depends on the size of the graph, so a model carries over to another one.
    """
    incoming = graph.to_scipy().T.tocsr()
    rank, share = np.ones(graph.num_nodes), reciprocal(graph.out_degrees)
    for _ in range(_PAGERANK_STEPS):
        rank = 1 - _DAMPING + _DAMPING * (incoming @ (rank * share))
    own = np.log1p([graph.in_degrees, graph.out_degrees, np.diff(incoming.indptr), rank]).T
    average = sparse.diags_array(reciprocal(graph.in_degrees)) @ incoming
    mean = average @ own
    spread = np.sqrt(np.maximum(average @ own**2 - mean**2, 0))
    # Rounding error would otherwise be scaled up into a feature on a regular graph.
    return np.hstack([own, mean, spread]).round(5)


@dataclass
class GraphFeatures:
    """What a node looks like, from `describe_nodes`, and where it lies, from DeepWalk."""

    scalings: list[Scaling]
    embedding: DeepWalk | None

    @classmethod
    def fit(
        cls, graph: Graph, train: np.ndarray, seed: int, time_limit: float | None
    ) -> GraphFeatures:
        scalings = [Scaling.fit(column) for column in describe_nodes(graph)[train].T]
        if derive.is_isolated(graph).all():
            return cls(scalings, None)
        return cls(scalings, DeepWalk(seed=seed, time_limit=time_limit).fit(graph))

    def transform(self, graph: Graph, inputs: str) -> np.ndarray:
        """`inputs` is "structure", "vectors" or "both". Vectors come last."""
        blocks = []
        if inputs != "vectors":
            described = zip(self.scalings, describe_nodes(graph).T, strict=True)
            columns = np.stack([scale(column) for scale, column in described], axis=1)
            # Beside vectors of unit length, the description is given about that length too.
            blocks.append(columns if inputs == "structure" else columns / len(self.scalings) ** 0.5)
        if inputs != "structure" and self.embedding is not None:
            blocks.append(unit_rows(self.embedding.transform(graph)))
        return np.hstack(blocks, dtype=np.float32)

    def unplaced(self, graph: Graph, x: np.ndarray) -> np.ndarray:
        """Which nodes have edges, but no path to a node that the vectors were trained on."""
        if self.embedding is None:
            return np.zeros(len(x), bool)
        return ~x[:, -self.embedding.dimensions :].any(axis=1) & ~derive.is_isolated(graph)

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        description: dict[str, Any] = {"scalings": [asdict(scaling) for scaling in self.scalings]}
        if self.embedding is None:
            return description, {}
        state = {f"embedding.{name}": array for name, array in self.embedding._state.items()}
        return description | {"embedding": self.embedding.get_params()}, state

    @classmethod
    def unpack(cls, description: dict[str, Any], arrays: Arrays, graph: Graph) -> GraphFeatures:
        scalings = [Scaling(**scaling) for scaling in description["scalings"]]
        if "embedding" not in description:
            return cls(scalings, None)
        prefix = "embedding."
        state = {
            name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)
        }
        return cls(scalings, DeepWalk._restored(description["embedding"], state, graph))
