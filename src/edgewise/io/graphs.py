"""Files, folders and lists that hold many graphs."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from edgewise._feedback import EdgewiseError, flag, notice
from edgewise.graph import GraphCollection
from edgewise.graph.objects import collect, is_one_graph
from edgewise.io import molecules
from edgewise.io.collection_kinds import file_kind
from edgewise.io.graph6 import read_graph6
from edgewise.io.graph_tables import read_graph_tables, table_files
from edgewise.io.labels import with_labels
from edgewise.io.read import as_table, open_table
from edgewise.io.records import read_records, read_smi
from edgewise.io.samples import GRAPH_NAMES, Samples, find_id_column
from edgewise.io.table import Column, Table
from edgewise.io.tu import edge_lists, read_tu

_EDGE_OPTIONS = ("directed", "edge_columns", "weight_column", "unweighted", "repeats")
_TEXT_OPTIONS = ("header", "encoding", "decimal", "date_order")


def _kind(path: Path) -> str:
    if not path.is_dir():
        return file_kind(path) or "table"
    if (path / "model.json").exists():
        raise EdgewiseError(f"{path} is a run, not a graph. Its scores are in metrics.json.")
    if edge_lists(path):
        return "tu"
    if "edges" in table_files(path):
        return "tables"
    return next((kind for kind in ("sdf", "xyz") if _files(path, kind)), "tu")


def _files(path: Path, kind: str) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(f for f in path.iterdir() if file_kind(f) == kind and f.name[0] != ".")


def _read_file(path: Path, kind: str, encoding: str | None) -> Samples | Table:
    if kind in ("sdf", "xyz"):
        return read_records(path, _files(path, kind), kind, encoding)
    if kind == "smi":
        return read_smi(path, encoding)
    return Samples.of((read_tu if kind == "tu" else read_graph6)(path, encoding), str(path))


def _read_table(path: Path, expected: list[str], text: dict[str, Any]) -> Table:
    table = open_table(path, [*molecules.SMILES_NAMES, "id", *expected], **text)
    if len(table.columns) == 1 and table.lines is not None and (np.diff(table.lines) > 1).any():
        notice(f"{path}: skipped its empty lines, so results have fewer rows than it has lines.")
    return table


def _refuse(options: Mapping[str, Any], what: str) -> None:
    if options:
        raise EdgewiseError(
            f"{flag(next(iter(options)))} is for {what}, and this collection has none."
        )


def _take(source: Any) -> Samples | Table:
    if isinstance(source, GraphCollection):
        return Samples.of(source)
    framed = hasattr(source, "columns") or isinstance(source, Mapping)
    if framed or isinstance(source, Table):
        return as_table(source, "collection")
    if not is_one_graph(source):
        if not hasattr(source, "__iter__") and not hasattr(source, "__getitem__"):
            raise EdgewiseError(f"A {type(source).__name__} is not a collection of graphs.")
        source = list(source)
        texts = [item if isinstance(item, str) else None for item in source]
        if any(texts):
            return as_table({"smiles": texts}, "list of SMILES")
    return Samples.of(collect(source))


def _usual(table: Table, chosen: Column | None, remembered: str | None) -> Column | None:
    return table.named(remembered) if chosen is None and remembered else chosen


def read_samples(
    source: Any,
    targets: Sequence[str] | None = None,
    *,
    smiles_column: Column | None = None,
    id_column: Column | None = None,
    labels: Any = None,
    remembered: Mapping[str, Any] | None = None,
    **options: Any,
) -> Samples:
    """The options are those of `read_graph`, and a row that names a target is a header.

    `targets` are the columns that are needed: none in particular if empty, and none at all if None.
    What a run `remembered` of its training input is used where it applies.
    """
    if unknown := options.keys() - {*_EDGE_OPTIONS, *_TEXT_OPTIONS}:
        raise TypeError(f"{min(unknown)} is not an option for reading a collection.")
    edges = {name: value for name in _EDGE_OPTIONS if (value := options.pop(name, None))}
    usual = dict(remembered or {})
    named = (smiles_column, id_column, usual.get("smiles_column"), usual.get("id_column"))
    asked = [*(targets or ()), *(str(column) for column in named if column is not None)]
    if isinstance(source, Samples):
        return source
    found: Samples | Table
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    kind = None if path is None else _kind(path)
    _refuse({} if kind == "tables" else edges, "edge lists")
    if path is None or kind is None:
        found = _take(source)
    elif kind == "tables":
        edges = {name: usual[name] for name in _EDGE_OPTIONS if name in usual} | edges
        found = read_graph_tables(table_files(path), asked, options, edges)
    elif kind == "table":
        found = _read_table(path, asked, options)
    else:
        found = _read_file(path, kind, options.get("encoding"))
        # DeepChem keeps an SDF file's targets under this name.
        beside = Path(f"{path}.csv")
        if (
            isinstance(found, Samples)
            and labels is None
            and beside.is_file()
            and targets is not None
        ):
            labels = None if targets and all(map(found.table.named, targets)) else beside
        cells = {name: options[name] for name in ("decimal", "date_order") if options.get(name)}
        if labels is None:
            _refuse({"header": 1} if options.get("header") is not None else {}, "tables")
            _refuse(cells if kind in ("tu", "graph6") else {}, "tables")
        if isinstance(found, Samples):
            found = replace(found, table=replace(found.table, **cells))
    if isinstance(found, Table):
        smiles_column = _usual(found, smiles_column, usual.get("smiles_column"))
        column = molecules.smiles_column(found, smiles_column)
        found = replace(molecules.read_smiles(found, column), taken=(column,))
        edges["smiles_column"] = column
    elif smiles_column is not None:
        raise EdgewiseError(f"--smiles-column is for a table, and {found.table.name} is not one.")
    id_column = _usual(found.table, id_column, usual.get("id_column"))
    if id_column is not None or found.id_column is None:
        found = replace(found, id_column=find_id_column(found.table, id_column))
    if isinstance(labels, str | os.PathLike):
        labels = open_table(labels, ["id", *GRAPH_NAMES, *asked], **options)
    if labels is not None:
        found = with_labels(found, as_table(labels, "table of labels"))
    empty = np.flatnonzero(np.diff(found.graphs.graph.offsets) == 0).tolist()
    errors = dict.fromkeys(empty, "the graph has no nodes") | found.errors
    return replace(found, errors=errors, reading=edges | {"id_column": found.id_column})


def read_graphs(
    path: Any,
    *,
    smiles_column: Column | None = None,
    id_column: Column | None = None,
    labels: Any = None,
    directed: bool = False,
    header: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> GraphCollection:
    """Read a collection of graphs, with what is known of its nodes, arcs and graphs as arrays.

    It takes a table with a column of SMILES; an SDF, XYZ, SMI or graph6 file; a folder of SDF or
    XYZ files; a TU folder; a folder of the tables `edges`, `nodes` and `graphs`; or a list of
    SMILES, NetworkX graphs or PyG's `Data`. A TU folder's files become "label" and "attributes".
    A row that cannot be read is a graph with no nodes, and the graph data "error" says why.

    Args:
        labels: a path or a data frame with more columns about the graphs, paired by id.
        directed: for a table of edges.
        header, encoding, decimal: as for `read_table`.
    """
    samples = read_samples(
        path,
        smiles_column=smiles_column,
        id_column=id_column,
        labels=labels,
        directed=directed,
        header=header,
        encoding=encoding,
        decimal=decimal,
    )
    # A TU folder, graph6 and other libraries' graphs are arrays already.
    as_it_was = samples.graphs.graph_data or not (samples.table.columns or samples.smiles)
    return samples.graphs if as_it_was and labels is None else samples.collection()
