"""A value for each node at each time, from a wide table or a long one."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from edgewise._feedback import EdgewiseError, counted, examples, notice
from edgewise.io import layout, values
from edgewise.io.clock import Clock, read_clock
from edgewise.io.series_layout import find_ids, open_series, with_times
from edgewise.io.table import Column, Columns, Table, listed

MOST_VALUES = 2**31
_ADVICE = "Correct it, name it with --missing, or leave the column out with --ignore."


@dataclass
class Series:
    """`values` is (steps, nodes), with NaN for a gap. Without a header the ids are "1", "2", ...

    `order` has the ids as the table lists them, ignored ones too, unless it has no one order.
    """

    values: np.ndarray
    ids: list[str]
    clock: Clock
    name: str
    named: bool = True
    order: list[str] | None = None
    reading: dict[str, Any] = field(default_factory=dict)


def _numbers(table: Table, column: str, missing: Sequence[str]) -> np.ndarray:
    if missing and (cells := table.columns[column]).dtype == pl.String:
        cleared = cells.set(cells.is_in(missing).fill_null(False), None)
        if cleared.null_count() > cells.null_count():
            table = replace(table, frame=table.frame.with_columns(cleared))
    found = values.finite_numbers(table, column, _ADVICE, gaps=True)
    marks = pl.Series(missing, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
    if table.columns[column].dtype == pl.Float32:
        marks = marks.cast(pl.Float32)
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


def _steps(
    table: Table, time: str | None, owners: np.ndarray, nodes: int, usual: Clock | None
) -> tuple[np.ndarray, Clock]:
    if time is None:
        if np.ptp(np.bincount(owners)):
            raise EdgewiseError(f"{table.name}: the ids differ in their number of rows. Add times.")
        ranks = pl.DataFrame({"owner": owners}).select(pl.int_range(pl.len()).over("owner"))
        return ranks.to_series().to_numpy(), Clock()
    steps, clock = read_clock(table, time, usual)
    if (count := int(steps.max()) + 1) * nodes > MOST_VALUES:
        raise EdgewiseError(
            f"{table.name} has {count:,} steps of {nodes:,} nodes. The limit is {MOST_VALUES:,} "
            "values."
        )
    _report_order(table, steps, owners, clock)
    return steps, clock


def _wide(
    table: Table, time: str | None, columns: list[str], usual: Clock | None, missing: list[str]
) -> Series:
    if not columns:
        raise EdgewiseError(f"{table.name} has no column of values.")
    steps, clock = _steps(table, time, np.zeros(len(table), np.int64), len(columns), usual)
    found = np.empty((steps.max() + 1, len(columns)))
    for index, column in enumerate(columns):
        found[:, index] = _means(steps, _numbers(table, column, missing), len(found))
    return Series(found, columns, clock, table.name, table.has_header)


def _long(
    table: Table, time: str | None, key: str, value: str, usual: Clock | None, missing: list[str]
) -> Series:
    names = values.as_text(table.required(key, "id"))
    ids = names.unique(maintain_order=True).to_list()
    owners = names.replace_strict(ids, range(len(ids))).to_numpy().astype(np.int64)
    steps, clock = _steps(table, time, owners, len(ids), usual)
    places, count = steps * len(ids) + owners, (int(steps.max()) + 1) * len(ids)
    found = _means(places, _numbers(table, value, missing), count).reshape(-1, len(ids))
    steady = (np.diff(places[np.argsort(steps, kind="stable")]) >= 0).all()
    return Series(found, ids, clock, table.name, order=ids if steady else None)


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
    nodes, usual, clock = (
        set(nodes),
        trained.reading if trained else {},
        None if trained is None else trained.clock,
    )
    chosen = {"time": time_column, "id": id_column, "value": value_column}
    asked = [str(column) for role in chosen for column in (chosen[role], usual.get(role)) if column]
    skipped, marks = [*listed(ignore), *usual.get("ignore", ())], missing_marks(missing)
    table = open_series(source, nodes, asked + skipped, bool(trained and not trained.named), text)
    time_column, id_column, value_column = (
        table.named(usual[role]) if column is None and usual.get(role) else column
        for role, column in chosen.items()
    )
    table, time = with_times(table, time_column, nodes)
    every = [name for name in table.columns if name not in (time, *layout.INDEX_NAMES)]
    unwanted = {table.named(name) for name in skipped}
    rest = [name for name in every if name not in unwanted]
    key = (
        find_ids(table, rest, nodes) if id_column is None else table.pick(id_column, "--id-column")
    )
    if key is None:
        if chosen["value"] is not None:
            raise EdgewiseError("--value-column is for a row per node and time. Add --id-column.")
        unwanted |= set(table.pick_all(ignore, "--ignore"))
        series = _wide(table, time, [n for n in every if n not in unwanted], clock, marks)
        series.order, value = every, None
    else:
        rest = [name for name in rest if name != key]
        if value_column is None and len(rest) != 1 and not table.named("value"):
            raise EdgewiseError(
                f"{table.name} has a row per node and time. Name its column of values with "
                f"--value-column: {examples(rest)}."
            )
        value = table.pick(
            value_column or (rest[0] if len(rest) == 1 else "value"), "--value-column"
        )
        series = _long(table, time, key, value, clock, marks)
        table.pick_all([name for name in listed(ignore) if name not in series.ids], "--ignore")
        if len(kept := [k for k, name in enumerate(series.ids) if name not in skipped]) < len(
            series.ids
        ):
            series.values, series.ids = series.values[:, kept], [series.ids[k] for k in kept]
    # A position means nothing in a later table, which may have a header or another shape.
    used = {"time": time, "id": key, "value": value} if table.has_header else {}
    return replace(series, reading=used | {"ignore": skipped})


def missing_marks(missing: Any) -> list[str]:
    return list(map(str, np.atleast_1d([] if missing is None else missing)))
