"""Decides what each column of a table holds. It looks at every row, but at no target."""

from __future__ import annotations

import re

import numpy as np
import polars as pl

from edgewise.io import Table, values

# A column is numbers or dates if this share of its cells are. The rest count as gaps.
_MOSTLY = 0.9
_SAMPLE = 200
_ID_LIKE = re.compile(r"(?i:(^|[\W_])(id|index|uid|key)$|^column 1$|^unnamed: 0$)|[a-z]I[dD]$")


def _number_kind(name: str, numbers: np.ndarray) -> str:
    known = numbers[np.isfinite(numbers)]
    if not known.size:
        return "empty"
    if ((known == 0) | (known == 1)).all():
        return "flag"
    if _ID_LIKE.search(name) and (known % 1 == 0).all() and len(np.unique(known)) == known.size:
        return "name"
    return "count" if known.min() >= 0 and 5 * np.count_nonzero(known) <= known.size else "number"


def kind_of(table: Table, column: str) -> str:
    """One of flag, count (mostly zero), number, date, category, name and empty."""
    cells = table.columns[column]
    if cells.dtype == pl.UInt8 and cells.max() in (0, 1):
        return "flag"
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return _number_kind(column, values.numbers(table, column)[0])
    if cells.dtype in (pl.Date, pl.Datetime):
        return "date" if cells.count() else "empty"

    text = values.filled(table, column).drop_nulls()
    if text.is_empty():
        return "empty"
    enough, sample = _MOSTLY * len(text), text.gather_every(-(-len(text) // _SAMPLE))
    # A leading zero marks a code, such as a postcode, whose size means nothing.
    is_code = sample.str.contains(r"^0\d+$").any() and sample.str.len_bytes().n_unique() == 1
    if 2 * int(sample.str.contains(r"\d").sum()) >= len(sample) and not is_code:
        if sample.str.contains(r"^\w+[-/. ]\w+[-/., ]+\d{2,4}|^\d{4}[-/.]\d+[-/.]\d").any() and (
            np.isfinite(values.dates(table, column, "dmy")[0]).sum() >= enough
        ):
            return "date"
        numbers, strays = values.numbers(table, column)
        if len(text) - len(strays) >= enough:
            return _number_kind(column, numbers)
    if np.isfinite(values.booleans(table, column)).sum() == len(text):
        return "flag"
    distinct = text.n_unique()
    return "name" if 2 * distinct > len(text) and distinct > min(20, len(text) - 1) else "category"
