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
from edgewise.graph.checks import as_array
from edgewise.io import Table
from edgewise.io.read import as_table
from edgewise.io.samples import Samples, data_table
from edgewise.io.table import Columns, listed
from edgewise.tasks.node_features import feature_columns
from edgewise.wl import graph_hash

_USUAL_TARGETS = ("label", "y", "target", "class", "attributes")


def _columns_named(table: Table, name: str) -> list[str]:
    """The column of that name, or those that a wide array of that name became."""
    if found := table.named(name):
        return [found]
    return [column for column in table.columns if re.fullmatch(rf"{re.escape(name)}_\d+", column)]


def names_in(target: Any) -> list[str]:
    """What may be names of columns, to tell a header by."""
    short = isinstance(target, list | tuple) and all(isinstance(item, str) for item in target)
    return listed(target) if short or isinstance(target, str) else []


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
    naming = (
        naming
        or isinstance(target, str | int)
        or (
            isinstance(target, list | tuple)
            and all(isinstance(item, str | int) for item in target)
            and (len(target) != len(samples) or all(table.named(str(item)) for item in target))
        )
    )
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


def graph_columns(
    samples: Samples, features: Columns, ignore: Columns, taken: list[Any]
) -> list[str]:
    """The columns to learn from. Those beside a molecule are often other answers."""
    table, taken = samples.table, [*taken, samples.id_column, *samples.taken]
    columns = feature_columns(table, features, ignore, taken)
    if features is not None:
        return columns
    answers = {column for name in _USUAL_TARGETS for column in _columns_named(table, name)}
    used = [] if samples.is_chemical else [name for name in columns if name not in answers]
    if unused := [name for name in columns if name not in used and name != "title"]:
        inform(f"{table.name}: not using {examples(unused)} (see --features).")
    if used:
        notice(f"{table.name}: learning from {examples(used)} too (see --ignore).")
    return used


def report_errors(samples: Samples, consequence: str) -> None:
    if not samples.errors:
        return
    row = min(samples.errors)
    first = f"{samples.table.where(row)}: {samples.errors[row]}"
    if len(samples.errors) == len(samples) and not consequence:
        raise EdgewiseError(f"No graph can be used. {first}.")
    count = counted(len(samples.errors), "row")
    notice(f"{count} cannot be used, {consequence or 'and skipped'}. The first is {first}.")


def graph_keys(inputs: GraphInputs, encoded: Encoded) -> np.ndarray:
    """A number for each graph that is the same when it comes again."""
    if inputs.smiles is not None:
        texts = [text.encode() for text in inputs.smiles]
    else:
        # Any fixed mixture of a node's features tells its rows apart.
        mixed = encoded.x.astype(np.float64) @ np.sqrt(np.arange(2.0, encoded.x.shape[1] + 2))
        extra = [part for part in (encoded.positions, encoded.slots) if part is not None]
        labels = np.column_stack([mixed, *extra]).astype(np.float32)
        hashes = np.atleast_1d(graph_hash(inputs.graph, node_labels=labels, rounds=3))
        texts = [h.encode() + own.tobytes() for h, own in zip(hashes, encoded.own, strict=True)]
    digests = b"".join(hashlib.blake2b(text, digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, "<i8").copy()
