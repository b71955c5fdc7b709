"""Divides labelled items into training, validation and test sets."""

from __future__ import annotations

import numpy as np
import polars as pl

from edgewise._feedback import EdgewiseError, counted
from edgewise.io import Table, values
from edgewise.tasks.node_data import NodeData
from edgewise.tasks.target import Target

UNUSED, TRAIN, VALIDATION, TEST = range(4)
TEST_SHARE = 0.2
# Of what the test set leaves.
VALIDATION_SHARE = 0.2

_SPELLINGS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}


def read_split(table: Table, column: str) -> np.ndarray:
    """Each row's part. A row with an empty cell is in none."""
    text = values.filled(table, column).str.strip_chars().str.to_lowercase()
    parts = text.replace_strict(_SPELLINGS, default=None, return_dtype=pl.Int8)
    unknown = (text.is_not_null() & parts.is_null()).arg_true()
    if len(unknown):
        raise EdgewiseError(
            f"{table.where(unknown[0])}: {column} is {text[unknown[0]]!r}, but must be train, val, "
            "test or empty. Pass --split random to ignore the column."
        )
    return parts.fill_null(UNUSED).to_numpy()


def hold_out(parts: np.ndarray, strata: np.ndarray, part: int, share: float, seed: int) -> None:
    """Move `share` of each stratum from training to `part`, but never a stratum's last item."""
    rng = np.random.default_rng([seed, part])
    items = rng.permutation(np.flatnonzero(parts == TRAIN))
    items = items[np.argsort(strata[items], kind="stable")]
    spare = items[1:][strata[items[1:]] == strata[items[:-1]]]
    count = min(len(spare), max(round(share * len(items)), share > 0))
    # Even steps through the sorted items take from each stratum in proportion.
    steps = (np.arange(count) + rng.random()) * len(spare) / max(count, 1)
    parts[spare[steps.astype(np.int64)]] = part


def split_nodes(
    data: NodeData,
    column: str | None,
    target: Target,
    y: np.ndarray,
    test_size: float | None,
    seed: int,
) -> np.ndarray:
    """Each node's part: from `column`, or at random. A node without a target is in none."""
    labelled, strata = ~np.isnan(y).all(axis=1), target.strata(y)
    if column is None or data.table is None:
        parts = np.where(labelled, TRAIN, UNUSED).astype(np.int8)
        hold_out(parts, strata, TEST, TEST_SHARE if test_size is None else test_size, seed)
    else:
        if test_size is not None:
            raise EdgewiseError(
                f"{data.table.name} sets its own split in {column!r}, so --test-size has no "
                "effect. Add --split random to ignore that column."
            )
        data.require_one_value_each([column])
        parts = np.where(labelled, read_split(data.table, column)[data.rows], UNUSED).astype(
            np.int8
        )
        if labelled.any() and not (parts == TRAIN).any():
            raise EdgewiseError(
                f"{data.table.name} has no row with a target and train in {column!r}. Mark some, "
                "or pass --split random."
            )
    if not (parts == VALIDATION).any():
        hold_out(parts, strata, VALIDATION, VALIDATION_SHARE, seed)
    if not (parts == VALIDATION).any():
        raise EdgewiseError(
            f"With {counted(int(labelled.sum()), 'labelled node')}, none can be spared to check "
            "the model on. Label more, with several of each class, or pass --test-size 0."
        )
    return parts
