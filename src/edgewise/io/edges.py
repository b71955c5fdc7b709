"""An edge list to a `Graph`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from edgewise._feedback import EdgewiseError, examples, inform, notice, require_choice
from edgewise.graph import Graph, derive
from edgewise.graph.ids import id_array
from edgewise.io import layout, values
from edgewise.io.collection_kinds import is_collection
from edgewise.io.merge import merge_rows
from edgewise.io.read import as_table, open_table
from edgewise.io.table import Column, Columns, Table, listed

_WEIGHT_NAMES = ("weight", "weights", "edge_weight")


def end_columns(table: Table, chosen: Sequence[Column] | None, taken: list[str]) -> list[str]:
    if chosen is not None:
        ends = table.pick_all(chosen, "--edge-columns")
        if len(ends) != 2:
            raise EdgewiseError("--edge-columns takes two different columns: source and target.")
        return ends
    for pair in layout.END_NAMES:
        if len(ends := [found for name in pair if (found := table.named(name))]) == 2:
            return ends
    free = [name for name in table.columns if name not in taken]
    if len(free) > 2 and (free[0] in layout.INDEX_NAMES or free[0] == table.named("id", "edge_id")):
        free = free[1:]
    if len(free) < 2:
        raise EdgewiseError(
            f"{table.name} has too few columns: an edge list needs a source and a target, with a "
            "comma, semicolon, tab or space between them."
        )
    if table.has_header:
        notice(
            f"{table.name}: took the first row as a header, with edges from {free[0]!r} to "
            f"{free[1]!r} (see --edge-columns and --no-header)."
        )
    return free[:2]


def _usual_weight_column(table: Table, taken: list[str]) -> str | None:
    free = [name for name in table.columns if name not in taken]
    if table.has_header:
        found = table.named(*_WEIGHT_NAMES)
        return found if found in free else None
    if len(free) != 1 or 2 * len(values.numbers(table, free[0])[1]) > len(table):
        return None
    notice(f"{table.name}: took column {free[0]} as the weight. Pass --unweighted to ignore it.")
    return free[0]


def _weights(table: Table, column: str) -> np.ndarray:
    advice = "Pass --unweighted to ignore the column."
    weights = values.finite_numbers(table, column, advice)
    if (weights < 0).any():
        row = int((weights < 0).argmax())
        raise EdgewiseError(
            f"{table.where(row)}: weight is {weights[row]:g}, but weights must not be negative. "
            + advice
        )
    return weights


def _number_ends(table: Table, ends: list[str]) -> tuple[pl.DataFrame, np.ndarray]:
    """Nodes are numbered as they first appear."""
    source, target = table.required(ends[0], "source"), table.required(ends[1], "target")
    if source.dtype.is_integer() and target.dtype.is_integer():
        source, target = source.cast(pl.Int64), target.cast(pl.Int64)
    else:
        source, target = values.as_text(source), values.as_text(target)
    rows = pl.DataFrame({"source": source, "target": target}).with_row_index("row")
    firsts = [
        rows.filter(pl.col(end).is_first_distinct()).select("row", id=end)
        for end in ("source", "target")
    ]
    ids = pl.concat(firsts).sort("row", maintain_order=True)["id"].unique(maintain_order=True)
    number = pl.int_range(len(ids), dtype=pl.Int32, eager=True)
    return rows.with_columns(pl.col("source", "target").replace_strict(ids, number)), id_array(ids)


def edge_table(source: Any, asked: Sequence[Column | None], **options: Any) -> Table:
    """A row that names an `asked` column is the header. The options are those of `open_table`."""
    if not isinstance(source, str | os.PathLike):
        return as_table(source, "edge list")
    if is_collection(Path(source)):
        raise EdgewiseError(
            f"{source} is a folder or a collection of graphs, but one edge list is needed here."
        )
    return open_table(source, [str(column) for column in asked if column is not None], **options)


def read_graph(
    source: Any,
    *,
    directed: bool = False,
    edge_columns: Sequence[Column] | None = None,
    weight_column: Column | None = None,
    unweighted: bool = False,
    repeats: str | None = None,
    relation_column: Column | None = None,
    time_column: Column | None = None,
    edge_features: Columns = None,
    header: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> Graph:
    """Read an edge list: a CSV, TSV, space-separated or Parquet file, or a data frame.

    Ids from a text file stay text, exactly as typed. Rows that name the same edge are merged, with
    a notice. Columns are picked by header, or by 1-based position.

    Args:
        edge_columns: the source and the target. By default those so named, or the first two.
        weight_column: by default the one named `weight`, or the third of three without a header.
        repeats: "sum" adds up the rows that name one edge, and "first" keeps the first. By default
            weights add up, unless the file lists every edge both ways.
        relation_column, time_column: rows that differ in these stay separate arcs. They become
            `relation` (text) and `time` (a number; seconds since 1970 for a date) in
            `Graph.edge_attributes`.
        edge_features: columns for a node estimator to learn from. They too keep rows apart, and are
            in `Graph.edge_attributes`.
        header, encoding, decimal, date_order: as for `read_table`.
    """
    if repeats is not None:
        require_choice("repeats", repeats, ("sum", "first"))
    if unweighted and weight_column is not None:
        raise EdgewiseError("--unweighted and --weight-column contradict each other. Pass one.")
    wanted = listed(edge_features)
    asked = [*(edge_columns or ()), weight_column, relation_column, time_column, *wanted]
    table = edge_table(
        source, asked, header=header, encoding=encoding, decimal=decimal, date_order=date_order
    )
    roles = {"relation": relation_column, "time": time_column, "weight": weight_column}
    picked = {
        role: table.pick(column, f"--{role}-column")
        for role, column in roles.items()
        if column is not None
    }
    features = table.pick_all(wanted, "--edge-features")
    ends = end_columns(table, edge_columns, [*picked.values(), *features])
    for role, column in picked.items():
        if column in ends:
            raise EdgewiseError(
                f"--{role}-column picks {column!r}, which is an end of the edges. Pick another, or "
                "name the ends with --edge-columns."
            )
    if not unweighted and "weight" not in picked:
        usual = _usual_weight_column(table, [*ends, *picked.values(), *features])
        picked |= {"weight": usual} if usual else {}
    unused = [name for name in table.columns if name not in (*ends, *picked.values(), *features)]
    if unused and not unweighted:
        inform(
            f"{table.name}: not using {examples(unused)} (see --weight-column, and --edge-features "
            "of train nodes)."
        )

    rows, ids = _number_ends(table, ends)
    labels = [role for role in picked if role != "weight"]
    if "relation" in picked:
        rows = rows.with_columns(
            relation=values.as_text(table.required(picked["relation"], "relation"))
        )
    if "time" in picked:
        rows = rows.with_columns(time=values.moments(table, picked["time"]))
    if "weight" in picked:
        rows = rows.with_columns(weight=_weights(table, picked["weight"]))
    keys = {f"feature {name}": values.comparable(table, name) for name in features}
    name, kept = table.name, replace(table, frame=table.frame[features]) if features else None
    end_names = (*ends, *[picked[role] for role in labels if role == "relation"]) * table.has_header
    del table  # Its text is most of the memory in use.
    rows = merge_rows(rows.with_columns(**keys), [*labels, *keys], directed, repeats, name)
    attributes = {} if kept is None else kept.frame[rows["row"]].to_dict()
    attributes |= rows.select(labels).to_dict()

    weights = rows["weight"] if "weight" in rows.columns else None
    reading = {
        "directed": directed,
        "edge_columns": None if edge_columns is None else list(edge_columns),
        "weight_column": weight_column,
        "unweighted": unweighted,
        "repeats": repeats,
        "edge_features": wanted,
    }
    graph = Graph(rows["source"], rows["target"], len(ids), weights=weights)._replace(
        rows=rows["row"].to_numpy(),
        edge_attributes=pl.DataFrame(attributes) if attributes else None,
        _edge_table=kept,
        _ids=ids,
        _end_names=end_names,
        _reading=reading,
    )
    return graph if directed else derive.mirrored(graph)


def as_graph(source: Any, like: Graph | None = None, **options: Any) -> Graph:
    """`source` if it is a graph. Otherwise it is read with the options that `like` was."""
    if isinstance(source, Graph):
        if options.get("edge_features") is not None:
            raise EdgewiseError("The graph is read already. Give edge_features to read_graph.")
        graph = source
    else:
        remembered = {} if like is None else like._reading or {"directed": like.directed}
        given = {name: value for name, value in options.items() if value is not None}
        if given.get("unweighted") or "weight_column" in given:
            given = {"unweighted": False, "weight_column": None} | given
        graph = read_graph(source, **remembered | given)
    if like is not None and like.weights is not None and graph.weights is None:
        notice("The model was trained on weighted edges, and these have no weights: each counts 1.")
    return graph
