"""The graph beneath a series: an edge list or a square matrix, in the order of its columns."""

from __future__ import annotations

import inspect
import os
import re
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from edgewise._feedback import EdgewiseError, counted, examples, flag, inform, notice, silently
from edgewise.graph import Graph, derive
from edgewise.graph.ids import id_text, positions
from edgewise.io import layout, values
from edgewise.io.edges import edge_table, read_graph
from edgewise.io.read import as_table, open_table
from edgewise.io.series import Series, read_series
from edgewise.io.table import Table

# An edge list has no more columns of numbers than this.
_WIDEST_LIST = 8
_NEAREST = 10


def _from_matrix(matrix: np.ndarray, ids: list[str] | None, name: str) -> Graph:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        size = " x ".join(f"{side:,}" for side in matrix.shape)
        raise EdgewiseError(f"{name} is {size}, but a matrix of weights must be square.")
    if (matrix < 0).any():
        row, column = np.argwhere(matrix < 0)[0]
        raise EdgewiseError(
            f"{name}, row {row + 1}, column {column + 1}: {matrix[row, column]:g} is negative, "
            "which no weight or distance may be."
        )
    return Graph.from_scipy(np.where(np.isfinite(matrix), matrix, 0), ids=ids)


def _require_same_sides(table: Table, first: list[Any]) -> None:
    """A matrix with a row of totals, or a column of remarks, must not pass for an edge list."""
    above, beside = set(first[1:]), set(values.as_text(table.frame[1:, 0]))
    words = {name for name in above & beside if name and not name[0].isdigit()}
    if len(words) > max(len(above) / 2, 2) and (odd := above ^ beside) and not table.has_header:
        raise EdgewiseError(
            f"{table.name} is a matrix, but has {examples(sorted(map(str, odd)))} on one side "
            "only. Its rows and its columns must have the same ids."
        )


def _as_matrix(table: Table) -> Graph | None:
    """None for an edge list. Its shape tells whether a matrix has its ids above it or beside it."""
    filled = [sum(cell is not None for cell in row) for row in table.frame.head(12).iter_rows()]
    titles = next((k for k, count in enumerate(filled) if count > 1), 0) * (not table.has_header)
    lines = None if table.lines is None else table.lines[titles:]
    table = replace(table, frame=table.frame[titles:], lines=lines)
    names, (height, width) = list(table.columns), table.frame.shape
    first = names if table.has_header else [values.as_text(c[:1])[0] for c in table.frame]
    if (
        layout.names_columns([cell or "" for cell in first], ())
        or width <= _WIDEST_LIST < height - 1
    ):
        return None
    _require_same_sides(table, first)
    corner = not table.has_header and (first[0] is None or 0 in values.numbers(table, names[0])[1])
    above = not table.has_header and (height == width + 1 or (corner and height == width))
    beside = (corner and above and height == width) or width == height + 1
    if not corner and not table.has_header and (above or beside):
        # By its shape alone. Values, which repeat or have fractions, are no ids.
        edge = first if above else values.as_text(table.frame[:, 0]).to_list()
        if len(set(edge)) < len(edge) or any(re.fullmatch(r"\d*[.,]\d+", c or "") for c in edge):
            above = beside = False
    body = replace(table, frame=table.frame[int(above) :, int(beside) :])
    cells = [values.numbers(body, column) for column in body.columns]
    matrix = np.array([numbers for numbers, _ in cells]).T
    if width <= _WIDEST_LIST:
        square = matrix.size and matrix.shape[0] == matrix.shape[1]
        if (not square and width <= 4) or any(len(strays) for _, strays in cells):
            return None
        if (
            width <= 4
            and np.ptp(np.nan_to_num(matrix.diagonal()))
            and not (np.nan_to_num(matrix[:, :2], posinf=0) % 1 > 0).any()
        ):
            return None
    for column, (_, strays) in zip(body.columns, cells, strict=True):
        if len(strays):
            raise EdgewiseError(
                f"{table.where(int(strays[0]) + above)}: {body.columns[column][int(strays[0])]!r} "
                "is not a number. For an edge list, name its columns source and target."
            )
    sides = values.as_text(table.frame[int(above) :, 0]).to_list() if beside else None
    ids = first[int(beside) :] if above or table.has_header else sides
    if sides is not None and sides != ids and set(sides) == set(ids or ()):
        matrix = matrix[[sides.index(name) for name in ids or ()]]
    inform(f"{table.name}: read as a matrix of {counted(len(matrix), 'row')}.")
    return _from_matrix(matrix, ids, table.name)


