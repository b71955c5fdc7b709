"""Joins a graph with the tables that describe its nodes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgewise._feedback import EdgewiseError, counted, examples, notice
from edgewise.features.triples import Triples
from edgewise.graph import Graph, derive
from edgewise.graph.ids import id_array, id_text, joined, positions
from edgewise.io import Table, layout, values
from edgewise.io.read import as_table
from edgewise.io.table import Column


@dataclass(frozen=True)
class NodeData:
    """The nodes come in the table's order, then those that only the edges or triples name.

    Attributes:
        owners: the node of each row of the table.
        rows: the first row of each node, or -1.
    """

    graph: Graph
    table: Table | None
    id_column: str | None
    owners: np.ndarray
    rows: np.ndarray
    triples: Triples | None

    def require_one_value_each(self, columns: Sequence[str]) -> None:
        """A repeated id may bring further labels, but not other features."""
        if self.table is None or len(self.owners) == (self.rows >= 0).sum():
            return
        for column in columns:
            cells = values.as_text(self.table.columns[column])
            differs = cells.is_not_null() & cells.ne_missing(cells[self.rows[self.owners]])
            if differs.any():
                raise EdgewiseError(
                    f"{self.table.where(differs.arg_true()[0])}: this id came before with another "
                    f"{column}. Keep one row for each node, or pass --ignore {column}."
                )


def _id_column(
    table: Table, graph: Graph, chosen: Column | None, taken: Sequence[str]
) -> str | None:
    """The one asked for, or so named, or else the one that best matches the graph's ids."""
    if chosen is not None:
        return table.pick(chosen, "--id-column")
    if (named := table.named(*layout.ID_NAMES)) and named not in taken:
        return named
    ids = id_text(graph.ids).implode()
    free = [name for name in table.columns if name not in taken]
    matches = {
        name: int(values.as_text(table.columns[name]).drop_nulls().unique().is_in(ids).sum())
        for name in [*free[:20], *free[-1:]]
    }
    best = max(matches, key=matches.__getitem__, default=None)
    convincing = best is not None and 2 * matches[best] >= min(len(table), graph.num_nodes)
    if not convincing and graph._reading is None and len(table) == graph.num_nodes:
        return None  # A graph made in Python, and a table with a row for each node in turn.
    if best is None:
        raise EdgewiseError(f"{table.name} has no column of node ids. Add one named id.")
    best = best if convincing else free[0]
    if table.has_header or best != "1":
        notice(f"{table.name}: took {best!r} as the node ids (see --id-column).")
    return best


def gather(
    graph: Graph,
    table: Table | None,
    id_column: Column | None,
    targets: Sequence[str],
    sparse_features: Any,
) -> NodeData:
    if graph.num_targets != graph.num_nodes:
        raise EdgewiseError("The graph is a block, but an estimator needs a whole graph.")
    column, listed = None, graph.ids[:0]
    if table is not None:
        column = _id_column(table, graph, id_column, targets)
        listed = graph.ids if column is None else table.ids(column)
    firsts = id_text(listed).is_first_distinct().arg_true().to_numpy()
    ids = listed[firsts]
    number = positions(graph.ids, ids)
    if table is not None and graph.num_arcs and (number < 0).all():
        raise EdgewiseError(
            f"{table.name} and the edges share no ids: it has {examples(ids, 3)} and they have "
            f"{examples(graph.ids, 3)}. Check --id-column and --edge-columns."
        )
    if len(ids) and graph._reading is None and graph.ids.dtype != ids.dtype:
        ids = ids.astype(object)  # Ids from Python keep their type beside a table from a file.
        ids[number[number >= 0]] = graph.ids[number >= 0]
        ids = id_array(ids)
    ids = joined(ids, graph.ids[number < 0])
    triples = None
    if sparse_features is not None:
        triples = Triples.read(as_table(sparse_features, "sparse features", ["feature"]))
        ids = joined(ids, triples.ids[positions(triples.ids, ids) < 0])
    rows = np.concatenate([firsts, np.full(len(ids) - len(firsts), -1)]).astype(np.int64)
    graph = derive.renumbered(graph, positions(graph.ids, ids), ids)
    return NodeData(graph, table, column, positions(listed, ids), rows, triples)


def report_unlisted(data: NodeData, nodes: np.ndarray, outcome: str) -> None:
    if data.table is not None and len(nodes):
        notice(
            f"{data.table.name} has no row for {counted(len(nodes), 'node')} of the graph "
            f"({examples(data.graph.ids[nodes], 3)}): {outcome}."
        )


def report_unlinked(data: NodeData) -> None:
    """A row of totals, or an id typed another way, shows up as a node that no edge names."""
    named = np.zeros(data.graph.num_nodes, bool)
    named[data.graph.sources] = named[data.graph.targets] = True
    if data.table is not None and len(alone := data.graph.ids[~named]):
        notice(
            f"{data.table.name}: no edge names {counted(len(alone), 'node')} "
            f"({examples(alone, 3)})."
        )
