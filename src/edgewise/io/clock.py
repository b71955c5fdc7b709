"""Times as even steps, which can be continued."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from edgewise._feedback import EdgewiseError, counted, inform, notice
from edgewise.io.stamps import read_stamps
from edgewise.io.table import Table

DAY = 86_400
# A series may have this many steps for each one that has a row.
_MOST_STEPS_PER_ROW = 20
_FIRST_DAY = np.datetime64(0, "D")


@dataclass(frozen=True)
class Clock:
    """Step t is at `start + t * step`. Its fields are plain JSON values.

    Attributes:
        name: the column's, or None if the series has no times.
        unit: "number", or local "seconds", "weekdays" or "months" since 1970.
        within: the seconds after such a day or month begins, or if negative before it ends.
        spelling, order, ahead, zone: as in `Stamps`, at the last time.
    """

    name: str | None = None
    unit: str = "number"
    start: float = 0
    step: float = 1
    within: int = 0
    spelling: str = ""
    order: str = ""
    ahead: float | None = None
    zone: str | None = None

    def stamps(self, steps: np.ndarray) -> pl.Series:
        times = self.start + steps * self.step
        if self.unit == "number":
            whole = self.start % 1 == self.step % 1 == 0
            return pl.Series(self.name, times.astype(np.int64) if whole else times.round(9))
        if self.unit != "seconds":
            counts = times.round().astype(np.int64)
            months = (counts + (self.within < 0)).astype("datetime64[M]")
            firsts = months if self.unit == "months" else np.busday_offset(_FIRST_DAY, counts)
            times = firsts.astype("datetime64[s]").astype(np.int64) + self.within
        found = pl.Series(self.name, np.round(times * 1000).astype(np.int64)).cast(
            pl.Datetime("ms")
        )
        if self.zone and self.unit == "seconds" and self.step < DAY:
            found = found.dt.offset_by(f"{-int(self.ahead or 0)}s").dt.replace_time_zone("UTC")
            return found.dt.convert_time_zone(self.zone)
        if self.spelling == "datetime":
            return found.dt.replace_time_zone(self.zone, ambiguous="earliest", non_existent="null")
        return found.dt.date() if self.spelling == "date" else found.dt.strftime(self.spelling)

    def pace(self) -> str:
        if self.unit in ("months", "weekdays"):
            return counted(int(self.step), self.unit[:-1])
        units = {"day": DAY, "hour": 3600, "minute": 60, "second": 1}
        for name, size in units.items() if self.unit == "seconds" else ():
            if self.step % size == 0:
                return counted(int(self.step // size), name)
        return f"{self.step:g}" + " seconds" * (self.unit == "seconds")


def _by_calendar(times: np.ndarray, clock: Clock, usual: str | None) -> tuple[np.ndarray, Clock]:
    """Months differ in length, and weekends may never come, so such times are counted instead."""
    moments = times.astype(np.int64).astype("datetime64[s]")
    months, days = moments.astype("datetime64[M]"), moments.astype("datetime64[D]")
    for edge in (months, months + 1) if np.ptp(times) or usual == "months" else ():
        within = times - edge.astype("datetime64[s]").astype(np.int64)
        if not np.ptp(within):
            return months.astype(np.int64), replace(clock, unit="months", within=int(within[0]))
    gaps = np.diff(np.unique(times))
    daily = len(gaps) >= 10 and np.median(gaps) == DAY if usual is None else usual == "weekdays"
    if daily and not np.ptp(times % DAY) and np.is_busday(days).all():
        inform(f"{clock.name} has no weekends, so a step is a weekday.")
        found = replace(clock, unit="weekdays", within=int(times[0] % DAY))
        return np.busday_count(_FIRST_DAY, days), found
    return times, clock


def _step(gaps: np.ndarray, unit: str) -> float:
    sizes, counts = np.unique(gaps.round(3 if unit == "seconds" else 9), return_counts=True)
    step = float(sizes[counts.argmax()])
    if 2 * counts.max() < len(gaps) and (gaps % step).any():
        # A logger's times wander a little about their pace.
        step = float(gaps.sum() / max(np.round(gaps / np.median(gaps)).sum(), 1))
        return round(step) if unit != "number" and step >= 1 else step
    return step


def _stray(distinct: np.ndarray, step: float) -> float | None:
    """A time so far from the others that it must be a slip."""
    gaps = np.diff(distinct)
    if not len(gaps):
        return None
    at = int(gaps.argmax())
    alone = len(gaps) >= 10 and at in (0, len(gaps) - 1) and 2 * gaps[at] > gaps.sum()
    if alone or gaps.sum() / step > _MOST_STEPS_PER_ROW * len(distinct):
        return float(distinct[at + (2 * at >= len(gaps))])
    return None


def read_clock(table: Table, column: str, usual: Clock | None = None) -> tuple[np.ndarray, Clock]:
    """Each row's step. `usual` settles what a few rows leave open, such as day or month first."""
    times, ahead, spelling, order, zone = read_stamps(table, column, usual.order if usual else "")
    clock = Clock(column, "seconds" if spelling else "number", 0, 1, 0, spelling, order, None, zone)
    if ahead is not None:
        clock = replace(clock, ahead=float(ahead[times.argmax()]))
        # Across a change of the clocks, days go by the clock and hours by the time that passed.
        if np.ptp(times % DAY):
            times = times - ahead + ahead[times.argmax()]
    if spelling:
        times, clock = _by_calendar(times, clock, usual.unit if usual and usual.name else None)
    distinct = np.unique(times)
    lone = usual.step if usual else 1
    step = _step(np.diff(distinct), clock.unit) if len(distinct) > 1 else lone
    clock, places = (
        replace(clock, start=float(distinct[0]), step=step),
        (times - distinct[0]) / step,
    )
    steps, off = places.round(), np.abs(places - places.round())

    def refusal(rows: np.ndarray, reason: str) -> EdgewiseError:
        row = int(rows.argmax())
        return EdgewiseError(
            f"{table.where(row)}: {column} is {table.columns[column][row]}, {reason}"
        )

    if (stray := _stray(distinct, step)) is not None:
        reason = f"far from the other times, which are {clock.pace()} apart."
        raise refusal(times == stray, f"{reason} Correct it, or remove the row.")
    if off.max() > 0.3:
        reason = f"but the times must be evenly spaced, and most are {clock.pace()} apart."
        raise refusal(off > 0.3, f"{reason} Resample the series.")
    if moved := int((off > 1e-3).sum()):
        notice(
            f"{table.name}: moved {counted(moved, 'row')} to the nearest step of {clock.pace()}."
        )
    return steps.astype(np.int64), clock