def read_network(source: Any, distances: bool, **options: Any) -> Graph:
    """The options are those of `read_graph`. A matrix without labels gives a graph without ids."""
    if unknown := options.keys() - inspect.signature(read_graph).parameters.keys():
        raise TypeError(f"{min(unknown)} is not an option for reading a graph or a series.")
    if isinstance(source, Graph):
        return source
    if sparse.issparse(source):
        return Graph.from_scipy(source)
    if isinstance(source, np.ndarray):
        return _from_matrix(source.astype(float), None, "The matrix")
    text = {name: options[name] for name in ("encoding", "decimal") if name in options}
    with silently():
        path = isinstance(source, str | os.PathLike)
        table = open_table(source, (), False, **text) if path else as_table(source, "graph")
    if "edge_columns" not in options and (graph := _as_matrix(table)) is not None:
        if unused := options.keys() & {"weight_column", "repeats"}:
            raise EdgewiseError(f"{flag(min(unused))} has no meaning for a matrix.")
        return graph.with_weights(None) if options.get("unweighted") else graph
    names = ("distance", "dist", "length", "cost")
    asked, header = [*names, *options.get("edge_columns", ())], options.pop("header", None)
    try:
        table = edge_table(source, asked, **text)
    except EdgewiseError:  # The flag is the series', unless the edges need it too.
        table = edge_table(source, asked, header=header, **text)
    if distances:
        options = {"repeats": "first", "weight_column": table.named(*names)} | options
    return read_graph(table, **options)


def _goes_by_order(graph: Graph, series: Series) -> bool:
    """A matrix does, unless it has ids. Those that a data frame counted out may mean nothing."""
    if graph._ids is None or graph._reading is not None:
        return graph._ids is None
    known = id_text(graph.ids).to_list()
    counting = any(known == [str(n + first) for n in range(len(known))] for first in (0, 1))
    return not series.named or (counting and not set(series.ids) <= set(known))


def in_order(graph: Graph, series: Series) -> Graph:
    """With a node for each column of the series, and without loops."""
    ids = np.array(series.ids, object)
    if _goes_by_order(graph, series):
        if series.order is None:
            raise EdgewiseError(
                f"{series.name} lists its nodes in no one order, and the matrix has no ids. Put "
                "the ids above the matrix, or give an edge list."
            )
        listed = ids if graph.num_nodes == len(ids) else np.array(series.order, object)
        if graph.num_nodes != len(listed):
            raise EdgewiseError(
                f"The matrix is {graph.num_nodes:,} x {graph.num_nodes:,}, but {series.name} has "
                f"{counted(len(ids), 'node')}. It needs a row and a column for each. If a column "
                "of the series is no node, name it with --time-column or --ignore."
            )
        numbers = positions(listed, ids)
    else:
        known = id_text(graph.ids)
        # Columns without names are counted as the edges count them.
        own = ids if series.named else np.arange(len(ids)) + ("0" not in known)
        if len(strays := own[positions(own, graph.ids) < 0]):
            raise EdgewiseError(
                f"{series.name} has {counted(len(strays), 'column')} that the graph has no node "
                f"for: {examples(strays)}. Its nodes are such as {examples(known, 3)}. Use "
                "--time-column or --ignore, or give a node without neighbours an edge to itself."
            )
        numbers = positions(graph.ids, own)
        if len(silent := graph.ids[numbers < 0]):
            notice(f"Left out {counted(len(silent), 'node')} with no series: {examples(silent)}.")
    ends = numbers[graph.edges]
    kept = np.flatnonzero((ends >= 0).all(axis=1) & (ends[:, 0] != ends[:, 1]))
    if not len(kept):
        notice("The graph has no edge between two nodes of the series.")
    weights = None if graph.weights is None else graph.weights[kept]
    found = Graph(*ends[kept].T, len(ids), weights=weights, ids=ids)  # type: ignore[misc]
    return derive.with_direction_found(found)


def read_inputs(
    graph: Any, series: Any, missing: Any, distances: bool, options: dict[str, Any]
) -> tuple[Graph, Series]:
    """The graph in the order of the series' columns, and the series."""
    columns = ("time_column", "id_column", "value_column", "ignore", "date_order")
    own = {
        name: options[name]
        for name in (*columns, "header", "encoding", "decimal")
        if name in options
    }
    graph = read_network(graph, distances, **{n: v for n, v in options.items() if n not in columns})
    nodes = [] if graph._ids is None else id_text(graph.ids).to_list()
    series = read_series(series, nodes, None, missing, **own)
    return in_order(graph, series), series


def similarities(graph: Graph) -> Graph:
    """exp(-(d / s)^2) to each node's nearest, where s is the root mean square of those distances.

    A full table of distances would otherwise make every node a neighbour of every other.
    """
    if graph.weights is None:
        if graph.num_arcs:
            notice("The distances are all alike or not given, so every edge counts the same.")
        return graph
    order = np.lexsort((graph.weights, graph.targets))
    starts = np.searchsorted(graph.targets[order], np.arange(graph.num_nodes + 1))
    lasts = np.minimum(starts[:-1] + _NEAREST, starts[1:]) - 1
    reach = np.append(graph.weights[order], 0)[lasts]
    near = graph.weights <= reach[graph.targets]
    near |= (graph.weights <= reach[graph.sources]) & (not graph.directed)
    kept = graph.weights[near]
    spread = np.sqrt(np.mean(kept**2)) if kept.any() else 1
    return derive.select_arcs(graph, np.flatnonzero(near), weights=np.exp(-((kept / spread) ** 2)))
