"""A folder of three plain tables, `edges`, `nodes` and `graphs`, joined by a `graph` column."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from edgewise._feedback import EdgewiseError, counted, examples, notice
from edgewise.graph import Graph, GraphCollection, derive
from edgewise.graph.collection import Data
from edgewise.graph.ids import id_text, positions
from edgewise.io import layout, values
from edgewise.io.edges import end_columns, read_graph
from edgewise.io.read import open_table
from edgewise.io.samples import GRAPH_NAMES, Samples, table_data
from edgewise.io.table import Table

_PARTS = ("edges", "nodes", "graphs")
_ENDINGS = ("csv", "tsv", "txt", "parquet")
# Joins a graph's id to a node's, and is in no text that was read.
_JOINT = "\x1f"


def table_files(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for file in sorted(folder.iterdir()):
        part, _, ending = file.name.lower().removesuffix(".gz").partition(".")
        if part in _PARTS and ending in _ENDINGS:
            if part in found:
                raise EdgewiseError(f"{folder} has both {found[part].name} and {file.name}.")
            found[part] = file
    return found


def _text(table: Table, column: str, role: str) -> pl.Series:
    return values.as_text(table.required(column, role))


def _graph_column(table: Table, *others: str) -> str:
    if found := table.named(*GRAPH_NAMES, *others):
        return found
    raise EdgewiseError(
        f"{table.name} needs a column named graph, which says whose each row is. Its columns are "
        f"{examples(table.columns, 8)}."
    )


def _require_distinct(table: Table, keys: pl.Series, what: str) -> None:
    if keys.is_duplicated().any():
        row = (~keys.is_first_distinct()).arg_true()[0]
        raise EdgewiseError(f"{table.where(row)}: this {what} came before. Keep one row for it.")


def _others(table: Table, *taken: str | None) -> list[str]:
    return [name for name in table.columns if name not in (*taken, *layout.INDEX_NAMES)]


class _Folder:
    def __init__(self, tables: dict[str, Table], reading: dict[str, Any]) -> None:
        self.tables, self.reading = tables, reading
        self.edges, self.nodes = tables["edges"], tables.get("nodes")
        self.owner = self.edges.named(*GRAPH_NAMES)
        if "graphs" in tables:
            self.table = tables["graphs"]
            self.id_column: str | None = self.table.named(*GRAPH_NAMES, "id")
            if self.owner is not None or self.nodes is not None:
                self.id_column = _graph_column(self.table, "id")
        else:
            sources = [self.edges] if self.owner or self.nodes is None else []
            sources = sources if self.nodes is None else [self.nodes, *sources]
            names = [_text(table, _graph_column(table), "graph") for table in sources]
            frame = pl.concat([name.rename("graph") for name in names]).unique(maintain_order=True)
            self.table, self.id_column = Table(frame.to_frame(), sources[0].name), "graph"
        if not len(self.table):
            raise EdgewiseError(f"{self.table.name} is empty: it has a header but no rows.")
        if self.id_column is not None:
            self.ids = _text(self.table, self.id_column, "graph")
            _require_distinct(self.table, self.ids, "graph")

    def owners(self, table: Table) -> np.ndarray:
        names = _text(table, _graph_column(table), "graph")
        found = positions(names.to_numpy(), self.ids.to_numpy())
        if (found < 0).any():
            row = int((found < 0).argmax())
            raise EdgewiseError(
                f"{table.where(row)}: the graph {names[row]!r} is not in {self.table.name}. Add a "
                "row for it there, even with an empty target."
            )
        return found

    def listed_nodes(self) -> tuple[np.ndarray, pl.Series, list[str]]:
        """Each row's graph and node, and the other columns."""
        if (table := self.nodes) is None:
            return np.empty(0, np.int64), pl.Series([], dtype=pl.String), []
        owners, column = self.owners(table), _graph_column(table)
        if (key := table.named("node", "node_id", *layout.ID_NAMES)) is None:
            raise EdgewiseError(f"{table.name} needs a column named id, for each node's id.")
        names = _text(table, key, "id")
        _require_distinct(table, _keys(owners, names), "node of this graph")
        return owners, names, _others(table, column, key)

    def arcs(self, owners: np.ndarray | None) -> tuple[Graph, Data]:
        """With `owners`, each end's id has its graph's number in front."""
        table, options = self.edges, dict(self.reading)
        if not len(table):
            return Graph([], [], 0, ids=[])._replace(directed=False), {}
        ends = end_columns(table, options.pop("edge_columns", None), [self.owner or ""])
        weight = options.get("weight_column") or table.named("weight", "weights", "edge_weight")
        weight = weight and table.pick(weight, "--weight-column")
        features = _others(table, self.owner, weight, table.named("id", "edge_id"), *ends)
        features = features if table.has_header else []
        if owners is not None:
            names = [_keys(owners, _text(table, end, "end")).alias(end) for end in ends]
            frame = table.frame.with_columns(names).select(
                *ends, *filter(None, [weight]), *features
            )
            table = replace(table, frame=frame)
        graph = read_graph(table, edge_columns=ends, edge_features=features, **options)
        return graph, table_data(table, features, graph.rows)

    def node_data(self, columns: list[str], rows: np.ndarray) -> Data:
        if self.nodes is None:
            return {}
        if columns and (unlisted := int((rows < 0).sum())):
            notice(f"{self.nodes.name} lacks {counted(unlisted, 'node')}, kept with no features.")
        return table_data(self.nodes, columns, rows)

    def separate(self) -> Samples:
        graph, edge_data = self.arcs(self.owners(self.edges))
        owners, names, columns = self.listed_nodes()
        listed = _keys(owners, names)
        keys = pl.concat([listed, id_text(graph.ids)]).unique(maintain_order=True)
        owners = keys.str.split(_JOINT).list.first().cast(pl.Int64).to_numpy()
        order = np.argsort(owners, kind="stable")
        ids = keys.to_numpy()[order]
        graph = derive.renumbered(graph, positions(graph.ids, ids), ids)
        sizes = np.bincount(owners, minlength=len(self.table))
        graphs = GraphCollection(
            graph._replace(offsets=np.append(0, sizes.cumsum()), edge_attributes=None),
            node_data=self.node_data(columns, np.where(order < len(listed), order, -1)),
            edge_data=edge_data,
        )
        return Samples(graphs, self.table, id_column=self.id_column)

    def shared(self) -> Samples:
        """One edge list for all. Nodes' values come as rows of `nodes`, or columns of `graphs`."""
        graph, edge_data = self.arcs(None)
        owners, names, columns = self.listed_nodes()
        ids = pl.concat([id_text(graph.ids), names.rename("id")]).unique(maintain_order=True)
        graph, count, taken = graph._replace(edge_attributes=None), len(self.table), []
        graph = derive.renumbered(graph, np.arange(graph.num_nodes), ids.to_numpy())
        rows = np.full((count, len(ids)), -1)
        rows[owners, positions(names.to_numpy(), graph.ids)] = np.arange(len(owners))
        data = self.node_data(columns, rows.ravel())
        if self.nodes is None:
            taken = [self.table.named(name) for name in ids]
            if None in taken:
                raise EdgewiseError(
                    f"{self.edges.name} has no column named graph, so all graphs share its edges. "
                    f"That needs a table of nodes, or a column in {self.table.name} for each "
                    f"node, and there is none for {ids[taken.index(None)]!r}."
                )
            advice = "Correct it, or leave the cell empty."
            cells = [values.finite_numbers(self.table, str(c), advice, gaps=True) for c in taken]
            data = {"value": np.stack(cells, axis=1).ravel()}
        one = GraphCollection(graph, node_data={"node": graph.ids}, edge_data=edge_data)
        graphs = GraphCollection(one[np.zeros(count, int)], node_data=data)
        used = tuple(map(str, taken))
        return Samples(graphs, self.table, {}, None, self.id_column, used, ids.to_list())


def _keys(owners: np.ndarray, names: pl.Series) -> pl.Series:
    return (pl.Series(owners).cast(pl.String) + _JOINT + names).rename("id")


def read_graph_tables(
    files: dict[str, Path], expected: list[str], text: dict[str, Any], reading: dict[str, Any]
) -> Samples:
    """`text` holds the options of `open_table`, and `reading` those of `read_graph`."""
    names = [*GRAPH_NAMES, *layout.ID_NAMES, *expected]
    # Columns are found by name, and those of `graphs` may be named by numbers.
    headed: dict[str, Any] = text | {"header": True}
    tables = {
        part: open_table(file, names, **headed) for part, file in files.items() if part != "edges"
    }
    tables["edges"] = open_table(
        files["edges"], names, names_outrank_flag=True, may_be_empty=True, **text
    )
    folder = _Folder(tables, reading)
    return folder.shared() if folder.owner is None else folder.separate()
