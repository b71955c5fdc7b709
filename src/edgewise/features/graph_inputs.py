"""The usable graphs of a collection, with the tables that their features will come from."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from edgewise._feedback import EdgewiseError
from edgewise.features.descriptors import describe
from edgewise.graph import Graph, GraphCollection
from edgewise.graph.derive import graph_numbers
from edgewise.io import Table, molecules, values
from edgewise.io.samples import Samples, data_table

_CODE_NAME = re.compile(r"(?i)label|type|class|categor|element|kind|species|^z$")


def flattened(samples: Samples) -> Samples:
    """Molecules as their SMILES give them, whether they came with coordinates and hydrogens."""
    if samples.smiles is None or "positions" not in samples.graphs.node_data:
        return samples
    with molecules.quiet():
        flat = molecules.molecule_samples(
            list(map(molecules.from_smiles, samples.smiles)), samples.table
        )
    return replace(samples, graphs=flat.graphs, errors=flat.errors | samples.errors)


def with_positions(samples: Samples, columns: list[str]) -> Samples:
    """Joins the nodes' named columns into "positions". A graph that lacks any cannot be used."""
    graphs = samples.graphs
    if columns:
        table = data_table(graphs.node_data, "the table of nodes", graphs.graph.num_nodes)
        picked = table.pick_all(columns, "--positions")
        points = np.column_stack([values.numbers(table, name)[0] for name in picked])
        graphs = GraphCollection(graphs, node_data={"positions": points})
        for name in picked:
            graphs.node_data.pop(name, None)
    if "positions" not in graphs.node_data:
        raise EdgewiseError(
            f"egnn needs the nodes' coordinates, and {samples.table.name} has none. Give XYZ or "
            "3D SDF files, name the nodes' columns with --positions, or choose another --model."
        )
    gaps = ~np.isfinite(graphs.node_data["positions"]).all(axis=1)
    lacking = np.unique(graph_numbers(graphs.graph)[gaps]).tolist()
    errors = (
        dict.fromkeys(lacking, "some coordinates are missing, flat or not numbers") | samples.errors
    )
    return replace(samples, graphs=graphs, errors=errors)


def _codes(table: Table, integers_are_codes: bool) -> list[str]:
    """The columns of whole numbers that stand for categories."""
    return [
        name
        for name, cells in table.columns.items()
        if (cells.dtype.is_integer() and (integers_are_codes or re.fullmatch(r"x(_\d+)?", name)))
        or (
            cells.dtype.is_numeric()
            and _CODE_NAME.search(name)
            and (cells.drop_nans() % 1 == 0).all()
        )
    ]


@dataclass
class GraphInputs:
    """Attributes:
    rows: which rows of `samples` the graphs are.
    nodes, edges: a row for each node and for each arc.
    """

    samples: Samples
    rows: np.ndarray
    graph: Graph
    nodes: Table
    edges: Table
    positions: np.ndarray | None
    descriptor_names: list[str]

    @classmethod
    def of(cls, samples: Samples, spatial: bool, descriptor_names: list[str]) -> GraphInputs:
        rows = samples.usable
        graphs = samples.graphs[rows] if samples.errors else samples.graphs
        nodes, edges, graph = dict(graphs.node_data), graphs.edge_data, graphs.graph
        positions = nodes.pop("positions", None)
        if samples.shared:
            del nodes["node"]
        if samples.is_chemical and spatial:
            # Elements and distances alone, so that one model serves SDF and XYZ files.
            nodes, edges = {"element": nodes["element"]}, {}
        name = samples.table.name
        return cls(
            samples,
            rows,
            graph._replace(rows=None, edge_attributes=None),
            data_table(nodes, f"the nodes of {name}", graph.num_nodes),
            data_table(edges, f"the edges of {name}", graph.num_arcs),
            positions if spatial else None,
            descriptor_names,
        )

    def __len__(self) -> int:
        return len(self.rows)

    def codes(self, table: Table) -> list[str]:
        return _codes(table, self.samples.is_chemical)

    @cached_property
    def smiles(self) -> list[Any] | None:
        known = self.samples.smiles
        return None if known is None else [known[row] for row in self.rows]

    @cached_property
    def described(self) -> tuple[np.ndarray, Any]:
        """Each molecule's descriptors and fingerprint."""
        return describe(self.smiles or [], self.descriptor_names)

    @cached_property
    def owners(self) -> np.ndarray:
        return graph_numbers(self.graph)
