"""Merges the rows of an edge list that name the same edge."""

from __future__ import annotations

import polars as pl

from edgewise._feedback import counted, inform, notice

# Above this share of mirrored rows, a file lists each edge in both directions.
_NEARLY_ALL = 0.95


def _lists_edges_twice(rows: pl.DataFrame, keys: list[str]) -> bool:
    forward = pl.col("source") < pl.col("target")
    sides = (
        rows.filter(pl.col("source") != pl.col("target"))
        .group_by(*keys, "weight")
        .agg(pairs=pl.min_horizontal(forward.sum(), (~forward).sum()), rows=pl.len())
    )
    return 0 < _NEARLY_ALL * int(sides["rows"].sum()) <= 2 * int(sides["pairs"].sum())


def merge_rows(
    rows: pl.DataFrame, labels: list[str], directed: bool, repeats: str | None, name: str
) -> pl.DataFrame:
    """One row an edge, each where it first came.

    `rows` has `row`, `source` and `target` as numbers, perhaps `weight`, and the `labels` columns,
    such as a relation or a time, that keep edges with the same ends apart.
    """
    ends = [pl.col("source").cast(pl.Int64), pl.col("target").cast(pl.Int64)]
    first, second = ends if directed else (pl.min_horizontal(ends), pl.max_horizontal(ends))
    rows, keys = rows.with_columns(pair=first * 2**32 + second), ["pair", *labels]
    merged = rows.filter(
        pl.struct(keys).is_first_distinct() if labels else pl.col("pair").is_first_distinct()
    )
    if merged.height == rows.height:
        return merged
    summary = f"{name}: merged {counted(rows.height, 'row')} into {counted(merged.height, 'edge')}"
    if repeats == "first" or ("weight" not in rows.columns and repeats is None):
        (notice if repeats is None else inform)(f"{summary}, each counted once.")
        return merged

    total = pl.col("weight").sum()
    if "weight" not in rows.columns:
        rows = rows.with_columns(weight=pl.lit(1.0))
    if repeats is None and not directed and _lists_edges_twice(rows, keys):
        forward = pl.col("source") <= pl.col("target")
        one_way = [pl.col("weight").filter(side).sum() for side in (forward, ~forward)]
        total = pl.max_horizontal(one_way)
        notice(f"{summary}. It lists each edge both ways, so one way counts (see --repeats).")
    else:
        notice(f"{summary}, adding up their weights (see --repeats).")
    weights = rows.group_by(keys, maintain_order=True).agg(weight=total)["weight"]
    return merged.with_columns(weight=weights)
