"""Counts of WL colours as a graph's features."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from edgewise._feedback import require_count
from edgewise._kernels.refine import look_up
from edgewise.graph import GraphCollection
from edgewise.wl._labels import Labelled, require_alike

_MOST_ROUNDS = 100


@dataclass(eq=False, repr=False)
class SubtreeFeatures(TransformerMixin, BaseEstimator):
    """The count of each colour in a graph, over rounds 0 to `rounds` (Shervashidze et al., 2011).

    The dot product of two rows is the WL subtree kernel. It takes a `GraphCollection`, whose
    "label" data it uses, or a list of graphs, and gives a sparse matrix. Colours that `fit` did not
    see are left out, which changes no product with a fitted graph.

    Args:
        normalize: bring each row to unit length.

    Attributes:
        colors_: for each round, the 64-bit hashes of the colours that are its columns.
    """

    rounds: int = 3
    _: KW_ONLY
    normalize: bool = False

    def _count(self, graphs: Any, learn: bool) -> Any:
        require_count("rounds", self.rounds, least=0, most=_MOST_ROUNDS)
        graphs = graphs if isinstance(graphs, GraphCollection) else GraphCollection(graphs)
        labelled = Labelled.of(graphs)
        if learn:
            self._labelled_parts = labelled.parts
        require_alike(self._labelled_parts, labelled.parts)
        graph, width = labelled.graph, 0
        known = [] if learn else self.colors_
        columns = np.empty((self.rounds + 1 if learn else len(known), graph.num_nodes), np.int64)
        for index, names in enumerate(labelled.rounds(len(columns) - 1)):
            table = np.empty_like(names) if learn else known[index].copy()
            slots = np.full(2 << len(table).bit_length(), -1, np.int32)
            count = look_up(names, table, 0 if learn else len(table), slots, columns[index])
            if learn:
                known.append(table[:count].copy())
            columns[index] += width * (columns[index] >= 0)
            width += count
        self.colors_: list[np.ndarray] = known

        # Unseen colours go to one more column, which is then cut off.
        indices = np.where(columns < 0, width, columns).T.ravel()
        parts = (np.ones(len(indices)), indices, graph.offsets * len(columns))
        counts = sparse.csr_matrix(parts, (graph.num_graphs, width + 1))
        counts.sum_duplicates()
        counts.resize(graph.num_graphs, width)
        return normalize(counts) if self.normalize else counts

    def fit(self, X: Any, y: Any = None) -> Self:
        self._count(X, learn=True)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        return self._count(X, learn=True)

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._count(X, learn=False)
