"""Ordinary columns to a feature matrix."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from edgewise._feedback import counted, examples, notice
from edgewise.features.kinds import kind_of
from edgewise.features.matrix import Matrix, bag, side_by_side
from edgewise.features.scaling import Scaling
from edgewise.io import Table, values

MOST_CATEGORIES = 1000
# This many 0/1 or mostly-zero columns are one bag of words, and not separate measurements.
_BAG_FROM = 64
_DAY = 86_400
_CYCLES = (365.2425 * _DAY, 7 * _DAY, _DAY)

Spec = dict[str, Any]


def _read_numbers(table: Table, column: str, spec: Spec, report: bool = True) -> np.ndarray:
    if spec["kind"] == "date":
        numbers = values.dates(table, column, spec.get("order"))[0]
    else:
        numbers = values.numbers(table, column)[0]
    if table.columns[column].dtype.is_integer() and spec["kind"] != "date":
        return numbers
    if spec["kind"] in ("flag", "bag") and np.isnan(numbers).any():
        numbers = np.where(np.isnan(numbers), values.booleans(table, column), numbers)
    if report and not np.isfinite(numbers).all():
        strays = np.flatnonzero(
            ~np.isfinite(numbers) & values.filled(table, column).is_not_null().to_numpy()
        )
        if strays.size:
            what = "date" if spec["kind"] == "date" else "finite number"
            notice(
                f"{table.where(int(strays[0]))}: {column} is "
                f"{examples(table.columns[column][strays[:1]])}, which is not a {what}. "
                f"Took {counted(strays.size, 'such cell')} as missing."
            )
    return numbers


def _fit(table: Table, column: str, kind: str, rows: np.ndarray) -> Spec:
    spec: Spec = {"name": column, "kind": kind}
    if kind == "category":
        seen = values.categories(table.columns[column])[rows].drop_nulls().rename("value")
        ranked = seen.value_counts().sort("count", "value", descending=[True, False])
        spec["categories"] = ranked["value"].head(MOST_CATEGORIES).to_list()
    elif kind != "bag":
        if kind == "date":
            spec["order"] = values.dates(table, column)[1]
        numbers = _read_numbers(table, column, spec, report=False)[rows]
        spec["gaps"] = not np.isfinite(numbers).all()
        spec["scaling"] = asdict(Scaling() if kind == "flag" else Scaling.fit(numbers))
    return spec


def _one_hot(table: Table, column: str, categories: list[str], rows: np.ndarray) -> Matrix:
    """A category that training never saw is a row of zeros."""
    text = values.categories(table.columns[column])
    codes = text.cast(pl.Enum(categories), strict=False).to_physical().cast(pl.Int64)
    codes_of_nodes = np.append(codes.fill_null(-1).to_numpy(), -1)[rows]
    known = np.flatnonzero(codes_of_nodes >= 0)
    entries = (np.ones(len(known), np.float32), (known, codes_of_nodes[known]))
    return sparse.csr_array(entries, shape=(len(rows), len(categories)))


def _measurements(numbers: np.ndarray, spec: Spec) -> Matrix:
    known = np.isfinite(numbers)
    parts = [Scaling(**spec["scaling"])(numbers)]
    if spec["kind"] == "date":
        angles = [2 * np.pi * (numbers / period % 1) for period in _CYCLES]
        parts += [np.nan_to_num(wave(angle)) for angle in angles for wave in (np.sin, np.cos)]
    return np.stack([*parts, ~known] if spec["gaps"] else parts, axis=1, dtype=np.float32)


def position_specs(table: Table, columns: Sequence[str], ends: np.ndarray) -> list[Spec]:
    """Coordinates share one unit, the usual length of an edge, so that distances are kept.

    `ends` holds the table's rows at the two ends of each arc.
    """
    points = np.stack([_coordinates(table, column) for column in columns], axis=1)
    lengths = np.linalg.norm(np.diff(points[ends[(ends >= 0).all(axis=1)]], axis=1), axis=2)
    unit = float(np.median(lengths[lengths > 0])) if lengths.any() else 1.0
    return [
        {"name": column, "kind": "position", "centre": float(centre), "unit": unit}
        for column, centre in zip(columns, np.median(points, axis=0), strict=True)
    ]


def _coordinates(table: Table, column: str) -> np.ndarray:
    return values.finite_numbers(table, column, "Every node needs all of its --positions.")


@dataclass(frozen=True)
class ColumnEncoder:
    """`specs` holds, as plain JSON values, all that was learned about each column."""

    specs: list[Spec]

    @classmethod
    def fit(
        cls,
        table: Table,
        columns: Sequence[str],
        rows: np.ndarray,
        keep_names: bool = False,
        codes: Collection[str] = (),
    ) -> ColumnEncoder:
        """Learn from the given training rows. `codes`, and names if kept, are categories."""
        kinds = {c: "category" if c in codes else kind_of(table, c) for c in columns}
        becomes = {"count": "number", "name": "category" if keep_names else "name"}
        if sum(kind in ("flag", "count") for kind in kinds.values()) >= _BAG_FROM:
            becomes |= {"flag": "bag", "count": "bag"}
        kinds = {column: becomes.get(kind, kind) for column, kind in kinds.items()}
        reasons = {"name": "names or ids (--features overrides this)", "empty": "no values"}
        for unused, reason in reasons.items():
            if left_out := [column for column, kind in kinds.items() if kind == unused]:
                notice(f"{table.name}: left out {examples(left_out)}, holding {reason}.")
        return cls([_fit(table, c, kind, rows) for c, kind in kinds.items() if kind not in reasons])

    def refitted(self, table: Table, rows: np.ndarray) -> ColumnEncoder:
        """The same columns and kinds, learned from other rows."""
        return ColumnEncoder([_fit(table, spec["name"], spec["kind"], rows) for spec in self.specs])

    @property
    def names(self) -> list[str]:
        return [spec["name"] for spec in self.specs]

    def transform(self, table: Table, rows: np.ndarray) -> Matrix:
        """One row of features for each of `rows`, where -1 stands for a row of gaps."""
        blocks, members, counts = [], [], []
        for spec in self.specs:
            column = table.pick(spec["name"], "a feature that the model was trained on")
            if spec["kind"] == "category":
                blocks.append(_one_hot(table, column, spec["categories"], rows))
                continue
            if spec["kind"] == "position":
                scaled = (_coordinates(table, column) - spec["centre"]) / spec["unit"]
                blocks.append(np.append(scaled, 0)[rows, None])
                continue
            numbers = np.append(_read_numbers(table, column, spec), np.nan)[rows]
            if spec["kind"] == "bag":
                members.append(np.flatnonzero((numbers != 0) & np.isfinite(numbers)))
                counts.append(numbers[members[-1]])
            else:
                blocks.append(_measurements(numbers, spec))
        if members:
            starts = np.cumsum([0, *map(len, members)])
            parts = (np.concatenate(counts), np.concatenate(members), starts)
            blocks.append(bag(sparse.csc_array(parts, shape=(len(rows), len(members)))))
        return side_by_side(blocks, len(rows))
