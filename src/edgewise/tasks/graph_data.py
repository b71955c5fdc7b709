"""What a graph estimator makes of its input before any learning: targets, features and keys."""

from __future__ import annotations

import hashlib
import re
from dataclasses import replace
from typing import Any

import numpy as np

from edgewise._feedback import EdgewiseError, counted, examples, inform, notice
from edgewise.features.graph_encoder import Encoded
from edgewise.features.graph_inputs import GraphInputs
from edgewise.features.matrix import Matrix
from edgewise.graph import GraphCollection
from edgewise.graph.checks import as_array
from edgewise.graph.derive import graph_numbers
from edgewise.io import Table
from edgewise.io.read import as_table
from edgewise.io.samples import Samples, data_table
from edgewise.io.table import Columns, listed, plain
from edgewise.tasks.node_features import feature_columns
from edgewise.wl import graph_hash

_USUAL_TARGETS = ("label", "y", "target", "class", "attributes")


def _columns_named(table: Table, name: str) -> list[str]:
    """The column of that name, or those that a wide array of that name became."""
    if found := table.named(name):
        return [found]
    return [column for column in table.columns if re.fullmatch(rf"{re.escape(name)}_\d+", column)]


def names_in(target: Any) -> list[str] | None:
    """What may be names of columns. None if the target is the values themselves."""
    short = isinstance(target, list | tuple) and all(isinstance(item, str) for item in target)
    return listed(target) if short or isinstance(target, str | None) else None


def with_target(samples: Samples, target: Any, naming: bool = False) -> tuple[Samples, list[str]]:
    """`target` names columns, or holds the values themselves, which are then added as columns."""
    table = samples.table
    if target is None or (isinstance(target, list | tuple) and not target):
        for name in _USUAL_TARGETS:
            if found := _columns_named(table, name):
                return samples, found
        held = f" Its columns are {examples(table.columns, 8)}." if table.columns else ""
        raise EdgewiseError(
            f"There is nothing to predict in {table.name}. Name a column with --target, and add "
            f"--labels if it is in a table of its own.{held}"
        )
    if isinstance(target, list | tuple) and not naming:
        words = [str(item) for item in target if isinstance(item, str | int)]
        few = len(set(words)) == len(target) != len(samples) and len(target) <= len(table.columns)
        naming = len(words) == len(target) and (few or all(map(table.named, words)))
        if not naming and any(isinstance(item, str) for item in target):
            naming = len(target) == 1 < len(samples)
            target = target if naming else np.array(target, object)
    naming = naming or isinstance(target, str | int)
    if naming:
        if not table.columns:
            raise EdgewiseError(f"{table.name} has no columns. Give the targets with --labels.")
        each = [_columns_named(table, n) or [table.pick(n, "--target")] for n in listed(target)]
        return samples, list(dict.fromkeys(name for names in each for name in names))
    if hasattr(target, "columns"):
        given = as_table(getattr(target, "reset_index", lambda drop: target)(drop=True), "target")
    else:
        array = np.atleast_1d(as_array(target))
        given = data_table(
            {str(getattr(target, "name", "") or "y"): array}, "the target", len(array)
        )
    if len(given) != len(samples):
        raise EdgewiseError(
            f"There are {counted(len(samples), 'graph')} and {counted(len(given), 'target')}, "
            "but each graph needs one."
        )
    table = replace(table, frame=table.frame.with_columns(given.frame))
    return replace(samples, table=table), list(given.columns)


def _repeats_the_graphs(samples: Samples, cells: np.ndarray, of_nodes: bool) -> bool:
    """Whether a column of the nodes or arcs has one value within each graph, and not for all."""
    graph = samples.graphs.graph
    owners = graph_numbers(graph) if of_nodes else graph_numbers(graph)[graph.targets]
    changes = (cells[1:] != cells[:-1]) & (cells[1:] == cells[1:]) if cells.ndim == 1 else None
    return changes is not None and changes.any() and not changes[np.diff(owners) == 0].any()


