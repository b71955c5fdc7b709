"""Files, folders and lists that hold many graphs."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from edgewise._feedback import EdgewiseError, progress
from edgewise.graph import GraphCollection
from edgewise.graph.objects import collect, is_one_graph
from edgewise.io import molecules, xyz
from edgewise.io.collection_kinds import file_kind
from edgewise.io.graph6 import read_graph6
from edgewise.io.graph_tables import read_graph_tables, table_files
from edgewise.io.read import as_table, contents, decoded, open_table
from edgewise.io.samples import GRAPH_NAMES, Samples, find_id_column, records_table
from edgewise.io.table import Column, Table
from edgewise.io.tu import read_tu

_EDGE_OPTIONS = ("directed", "edge_columns", "weight_column", "unweighted", "repeats")
_TEXT_OPTIONS = ("header", "encoding", "decimal", "date_order")


def _read_records(path: Path, files: list[Path], kind: str, encoding: str | None) -> Samples:
    """SDF or XYZ. In a folder, a file's name is the id of what it holds."""
    lines, found, records = [], [], []
    for file in files:
        text = decoded(contents(file), file, encoding)
        own = molecules.sdf_records(text) if kind == "sdf" else xyz.xyz_records(text, str(file))
        with progress(f"Reading {file.name}", text.count("\n") + 1) as show:
            for line, item, fields in own:
                lines.append(line)
                found.append(item)
                stem = Path(file.name.removesuffix(".gz")).stem
                records.append(fields if file == path else {"id": stem} | fields)
                show(line, "")
    if not found:
        raise EdgewiseError(f"{path} is empty: it has no records.")
    table = records_table(records, str(path), lines if files == [path] else None)
    if kind == "xyz":
        return xyz.structure_samples(found, table)
    samples = molecules.molecule_samples(found, table, molecules.is_spatial(found))
    titles = table.columns["title"]
    named = not titles.has_nulls() and (titles.n_unique() > 1 or len(titles) == 1)
    return replace(samples, id_column=find_id_column(table, None) or ("title" if named else None))


def _smi_table(path: Path, encoding: str | None) -> Table:
    """A SMILES on each line, and perhaps a name after it."""
    lines = enumerate(decoded(contents(path), path, encoding).split("\n"), 1)
    rows = {n: text.split(None, 1) for n, line in lines if (text := line.strip())[:1] not in "#"}
    if not rows:
        raise EdgewiseError(f"{path} is empty: it has no rows.")
    if next(iter(rows.values()))[0].lower().startswith(molecules.SMILES_NAMES):
        return open_table(path, molecules.SMILES_NAMES, True, encoding)
    records = [dict(zip(("smiles", "id"), cells, strict=False)) for cells in rows.values()]
    return records_table(records, str(path), list(rows))


def _read_path(path: Path, expected: list[str], text: dict[str, Any]) -> Samples | Table:
    kind, files, encoding = file_kind(path), [path], text.get("encoding")
    if path.is_dir():
        if (path / "model.json").exists():
            raise EdgewiseError(f"{path} is a run, not a graph. Its scores are in metrics.json.")
        files = sorted(file for file in path.iterdir() if not file.name.startswith("."))
        kind = next((k for k in ("sdf", "xyz") if k in map(file_kind, files)), None)
        if kind is None:
            return Samples.of(read_tu(path, encoding), str(path))
        files = [file for file in files if file_kind(file) == kind]
    if kind in ("sdf", "xyz"):
        with molecules.quiet() if kind == "sdf" else nullcontext():
            return _read_records(path, files, kind, encoding)
    if kind == "graph6":
        return Samples.of(read_graph6(path, encoding), str(path))
    if kind == "smi":
        return _smi_table(path, encoding)
    return open_table(path, [*molecules.SMILES_NAMES, "id", *expected], **text)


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


def _is_tables(source: Any) -> bool:
    folder = isinstance(source, str | os.PathLike) and Path(source).is_dir()
    return folder and "edges" in table_files(Path(source))


def read_samples(
    source: Any,
    expected: Sequence[str] = (),
    *,
    smiles_column: Column | None = None,
    id_column: Column | None = None,
    labels: Any = None,
    remembered: Mapping[str, Any] | None = None,
    **options: Any,
) -> Samples:
    """The options are those of `read_graph`, and a row that names an `expected` column is a header.

    What a run `remembered` of its training input is used where it applies.
    """
    if unknown := options.keys() - {*_EDGE_OPTIONS, *_TEXT_OPTIONS}:
        raise TypeError(f"{min(unknown)} is not an option for reading a collection.")
    edges = {name: value for name in _EDGE_OPTIONS if (value := options.pop(name, None))}
    usual = dict(remembered or {})
    named = (smiles_column, id_column, usual.get("smiles_column"), usual.get("id_column"))
    asked = [*expected, *(str(column) for column in named if column is not None)]
    if isinstance(source, Samples):
        return source
    found: Samples | Table
    if _is_tables(source):
        edges = {name: usual[name] for name in _EDGE_OPTIONS if name in usual} | edges
        found = read_graph_tables(table_files(Path(source)), asked, options, edges)
    elif edges:
        flag = "--" + next(iter(edges)).replace("_", "-")
        raise EdgewiseError(f"{flag} is for edge lists, and this collection has none.")
    elif isinstance(source, str | os.PathLike):
        found = _read_path(Path(source), asked, options)
        # DeepChem keeps an SDF file's targets under this name.
        if isinstance(found, Samples) and labels is None and Path(f"{source}.csv").is_file():
            labels = None if all(map(found.table.named, expected)) else f"{source}.csv"
    else:
        found = _take(source)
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
        found = found.with_labels(as_table(labels, "table of labels"))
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
