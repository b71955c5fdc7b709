"""The TU format (Morris et al., 2020): a folder of lists, with nodes numbered across all graphs."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import polars as pl

from edgewise._feedback import EdgewiseError, counted, examples, notice
from edgewise.graph import Graph, GraphCollection, derive
from edgewise.graph.collection import Data
from edgewise.io import values
from edgewise.io.read import contents, open_table
from edgewise.io.table import Table

_EDGES = "_A.txt"


def edge_lists(path: Path) -> list[Path]:
    def lists(pattern: str) -> list[Path]:
        found = path.glob(pattern + _EDGES)
        return sorted(file for file in found if not file.name.startswith("."))

    # An archive unpacks into a folder of its own, and PyG keeps the files under raw.
    return lists("*") or lists("*/*")


class _Folder:
    def __init__(self, path: Path, encoding: str | None) -> None:
        found = edge_lists(path)
        if len(found) != 1:
            held = f"several data sets, {examples(found)}" if found else f"no file NAME{_EDGES}"
            raise EdgewiseError(
                f"{path} holds {held}. Give the folder of one TU data set, of SDF or XYZ files, or "
                "of the tables edges.csv, nodes.csv and graphs.csv."
            )
        self.stem, self.encoding = str(found[0]).removesuffix(_EDGES), encoding

    def path(self, part: str) -> Path:
        return Path(f"{self.stem}_{part}.txt")

    def table(self, part: str, columns: int = 1) -> Table:
        if not contents(self.path(part)).strip():  # Graphs need not have edges.
            blank = pl.DataFrame(schema={str(n + 1): pl.Int64 for n in range(columns)})
            return Table(blank, str(self.path(part)), has_header=False)
        return open_table(self.path(part), (), header=False, encoding=self.encoding, decimal=".")

    def data(self, kind: str, count: int) -> Data:
        data = {}
        for name, part in (("label", f"{kind}_labels"), ("attributes", f"{kind}_attributes")):
            if not self.path(part).exists():
                continue
            if len(table := self.table(part)) != count:
                raise EdgewiseError(
                    f"{table.name} has {counted(len(table), 'row')}, but needs {count:,}, one for "
                    f"each {kind}."
                )
            rows = _numbers(table, gaps=True)
            if name == "label":
                rows = rows.astype(np.int64) if (rows % 1 == 0).all() else rows
            data[name] = rows[:, 0] if name == "label" and rows.shape[1] == 1 else rows
        return data


def _numbers(table: Table, gaps: bool = False) -> np.ndarray:
    return np.stack(
        [values.finite_numbers(table, c, "Correct it.", gaps) for c in table.columns], 1
    )


def _from_one(table: Table, columns: int, most: int, noun: str) -> np.ndarray:
    if len(table.columns) != columns:
        raise EdgewiseError(f"{table.name} must have {counted(columns, 'number')} on each line.")
    numbers = _numbers(table)
    bad = ((numbers < 1) | (numbers > most) | (numbers % 1 != 0)).any(axis=1)
    if bad.any():
        raise EdgewiseError(
            f"{table.where(int(bad.argmax()))}: {noun} must be whole numbers from 1 to {most:,}."
        )
    return numbers.astype(np.int64) - 1


def _first_listings(ends: np.ndarray, data: Data, name: str) -> np.ndarray:
    """The rows that do not repeat an earlier one, with its label and attributes."""
    rows = pl.from_numpy(np.column_stack([ends, *data.values()]), orient="row")
    kept = rows.select(pl.struct(pl.all()).is_first_distinct()).to_series().arg_true().to_numpy()
    if len(kept) < len(ends):
        notice(f"{name}: merged {len(ends):,} rows into {len(kept):,} arcs, each counted once.")
    return kept


def read_tu(path: Path, encoding: str | None) -> GraphCollection:
    folder = _Folder(path, encoding)
    indicator, edges = folder.table("graph_indicator"), folder.table("A", 2)
    if not len(indicator):
        raise EdgewiseError(f"{indicator.name} is empty: it has no rows.")
    owners = _from_one(indicator, 1, len(indicator), "graphs")[:, 0]
    ends = _from_one(edges, 2, len(owners), "nodes")
    if (across := owners[ends[:, 0]] != owners[ends[:, 1]]).any():
        raise EdgewiseError(
            f"{edges.where(int(across.argmax()))}: the edge joins two graphs, going by "
            f"{indicator.name}."
        )
    edge_data = folder.data("edge", len(ends))
    kept, order = _first_listings(ends, edge_data, edges.name), np.argsort(owners, kind="stable")
    ends = order.argsort()[ends[kept]]
    graph = derive.with_direction_found(Graph(ends[:, 0], ends[:, 1], len(owners)))
    if graph.directed:
        notice(f"{edges.name} does not list every edge both ways, so the graphs are directed.")
    graph = graph._replace(offsets=np.append(0, np.bincount(owners).cumsum()))
    return GraphCollection(
        graph,
        node_data={name: rows[order] for name, rows in folder.data("node", len(owners)).items()},
        edge_data={name: rows[kept] for name, rows in edge_data.items()},
        graph_data=folder.data("graph", graph.num_graphs),
    )
