"""Columns of an edge list to a row of numbers for each arc."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from edgewise._feedback import EdgewiseError, examples
from edgewise.features.columns import ColumnEncoder
from edgewise.features.matrix import as_dense
from edgewise.graph import Graph
from edgewise.runs.folder import Arrays


@dataclass
class EdgeFeatures:
    """`known` holds the rows of the training graph's arcs, none of which is held out."""

    columns: ColumnEncoder
    known: Any = None

    @classmethod
    def fit(cls, graph: Graph) -> EdgeFeatures | None:
        table = graph._edge_table
        if table is None or graph.rows is None:
            return None
        self = cls(ColumnEncoder.fit(table, list(table.columns), graph.rows, keep_names=True))
        self.known = self.transform(graph)
        if not self.known.shape[1]:
            raise EdgewiseError(f"{table.name}: the columns of --edge-features hold no values.")
        return self

    def transform(self, graph: Graph) -> np.ndarray:
        if graph._edge_table is None or graph.rows is None:
            raise EdgewiseError(
                f"The model needs the edge features {examples(self.columns.names)}. Pass the edge "
                "list itself, or read it with read_graph(edge_features=...)."
            )
        return as_dense(self.columns.transform(graph._edge_table, graph.rows))

    @classmethod
    def unpack(cls, specs: list[dict[str, Any]] | None, arrays: Arrays) -> EdgeFeatures | None:
        return cls(ColumnEncoder(specs), arrays["edge_x"]) if specs else None
