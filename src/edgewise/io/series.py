"""A value for each node at each time, from a wide table or a long one."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from edgewise._feedback import EdgewiseError, counted, examples, notice, silently
from edgewise.io import layout, values
from edgewise.io.clock import Clock, read_clock
from edgewise.io.read import as_table, open_table
from edgewise.io.table import Column, Columns, Table, listed

MOST_VALUES = 2**31
_TIME_NAMES = (
    *("time", "date", "timestamp", "datetime", "date_time", "ds", "step", "t"),
    *("hour", "day", "week", "month", "year", "period", *layout.INDEX_NAMES),
)
_ID_NAMES = (*layout.ID_NAMES, "sensor", "sensor_id", "station", "station_id", "unique_id")
_ADVICE = "Correct it or leave it empty. --missing names a value that means missing."


@dataclass
class Series:
    """`values` is (steps, nodes), with NaN for a gap. Without a header the ids are "1", "2", ..."""

    values: np.ndarray
    ids: list[str]
    clock: Clock
    name: str
    named: bool = True
    reading: dict[str, Any] = field(default_factory=dict)


def _first_row_names(table: Table, nodes: Collection[str], expected: list[str]) -> bool | None:
    """Whether there is a header, which may be all numbers, as sensors go by those.

    None leaves a row with other words in it to be judged as in any table.
    """
    first = [cell for cell in map(str, table.frame.row(0)) if cell != "None"]
    title = len(first) == 1 < len(table.columns)
    if title or layout.names_columns(first, expected):
        return True
    if 2 * sum(cell in nodes for cell in first) > len(first) == len(set(first)):
        return True
    if any(re.search(r"[^\W\d_eE]", cell) for cell in first):
        return None
    if len(set(first)) < len(first) or not all(cell.isdecimal() for cell in first):
        return False
    counting = any(first == [str(n + k) for n in range(len(first))] for k in (0, 1))
    if counting and len(first) > 3:
        return True
    body = Table(table.frame[1:1001], table.name, decimal=table.decimal or ".")
    below = np.array([values.numbers(body, column)[0] for column in body.columns])
    below, numbers = below[np.isfinite(below)], np.array(first, float)
    if not below.size or (below % 1).any() or numbers.min() > 2 * below.max():
        return True
    if numbers.max() <= below.max():
        return False
    raise layout.header_in_doubt(
        table.name, table.lines[0] if table.lines is not None else 1, first
    )


def _open(source: Any, nodes: Collection[str], asked: list[str], text: dict[str, Any]) -> Table:
    if isinstance(source, np.ndarray) or hasattr(source, "detach"):
        if source.ndim != 2:
            raise EdgewiseError(f"The series has shape {source.shape}, but must be (steps, nodes).")
        names = [str(index + 1) for index in range(source.shape[1])]
        return Table(pl.DataFrame(np.asarray(source), names, orient="row"), "the series", False)
    if not isinstance(source, str | os.PathLike):
        return as_table(source, "series")
    if text.get("header") is None:
        with silently():
            head = open_table(source, (), most_lines=1000, **text | {"header": False})  # type: ignore[arg-type]
        text = text | {"header": _first_row_names(head, nodes, [*_TIME_NAMES, *_ID_NAMES, *asked])}
    return open_table(source, [*_TIME_NAMES, *_ID_NAMES, *asked], **text)


def _time_column(table: Table, chosen: Column | None, nodes: Collection[str]) -> str | None:
    if chosen is not None:
        return table.pick(chosen, "--time-column")
    for name in _TIME_NAMES:
        if (found := table.named(name)) and found not in nodes:
            return found
    for name in list(table.columns)[:2]:
        cells = table.columns[name]
        dated = (
            cells.dtype == pl.String
            and cells.head(5).str.contains(r"\w[-/ .]\w+[-/ .,]+\d|^\d{4}-\d\d$").all()
        )
        if cells.dtype.is_temporal() or (dated and cells.count()):
            return name
    return None


def _id_column(table: Table, rest: list[str], nodes: Collection[str]) -> str | None:
    """The column of a long table that says whose each value is."""
    if (found := table.named(*_ID_NAMES)) in rest and found not in nodes:
        return found
    if len(rest) == 2 and (not table.has_header or rest[0] not in nodes):
        cells = values.as_text(table.columns[rest[0]])
        words = 2 * len(values.numbers(table, rest[0])[1]) > len(table)
        if words or (len(nodes) > 2 and cells.is_in(list(nodes)).all()):
            return rest[0]
    return None


def _numbers(table: Table, column: str, missing: Sequence[str]) -> np.ndarray:
    if missing and (cells := table.columns[column]).dtype == pl.String:
        cleared = cells.set(cells.is_in(missing).fill_null(False), None)
        if cleared.null_count() > cells.null_count():
            table = replace(table, frame=table.frame.with_columns(cleared))
    found = values.finite_numbers(table, column, _ADVICE, gaps=True)
    marks = pl.Series(missing, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
    return np.where(np.isin(found, marks), np.nan, found)


def _report_order(table: Table, steps: np.ndarray, owners: np.ndarray, clock: Clock) -> None:
    keys = pl.Series(owners * (int(steps.max()) + 1) + steps)
    if (np.diff(steps) < 0).any() and not owners.any():
        notice(f"{table.name}: sorted the rows by {clock.name!r}.")
    if len(again := (~keys.is_first_distinct()).arg_true()):
        report = f"{table.where(again[0])}: this time came before"
        if 2 * len(again) >= len(steps) > 2:
            raise EdgewiseError(
                f"{report}, as for most rows. For a row per node and time, pass --id-column and "
                "--value-column. For a date and a time of day, join them in one column."
            )
        notice(f"{report}. Took the mean, for {counted(len(again), 'such row')}.")
    if len(skipped := np.flatnonzero(np.bincount(steps) == 0)):
        notice(
            f"{table.name} skips {counted(len(skipped), 'time')}, from "
            f"{clock.stamps(skipped[:1])[0]}. They are taken as gaps."
        )


def _means(places: np.ndarray, cells: np.ndarray, count: int) -> np.ndarray:
    known = ~np.isnan(cells)
    sums, counts = (np.bincount(places[known], w, count) for w in (cells[known], None))
    return np.divide(sums, counts, out=np.full(count, np.nan), where=counts > 0)


def read_series(
    source: Any,
    nodes: Collection[str] = (),
    trained: Series | None = None,
    missing: Any = None,
    *,
    time_column: Column | None = None,
    id_column: Column | None = None,
    value_column: Column | None = None,
    ignore: Columns = None,
    **text: Any,
) -> Series:
    """`nodes` are the ids to expect. A `trained` series says which columns have which role."""
    if isinstance(source, Series):
        return source
    nodes, usual = set(nodes), trained.reading if trained else {}
    missing = list(map(str, np.atleast_1d([] if missing is None else missing)))
    chosen = {"time": time_column, "id": id_column, "value": value_column}
    asked = [str(column) for role in chosen for column in (chosen[role], usual.get(role)) if column]
    table = _open(source, nodes, [*asked, *listed(ignore)], text)
    time_column, id_column, value_column = (
        table.named(usual[role]) if column is None and usual.get(role) else column
        for role, column in chosen.items()
    )
    value_column = value_column if id_column else chosen["value"]
    skipped = [*listed(ignore), *usual.get("ignore", ())]
    time = _time_column(table, time_column, nodes)
    rest = [name for name in table.columns if name not in (time, *layout.INDEX_NAMES)]
    key = (
        _id_column(table, rest, nodes)
        if id_column is None
        else table.pick(id_column, "--id-column")
    )
    if key is None and value_column is not None:
        raise EdgewiseError("--value-column is for a row per node and time. Pass --id-column too.")
    owners = np.zeros(len(table), np.int64)
    if key is None:
        unwanted = [*table.pick_all(ignore, "--ignore"), *map(table.named, skipped)]
        ids = columns = [name for name in rest if name not in unwanted]
    else:
        names = values.as_text(table.required(key, "id"))
        ids = names.unique(maintain_order=True).to_list()
        owners = names.replace_strict(ids, range(len(ids))).to_numpy().astype(np.int64)
        columns = [name for name in rest if name != key and name not in skipped]
        if value_column is not None or len(columns) != 1:
            if value_column is None and not table.named("value"):
                raise EdgewiseError(
                    f"{table.name} has a row per node and time. Name its column of values with "
                    f"--value-column: {examples(columns)}."
                )
            columns = [
                table.pick("value" if value_column is None else value_column, "--value-column")
            ]
    if not ids:
        raise EdgewiseError(f"{table.name} has no column of values.")
    if time is None:
        ranks = pl.DataFrame({"owner": owners}).select(pl.int_range(pl.len()).over("owner"))
        steps, clock = ranks.to_series().to_numpy(), Clock()
        if np.ptp(np.bincount(owners)):
            raise EdgewiseError(f"{table.name}: the ids differ in their number of rows. Add times.")
    else:
        steps, clock = read_clock(table, time, trained.clock if trained else None)
        _report_order(table, steps, owners, clock)
    if (count := int(steps.max()) + 1) * len(ids) > MOST_VALUES:
        raise EdgewiseError(
            f"{table.name} has {count:,} steps of {len(ids):,} nodes. The limit is "
            f"{MOST_VALUES:,} values."
        )
    if key is None:
        found = np.empty((count, len(ids)))
        for index, column in enumerate(columns):
            found[:, index] = _means(steps, _numbers(table, column, missing), count)
    else:
        cells = _numbers(table, columns[0], missing)
        found = _means(steps * len(ids) + owners, cells, count * len(ids)).reshape(count, -1)
        if kept := [k for k, name in enumerate(ids) if name not in skipped]:
            found, ids = (
                (found, ids) if len(kept) == len(ids) else (found[:, kept], [ids[k] for k in kept])
            )
    # A position means nothing in a later table, which may have a header or another shape.
    used = {"time": time, "id": key, "value": key and columns[0]} if table.has_header else {}
    named = table.has_header or key is not None
    return Series(found, ids, clock, table.name, named, used | {"ignore": skipped})
