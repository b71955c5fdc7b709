"""Node features for link prediction."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from edgewise._feedback import EdgewiseError, notice
from edgewise.features.matrix import Matrix
from edgewise.graph import Graph, derive
from edgewise.graph.ids import distinct
from edgewise.io import Table
from edgewise.io.read import as_table
from edgewise.io.table import Column, Columns
from edgewise.links.edges import Links
from edgewise.runs.folder import Arrays
from edgewise.tasks.link_encoder import Encoded
from edgewise.tasks.link_learner import Learner
from edgewise.tasks.node_data import NodeData, gather
from edgewise.tasks.node_features import NodeFeatures, feature_columns


@dataclass
class LinkNodes:
    """Edges are held out and nodes are not, so the features are fitted on every node."""

    features: NodeFeatures
    id_column: str | None
    dimensions: int

    @staticmethod
    def gather(
        graphs: list[Graph], nodes: Any, sparse: Any, id_column: Column | None, two_sided: bool
    ) -> NodeData | None:
        """The first graph, with the nodes of the tables and of the other graphs too."""
        if nodes is None and sparse is None:
            if id_column is not None:
                raise EdgewiseError("--id-column picks a column of --nodes, which was not given.")
            return None
        if two_sided:
            raise EdgewiseError(
                "Two-sided graphs are learned from their edges alone. Leave out --nodes and "
                "--sparse-features."
            )
        first, ids = graphs[0], distinct([graph.ids for graph in graphs])
        graph = derive.renumbered(first, np.arange(first.num_nodes), ids)
        table = None if nodes is None else as_table(nodes, "node table")
        return gather(graph, table, id_column, [], sparse)

    @classmethod
    def fit(
        cls,
        data: NodeData | None,
        learner: Learner,
        features: Columns,
        ignore: Columns,
        positions: Columns,
    ) -> LinkNodes | None:
        if data is None:
            if features or ignore or positions:
                raise EdgewiseError("--features, --ignore and --positions need --nodes.")
            return None
        table = data.table or Table(pl.DataFrame(), "the node table, which was not given,")
        axes = table.pick_all(positions, "--positions")
        # A table made for `train nodes` may mark its split, which says nothing about a node.
        taken = [data.id_column, *axes, None if features else table.named("split")]
        columns = feature_columns(table, features, ignore, taken)
        if not isinstance(learner, Encoded):
            if columns or axes or data.triples:
                notice(f"{learner.model} cannot use features, so --nodes only lists the nodes.")
            return None
        every = np.flatnonzero(data.rows >= 0)
        fitted = NodeFeatures.fit(data, table, columns, bool(features), axes, every)
        return cls(fitted, data.id_column, len(axes))

    @property
    def column_names(self) -> list[str]:
        return [self.id_column or "id", *self.features.columns.names]

    def transform(
        self, graph: Graph, nodes: Any, sparse_features: Any, id_column: Column | None
    ) -> tuple[Graph, Matrix]:
        table = None if nodes is None else as_table(nodes, "node table", self.column_names)
        if table is not None and id_column is None and self.id_column is not None:
            id_column = table.named(self.id_column)
        data = gather(graph, table, id_column, [], sparse_features)
        return data.graph, self.features.own(data)

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        features, arrays = self.features.pack()
        return {
            "features": features,
            "id_column": self.id_column,
            "dimensions": self.dimensions,
        }, arrays

    @classmethod
    def unpack(cls, saved: dict[str, Any], arrays: Arrays, known: Links) -> LinkNodes:
        features = NodeFeatures.unpack(saved["features"], arrays, known.space.source_ids)
        return cls(features, saved["id_column"], saved["dimensions"])
