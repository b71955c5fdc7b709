"""The fitted way from a collection's tables to numbers about its nodes, arcs and graphs."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from edgewise._feedback import EdgewiseError, examples
from edgewise.features.columns import ColumnEncoder
from edgewise.features.graph_inputs import GraphInputs
from edgewise.features.matrix import Matrix, as_dense, side_by_side
from edgewise.features.scaling import Scaling
from edgewise.graph import Graph, GraphCollection
from edgewise.graph.build import radius_graph
from edgewise.graph.ids import positions
from edgewise.io import Table, values

# In ångströms: beyond the third neighbour along a chain of bonds.
_ATOM_REACH = 4.0
# For other points without edges, in usual distances to the nearest one.
_POINT_REACH = 3.0
_MOST_DEGREE = 64
_MOST_DEVIATIONS = 4.0
_LABEL_KINDS = ("category", "flag", "bag")


@dataclass
class Encoded:
    """Attributes:
    graphs: the arcs that messages pass along, with each node's and arc's "row" in x and edge_x.
    own: what is known about each graph as a whole, from the user's columns.
    whole: that, and a molecule's descriptors.
    slots: where all graphs share their nodes, which one each node is, or -1 for a new one.
    """

    graphs: GraphCollection
    x: Matrix
    edge_x: Matrix
    own: np.ndarray
    whole: np.ndarray
    positions: np.ndarray | None
    slots: np.ndarray | None


def _usual_distance(inputs: GraphInputs, nodes: np.ndarray) -> float:
    """Along an arc, or where there are none to the nearest point."""
    from scipy.spatial import KDTree

    points, graph = inputs.positions, inputs.graph
    assert points is not None
    if graph.num_arcs:
        ends = graph.edges[np.isin(graph.targets, nodes)]
        lengths = np.linalg.norm(points[ends[:, 0]] - points[ends[:, 1]], axis=1)
    else:
        apart = inputs.owners * (2 * np.linalg.norm(np.ptp(points, axis=0)) + 1)
        placed = np.column_stack([points, apart])[nodes]
        lengths, nearest = (found[:, 1] for found in KDTree(placed).query(placed, 2))
        lengths = lengths[np.append(apart[nodes], -1)[nearest] == apart[nodes]]
    return float(np.median(lengths[lengths > 0])) if lengths.any() else 1.0


def _within_reach(graph: Graph, points: np.ndarray, reach: float) -> Graph:
    """Weights fade to nothing at the edge, so that rounding cannot make an arc matter or not."""
    near = radius_graph(points, reach, np.diff(graph.offsets))
    lengths = np.linalg.norm(points[near.sources] - points[near.targets], axis=1)
    return near._replace(weights=np.cos(np.pi / 2 * lengths / reach) ** 2)


@dataclass
class GraphEncoder:
    """Its fields are plain JSON values.

    Attributes:
        nodes, edges, graphs: each table's column specs.
        descriptors: the scaling of each of a molecule's descriptors.
        degrees: for nodes with no features, the largest degree that has a column of its own.
        unit, reach: the length that positions are measured in, and that of arcs made by distance.
        size: the nodes of the mean training graph.
        kind, weighted: those of the training graphs; see `Samples.kind`.
    """

    nodes: list[dict[str, Any]]
    edges: list[dict[str, Any]]
    graphs: list[dict[str, Any]]
    descriptors: list[dict[str, Any]] = field(default_factory=list)
    shared: list[str] | None = None
    degrees: int = 0
    unit: float = 1.0
    reach: float | None = None
    size: float = 1.0
    kind: str = "graphs"
    weighted: bool = False

    @classmethod
    def outline(cls, inputs: GraphInputs, columns: list[str], chosen: bool) -> GraphEncoder:
        """Which columns are used, and as what. `fitted` learns their statistics."""

        def specs(table: Table, names: Any, **settings: Any) -> list[dict[str, Any]]:
            return ColumnEncoder.fit(table, list(names), np.arange(len(table)), **settings).specs

        parts = (inputs.nodes, inputs.edges)
        nodes, edges = (specs(t, t.columns, codes=inputs.codes(t)) for t in parts)
        own = specs(inputs.samples.table, columns, keep_names=chosen)
        samples, weighted = inputs.samples, inputs.graph.weights is not None
        return cls(nodes, edges, own, shared=samples.shared, kind=samples.kind, weighted=weighted)

    def has_numbers(self, inputs: GraphInputs) -> bool:
        kinds = {spec["kind"] for spec in (*self.nodes, *self.edges)}
        numbers = kinds - set(_LABEL_KINDS) or inputs.graph.weights is not None
        return bool(numbers) and not inputs.samples.is_chemical

    def fitted(self, inputs: GraphInputs, train: np.ndarray) -> GraphEncoder:
        graph, used = inputs.graph, np.isin(inputs.owners, train)
        nodes, arcs = np.flatnonzero(used), np.flatnonzero(used[graph.targets])
        table = inputs.samples.table
        found = replace(
            self,
            nodes=ColumnEncoder(self.nodes).refitted(inputs.nodes, nodes).specs,
            edges=ColumnEncoder(self.edges).refitted(inputs.edges, arcs).specs,
            graphs=ColumnEncoder(self.graphs).refitted(table, inputs.rows[train]).specs,
            size=len(nodes) / len(train),
        )
        if not self.nodes and not self.shared and inputs.positions is None:
            found.degrees = int(min(_degrees(graph)[nodes].max(), _MOST_DEGREE)) + 1
        if inputs.positions is None:
            if inputs.smiles is not None:
                columns = inputs.described[0][train].T
                found.descriptors = [asdict(Scaling.fit(column)) for column in columns]
        elif inputs.samples.is_chemical:
            found.reach = _ATOM_REACH
        else:
            found.unit = _usual_distance(inputs, nodes)
            found.reach = None if graph.num_arcs else _POINT_REACH
        return found

    def _columns(self, specs: list[dict[str, Any]], table: Table, rows: np.ndarray) -> Matrix:
        if not len(rows):  # Graphs without arcs may have no columns about them either.
            table = Table(pl.DataFrame({spec["name"]: [None] for spec in specs}), table.name)
        return ColumnEncoder(specs).transform(table, rows)

    def node_features(self, inputs: GraphInputs, only: tuple[str, ...] | None = None) -> Matrix:
        """`only` picks columns by their name or their kind."""
        specs = [s for s in self.nodes if only is None or s["name"] in only or s["kind"] in only]
        return self._columns(specs, inputs.nodes, np.arange(len(inputs.nodes)))

    def slots(self, inputs: GraphInputs) -> np.ndarray | None:
        if self.shared is None:
            return None
        if inputs.samples.shared is None:
            raise EdgewiseError(
                "The model was trained on graphs that share one edge list. Give these in the same "
                "form, with no graph column among the edges."
            )
        known = positions(np.array(inputs.samples.shared, object), np.array(self.shared, object))
        if (known < 0).any():
            new = np.array(inputs.samples.shared)[known < 0]
            raise EdgewiseError(
                f"The shared edges have nodes that training lacked: {examples(new)}."
            )
        return np.tile(known, len(inputs))

    def transform(self, inputs: GraphInputs) -> Encoded:
        graph, points, count = inputs.graph, inputs.positions, inputs.graph.num_nodes
        blocks = [self.node_features(inputs)]
        if self.degrees:
            degrees = _degrees(graph)
            ones = (np.ones(count), (np.arange(count), degrees.clip(max=self.degrees - 1)))
            blocks += [sparse.csr_array(ones, (count, self.degrees)), np.log1p(degrees)[:, None]]
        elif not blocks[0].shape[1]:
            blocks = [np.ones((count, 1))]
        edge_x = self._columns(self.edges, inputs.edges, np.arange(graph.num_arcs))
        if points is not None:
            # Centred first, so that float32 loses nothing of a structure far from the origin.
            centres = np.add.reduceat(points, graph.offsets[:-1]) / np.diff(graph.offsets)[:, None]
            points = (points - centres[inputs.owners]) / self.unit
            if self.reach is not None:
                graph = _within_reach(graph, points, self.reach)
                edge_x = np.empty((graph.num_arcs, 0), np.float32)
        own = as_dense(self._columns(self.graphs, inputs.samples.table, inputs.rows))
        columns = (
            zip(self.descriptors, inputs.described[0].T, strict=True) if self.descriptors else ()
        )
        scaled = [Scaling(**s)(c).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS) for s, c in columns]
        # The user's few columns start with a third of the voice, or the descriptors drown them.
        gain = max(len(scaled) / 2 / max(own.shape[1], 1), 1) ** 0.5
        rows = {"node_data": np.arange(count), "edge_data": np.arange(graph.num_arcs)}
        return Encoded(
            GraphCollection(graph, **{kind: {"row": own} for kind, own in rows.items()}),
            _compact(side_by_side(blocks, count)),
            _compact(edge_x),
            own,
            np.column_stack([own * gain, *scaled]).astype(np.float32),
            None if points is None else points.astype(np.float32),
            self.slots(inputs),
        )

    def labelled(self, inputs: GraphInputs) -> GraphCollection:
        """The graphs with their categories as labels, for the WL test. It cannot use numbers."""

        def label(specs: list[dict[str, Any]], table: Table, *only: str) -> dict[str, Any]:
            names = [spec["name"] for spec in specs if spec["kind"] in _LABEL_KINDS]
            names = (
                [name for name in names if name in only] if inputs.samples.is_chemical else names
            )
            picked = [table.pick(name, "a label") for name in names] if len(table) else []
            # True is 1, which it becomes beside a gap.
            flags = table.frame.cast({pl.Boolean: pl.Int8})
            cells = [values.categories(flags[name]).fill_null("") for name in picked]
            joined = pl.select(pl.concat_str(cells, separator="|")).to_series() if cells else None
            return {"label": np.zeros(len(table)) if joined is None else joined.to_numpy()}

        return GraphCollection(
            inputs.graph.with_weights(None),
            node_data=label(self.nodes, inputs.nodes, "element", "charge", "hydrogens"),
            edge_data=label(self.edges, inputs.edges, "bond"),
        )


def _degrees(graph: Graph) -> np.ndarray:
    return np.bincount(graph.targets, minlength=graph.num_nodes)


def _compact(x: Matrix) -> Matrix:
    """Rows of a narrow matrix are far quicker to take when it is dense."""
    return as_dense(x) if x.shape[1] <= 128 else x
