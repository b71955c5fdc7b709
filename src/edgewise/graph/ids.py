"""Node ids: kept as the user gave them, and matched by their text."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from edgewise._feedback import EdgewiseError


def id_array(values: Iterable[Any]) -> np.ndarray:
    """int64 where every id is an integer, and the objects themselves otherwise."""
    if isinstance(values, pl.Series) and values.dtype == pl.String:
        return values.to_numpy()
    if isinstance(values, np.ndarray) and np.can_cast(values.dtype, np.int64):
        return values.astype(np.int64)
    items = [item.item() if isinstance(item, np.generic) else item for item in values]
    if all(type(item) is int and abs(item) < 2**63 for item in items):
        return np.array(items, np.int64)
    return np.fromiter(items, object, len(items))


def ids_as_column(ids: np.ndarray, name: str = "id") -> pl.Series:
    """Ids as a column of results, in their own type."""
    if ids.dtype != object:
        return pl.Series(name, ids)
    items = ids.tolist()
    kinds = set(map(type, items))
    return pl.Series(name, items, None if kinds in ({str}, {float}) else pl.Object)


def id_text(ids: np.ndarray) -> pl.Series:
    """The spelling by which ids are matched, so that 7 from Python meets `7` from a file."""
    if ids.dtype != object:
        return pl.Series("id", ids).cast(pl.String)
    return pl.Series("id", list(map(str, ids)), pl.String)


def require_distinct(ids: np.ndarray) -> None:
    text = id_text(ids)
    if text.n_unique() < len(text):
        repeated = text.filter(text.is_duplicated())[0]
        raise EdgewiseError(f"Two nodes have the id {repeated!r}, but ids must be distinct.")


def positions(wanted: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Where each wanted id stands among the known ones, or -1."""
    table = id_text(known).to_frame().with_row_index("position")
    found = id_text(wanted).to_frame().join(table, on="id", how="left", maintain_order="left")
    return found["position"].cast(pl.Int64).fill_null(-1).to_numpy(writable=True)


def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Both lists of ids, with no integer turned into a float or text on the way."""
    if not len(first) or not len(second):
        return first if len(first) else second
    if first.dtype != second.dtype:
        return id_array([*first, *second])
    return np.concatenate([first, second])


def distinct(parts: Iterable[np.ndarray]) -> np.ndarray:
    """Each id of these lists once, where it first comes."""
    ids = reduce(joined, parts)
    return ids[id_text(ids).is_first_distinct().to_numpy()]
