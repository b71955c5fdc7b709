"""A collection of graphs as it was read: each row of the input, usable or not."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from edgewise.graph import GraphCollection
from edgewise.graph.collection import Data
from edgewise.graph.ids import id_array, id_text
from edgewise.io import values
from edgewise.io.table import Column, Table

GRAPH_NAMES = ("graph", "graph_id", "sample", "sample_id")
_ID_NAMES = ("id", *GRAPH_NAMES, "mol_id", "molecule_id", "compound_id", "cid", "name")
_OTHER_ID = r"(?i)[\W_]id$"


def data_table(data: Data, name: str, rows: int) -> Table:
    """Named arrays as columns. A wide array `x` becomes `x_0`, `x_1`, ..."""
    columns = []
    for key, array in data.items():
        flat: Any = array.reshape(rows, int(np.prod(array.shape[1:])))
        for index, cells in enumerate(flat.T):
            title = str(key) if flat.shape[1] == 1 else f"{key}_{index}"
            if cells.dtype.kind in "OU":  # pandas marks a gap in text with NaN.
                cells = [None if isinstance(c, float) and c != c else c for c in cells.tolist()]
            columns.append(pl.Series(title, cells, strict=False))
    return Table(pl.DataFrame(columns or None, height=rows), name)


def table_data(table: Table, columns: Any, rows: np.ndarray | None = None) -> Data:
    """Columns as arrays of numbers, or failing that of text. Row -1 is a gap."""
    picks = None if rows is None else pl.Series(rows).set(pl.Series(rows < 0), None)
    found = {name: values.comparable(table, name) for name in columns}
    for name, cells in found.items():
        if cells.dtype == pl.String:  # A code such as 2.0 is spelled the same beside text.
            found[name] = cells.str.replace(r"^(-?\d+)\.0+$", "${1}")
    return {
        name: (cells if picks is None else cells.gather(picks)).to_numpy()
        for name, cells in found.items()
    }


def find_id_column(table: Table, chosen: Column | None) -> str | None:
    if chosen is not None:
        return table.pick(chosen, "--id-column")
    names = pl.Series(list(table.columns), dtype=pl.String)
    others = names.filter(names.str.contains(_OTHER_ID))
    for name in (*_ID_NAMES[:-1], *others, _ID_NAMES[-1]):
        found = table.named(name)
        # A column such as batch_id names a group, and not a row.
        if found and (name not in others or 2 * table.columns[found].n_unique() > len(table)):
            return found
    return None


@dataclass(frozen=True)
class Samples:
    """Attributes:
    graphs: a graph for each row. One that could not be read has no nodes.
    table: what is known about each graph.
    errors: why a row cannot be used, by row.
    smiles: for molecules, each one's canonical SMILES.
    taken: the columns that hold the graphs themselves, so are no features.
    shared: where every graph has the same nodes and edges, those nodes' ids.
    reading: the options that a run should read later files with.
    """

    graphs: GraphCollection
    table: Table
    errors: dict[int, str] = field(default_factory=dict)
    smiles: list[str | None] | None = None
    id_column: str | None = None
    taken: tuple[str, ...] = ()
    shared: list[str] | None = None
    reading: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.graphs)

    @classmethod
    def of(cls, graphs: GraphCollection, name: str = "the collection") -> Samples:
        """The reverse of `collection`."""
        data, nodes = dict(graphs.graph_data), graphs.node_data
        errors = {row: text for row, text in enumerate(data.pop("error", ())) if text}
        smiles = data.pop("smiles").tolist() if "smiles" in data and "element" in nodes else None
        shared = None
        if "node" in nodes and len(set(np.diff(graphs.graph.offsets))) == 1:
            names = nodes["node"].reshape(len(graphs), -1)
            shared = id_text(names[0]).to_list() if (names == names[0]).all() else None
        return cls(graphs, data_table(data, name, len(graphs)), errors, smiles, shared=shared)

    def collection(self) -> GraphCollection:
        """With the table, the canonical "smiles" and any "error" as its graph data."""
        kept = [name for name in self.table.columns if name not in (*self.taken, self.id_column)]
        data = table_data(self.table, kept) | ({"id": self.ids} if self.id_column else {})
        if self.smiles is not None:
            data["smiles"] = np.array(self.smiles, object)
        if self.errors:
            data["error"] = np.array(list(map(self.errors.get, range(len(self)))), object)
        return GraphCollection(self.graphs, graph_data=data)

    @property
    def ids(self) -> np.ndarray:
        if self.id_column is None:
            return np.arange(1, len(self) + 1)
        cells = self.table.columns[self.id_column]
        if cells.dtype.is_integer() and not cells.has_nulls():
            return id_array(cells.to_numpy())
        return values.as_text(cells).fill_null("").to_numpy()

    @property
    def usable(self) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self)), list(self.errors))

    @property
    def kind(self) -> str:
        if self.smiles is not None:
            return "molecules"
        return "atoms" if self.graphs.node_data.keys() == {"element", "positions"} else "graphs"

    @property
    def is_chemical(self) -> bool:
        return self.kind != "graphs"

    @property
    def is_spatial(self) -> bool:
        """Most of the nodes have a place."""
        points = self.graphs.node_data.get("positions")
        return points is not None and bool(2 * np.isfinite(points).sum() > points.size)