def choose_columns(
    samples: Samples, features: Columns, ignore: Columns, taken: list[Any], kept: list[str]
) -> tuple[Samples, list[str]]:
    """Leaves the nodes' and arcs' columns to learn from, and names the graphs' own.

    The columns beside a molecule are often other answers, so none is used unasked.
    """
    table, graphs = samples.table, GraphCollection(samples.graphs)
    inner = [] if samples.is_chemical else [graphs.node_data, graphs.edge_data]
    known = {plain(name) for data in inner for name in data}
    wanted, unwanted = ({plain(n) for n in listed(names)} & known for names in (features, ignore))
    answers, kept = (
        {plain(name) for name in taken if name},
        ["node", "positions", *map(plain, kept)],
    )
    for data in inner:
        for name in [name for name in data if plain(name) not in kept]:
            if plain(name) in unwanted or (wanted and plain(name) not in wanted):
                del data[name]
            elif plain(name) in answers and _repeats_the_graphs(
                samples, data[name], data is inner[0]
            ):
                notice(f"Left out the nodes' or edges' {name!r}, which repeats the graphs' own.")
                del data[name]
    if used := [name for data in inner for name in data if name != "node"]:
        inform(f"Learning from {examples(used, 8)} of the nodes and edges (see --ignore).")

    def own(names: Columns) -> list[str]:
        return [name for name in listed(names) if plain(name) not in known or table.named(name)]

    taken = [*taken, samples.id_column, *samples.taken]
    chosen = (
        None if features is None else [n for n in own(features) if plain(n) not in answers & known]
    )
    columns, samples = (
        feature_columns(table, chosen, own(ignore), taken),
        replace(samples, graphs=graphs),
    )
    if features is not None:
        return samples, columns
    usual = {column for name in _USUAL_TARGETS for column in _columns_named(table, name)}
    used = [] if samples.is_chemical else [name for name in columns if name not in usual]
    if unused := [name for name in columns if name not in used and name != "title"]:
        inform(f"{table.name}: not using {examples(unused)} (see --features).")
    if used:
        notice(f"{table.name}: learning from {examples(used)} too (see --ignore).")
    return samples, used


def report_errors(samples: Samples, consequence: str) -> None:
    if not samples.errors:
        return
    row = min(samples.errors)
    first = f"{samples.table.where(row)}: {samples.errors[row]}"
    if len(samples.errors) == len(samples) and not consequence:
        raise EdgewiseError(f"No graph can be used. {first}.")
    count = counted(len(samples.errors), "row")
    notice(f"{count} cannot be used, {consequence or 'and skipped'}. The first is {first}.")


def _mixed(x: Matrix) -> np.ndarray:
    """Any fixed mixture of the columns tells rows apart."""
    return x.astype(np.float64) @ np.sqrt(np.arange(2.0, x.shape[1] + 2))


def graph_keys(inputs: GraphInputs, encoded: Encoded) -> np.ndarray:
    """A number for all that the model sees of each graph, which is the same when it comes again."""
    texts = inputs.smiles
    if texts is None or encoded.positions is not None:
        extra = [part for part in (encoded.positions, encoded.slots) if part is not None]
        nodes = np.column_stack([_mixed(encoded.x), *extra]).astype(np.float32)
        arcs = _mixed(encoded.edge_x)[encoded.graphs.edge_data["row"]].astype(np.float32)
        hashes = graph_hash(encoded.graphs.graph, node_labels=nodes, edge_labels=arcs, rounds=3)
        texts = np.atleast_1d(hashes).tolist()
    pairs = zip(texts or [], encoded.own, strict=True)
    digests = (hashlib.blake2b(t.encode() + own.tobytes(), digest_size=8) for t, own in pairs)
    return np.frombuffer(b"".join(digest.digest() for digest in digests), "<i8").copy()
