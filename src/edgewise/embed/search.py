"""Nearest nodes by cosine similarity."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from edgewise._feedback import EdgewiseError, require_count, suggestion
from edgewise.graph.ids import id_array, id_text, ids_as_column, positions
from edgewise.graph.normalize import reciprocal

_MOST_IDS_SUGGESTED_FROM = 50_000


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """A row of zeros stays so."""
    return vectors * reciprocal(np.linalg.norm(vectors, axis=1)).astype(vectors.dtype)[:, None]


def most_similar(ids: np.ndarray, vectors: np.ndarray, node: Any, top: int) -> pl.DataFrame:
    require_count("top", top)
    row = positions(id_array([node]), ids)[0]
    if row < 0:
        hint = suggestion(str(node), id_text(ids[:_MOST_IDS_SUGGESTED_FROM]))
        raise EdgewiseError(f"There is no node with the id {node!r}.{hint}")
    if not vectors[row].any():
        raise EdgewiseError(f"{node!r} has a vector of zeros, so nothing is similar to it.")
    units = unit_rows(vectors)
    similarity = (units @ units[row]).clip(-1, 1)
    order = np.argsort(-similarity, kind="stable")
    order = order[order != row][:top]
    return pl.DataFrame([ids_as_column(ids[order]), pl.Series("similarity", similarity[order])])
