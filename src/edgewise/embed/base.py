"""What every embedding estimator shares."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from sklearn.base import BaseEstimator

from edgewise._feedback import EdgewiseError, counted, examples, notice, require_count
from edgewise._kernels.threads import limit_threads
from edgewise.embed.search import most_similar
from edgewise.graph import Graph, derive
from edgewise.graph.ids import positions
from edgewise.graph.normalize import reciprocal
from edgewise.io.edges import as_graph
from edgewise.io.vectors import vector_table
from edgewise.runs import Run, write_run
from edgewise.runs.folder import Arrays
from edgewise.runs.graphs import pack_graph, unpack_graph

MOST_DIMENSIONS = 2048


def report_zero_rows(ids: np.ndarray, problem: str) -> None:
    if len(ids):
        notice(f"Gave a vector of zeros to {counted(len(ids), 'node')} {problem}: {examples(ids)}.")


def spread_outward(
    graph: Graph, trained: np.ndarray, known: int, arrays: tuple[np.ndarray, ...]
) -> np.ndarray:
    """Sets each new row to the mean of those neighbours that lie nearer the trained nodes."""
    links = derive.symmetric_matrix(graph)
    hops = dijkstra(links, indices=np.flatnonzero(trained), unweighted=True, min_only=True)
    links = links.tocoo()
    inward = (links.row >= known) & (hops[links.col] < hops[links.row])
    links = sparse.csr_array(
        (links.data[inward], (links.row[inward], links.col[inward])), links.shape
    )
    mean = (sparse.diags_array(reciprocal(links.sum(axis=1))) @ links).astype(np.float32)
    new = known + np.flatnonzero(np.isfinite(hops[known:]))
    new = new[np.argsort(hops[new], kind="stable")]
    for ring in np.split(new, np.flatnonzero(np.diff(hops[new])) + 1):
        for array in arrays:
            array[ring] = mean[ring] @ array
    report_zero_rows(graph.ids[known:][np.isinf(hops[known:])], "with no path to a known one")
    return np.isfinite(hops)


@dataclass(eq=False, repr=False)
class Embedding(BaseEstimator):
    """A subclass learns `_state`, whose "vectors" has a row for each node of `graph_`."""

    dimensions: int = 128

    def _learn(self, graph: Graph) -> Arrays:
        raise NotImplementedError

    def _fold_in(self, graph: Graph) -> np.ndarray:
        """Vectors for the later nodes of a graph whose first nodes are those of `graph_`."""
        raise NotImplementedError

    def _check_dimensions(self) -> None:
        require_count("dimensions", self.dimensions, most=MOST_DIMENSIONS)

    def _require_fitted(self) -> None:
        if not hasattr(self, "_state"):
            raise EdgewiseError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def fit(self, graph: Any) -> Self:
        """`graph` is a `Graph`, or anything that `read_graph` takes."""
        self._check_dimensions()
        graph = as_graph(graph)
        if derive.is_isolated(graph).all():
            raise EdgewiseError(
                "The graph has no edges between different nodes, or only some of weight zero, so "
                "there is nothing to learn vectors from."
            )
        with limit_threads(getattr(self, "threads", None)):
            self._state = self._learn(graph)
        self.graph_ = graph
        report_zero_rows(graph.ids[derive.is_isolated(graph)], "with no edge to another")
        return self

    @property
    def vectors_(self) -> np.ndarray:
        """(nodes, dimensions) float32, in the order of `ids_`."""
        return self._state["vectors"][:, : self.dimensions]

    @property
    def ids_(self) -> np.ndarray:
        return self.graph_.ids

    def _extended(self, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
        """The ids and vectors of the known nodes, and then of those that `graph` adds."""
        self._require_fitted()
        if (positions(graph.ids, self.ids_) >= 0).all():
            return self.ids_, self.vectors_
        whole = derive.union(self.graph_, graph)
        with limit_threads(getattr(self, "threads", None)):
            return whole.ids, np.vstack([self.vectors_, self._fold_in(whole)])

    def transform(self, graph: Any) -> np.ndarray:
        """A vector for each node of `graph`. Known nodes keep theirs, and new ones are folded in.

        `graph` need hold only the new edges. The model itself does not change.
        """
        graph = as_graph(graph, getattr(self, "graph_", None))
        ids, vectors = self._extended(graph)
        return vectors[positions(graph.ids, ids)]

    def predict(self, graph: Any = None) -> pl.DataFrame:
        """`id,v0,v1,...` for every known node, and then for the nodes that `graph` adds."""
        self._require_fitted()
        new = self.graph_ if graph is None else as_graph(graph, self.graph_)
        return vector_table(*self._extended(new))

    def most_similar(self, node: Any, top: int = 10) -> pl.DataFrame:
        """`id,similarity` of the nodes nearest to the one with this id, by cosine."""
        self._require_fitted()
        return most_similar(self.ids_, self.vectors_, node, top)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a run folder that `edgewise.load` opens. It replaces a run, and nothing else."""
        self._require_fitted()
        settings = {name: v for name, v in self.get_params().items() if name != "threads"}
        facts = {
            "task": "embedding",
            "nodes": self.graph_.num_nodes,
            "edges": self.graph_.num_edges,
        }
        data = pack_graph(self.graph_)
        write_run(
            Path(path), Run(type(self).__name__, {"settings": settings}, self._state, data, facts)
        )

    @classmethod
    def _restored(cls, settings: dict[str, Any], state: Arrays, graph: Graph) -> Self:
        self = cls(**settings)
        self._state, self.graph_ = state, graph
        return self

    @classmethod
    def _from_run(cls, run: Run) -> Self:
        return cls._restored(run.description["settings"], run.weights, unpack_graph(run.data))
