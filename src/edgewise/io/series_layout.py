"""Opens the table of a series, and works out which columns hold its times and its ids."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from edgewise._feedback import EdgewiseError, examples, notice, silently
from edgewise.io import layout, values
from edgewise.io.read import as_table, open_table
from edgewise.io.stamps import looks_like_dates
from edgewise.io.table import Column, Table

_TIME_NAMES = (
    *("time", "date", "timestamp", "datetime", "date_time", "ds", "step", "t"),
    *("hour", "day", "week", "month", "quarter", "year", "period"),
)
_ID_NAMES = (*layout.ID_NAMES, "sensor", "sensor_id", "station", "station_id", "unique_id")


def _numbers_are_ids(table: Table, first: list[str], nodes: Collection[str]) -> bool | None:
    """For a first row of distinct numbers. None if nothing tells."""
    if any(re.fullmatch(r"0\d+", cell) for cell in first):
        return True
    cells = np.array([values.numbers(table, column)[0] for column in table.columns]).T
    numbers, below = (part[np.isfinite(part)] for part in (cells[0], cells[1:]))
    if len(numbers) < len(first) or (numbers % 1).any() or (numbers < 0).any():
        return False
    if (
        not below.size
        or numbers.min() > 2 * below.max()
        or np.mean(below % 1 == 0) ** len(first) < 1e-4
    ):
        return True
    known = 2 * sum(cell in nodes for cell in first) > len(first)
    if (known or (len(first) > 3 and np.ptp(numbers) < len(first))) and (
        np.diff(numbers) > 0
    ).all():
        return True
    if known and numbers.max() > below.max():
        return True
    return None if known or numbers.max() > below.max() else False


def _has_header(
    table: Table, nodes: Collection[str], expected: list[str], bare: bool
) -> bool | None:
    """A header may be all numbers, as sensors go by those. None leaves it to the usual rules."""
    first = [str(cell) for cell in table.frame.row(0) if cell is not None]
    if len(first) == 1 < len(table.columns) or layout.names_columns(first, expected):
        return True  # A lone cell is a title.
    if any(re.search(r"[^\W\d_eE]", cell) for cell in first):
        return 2 * sum(cell in nodes for cell in first) > len(first) or None
    if bare or len(set(first)) < len(first):
        return False
    if (found := _numbers_are_ids(table, first, nodes)) is None:
        raise layout.header_in_doubt(
            table.name, 1 if table.lines is None else table.lines[0], first
        )
    if found and not set(first) & set(nodes):
        notice(f"{table.name}: took {examples(first, 3)} as the nodes' ids (see --no-header).")
    return found


def open_series(
    source: Any, nodes: Collection[str], asked: list[str], bare: bool, text: dict[str, Any]
) -> Table:
    """`bare` says that the training series had no header."""
    if unknown := text.keys() - {"header", "encoding", "decimal", "date_order"}:
        raise TypeError(f"{min(unknown)} is not an option for reading a series.")
    if isinstance(source, np.ndarray) or hasattr(source, "detach"):
        if source.ndim != 2 or 0 in source.shape:
            raise EdgewiseError(f"The series has shape {source.shape}, but must be (steps, nodes).")
        cells = np.ma.filled(source.astype(float), np.nan) if np.ma.is_masked(source) else source
        names = [str(index + 1) for index in range(source.shape[1])]
        return Table(pl.DataFrame(np.asarray(cells), names, orient="row"), "the series", False)
    if not isinstance(source, str | os.PathLike):
        given = {name: text[name] for name in ("decimal", "date_order") if text.get(name)}
        return replace(as_table(source, "series"), **given)
    expected, options = [*_TIME_NAMES, *_ID_NAMES, *asked], dict(text)
    if options.pop("header", None) is None:
        with silently():
            head = open_table(source, (), False, most_lines=1000, **options)
        text = text | {"header": _has_header(head, nodes, expected, bare)}
    return open_table(source, expected, **text)


def with_times(
    table: Table, chosen: Column | None, nodes: Collection[str]
) -> tuple[Table, str | None]:
    """The column of times. A time of day beside the date is joined to it."""
    day, hour = table.named("date"), table.named("time")
    picked = None if chosen is None else table.pick(chosen, "--time-column")
    if day and hour and picked in (None, day, hour):
        days, hours = (values.as_text(table.columns[name]) for name in (day, hour))
        if hours.str.contains(r"^\d\d?:\d\d").all():
            return replace(
                table, frame=table.frame.with_columns(days + " " + hours).drop(hour)
            ), day
    named = (found for name in _TIME_NAMES if (found := table.named(name)) and found not in nodes)
    dated = (name for name in list(table.columns)[:3] if looks_like_dates(table.columns[name]))
    return table, picked or next(named, None) or next(dated, None)


def find_ids(table: Table, rest: list[str], nodes: Collection[str]) -> str | None:
    """The column of a long table that says whose each value is."""
    if (found := table.named(*_ID_NAMES)) in rest and found not in nodes:
        return found
    if len(rest) == 2 and (not table.has_header or rest[0] not in nodes):
        cells = values.as_text(table.columns[rest[0]])
        words = 2 * len(values.numbers(table, rest[0])[1]) > len(table)
        if words or (len(nodes) > 2 and cells.is_in(list(nodes)).all()):
            return rest[0]
    return None
