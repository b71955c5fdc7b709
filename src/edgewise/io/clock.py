"""A column of times as even steps, which can be continued in the user's own spelling."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from edgewise._feedback import EdgewiseError, counted, notice
from edgewise.io import values
from edgewise.io.table import Table

DAY = 86_400
# A series may have this many steps for each one that has a row.
_MOST_STEPS_PER_ROW = 20
_STAMP = re.compile(
    r"(?P<a>[^\W_]+)(?P<ab>\W+)(?P<b>[^\W_]+)(?P<bc>\W+)(?P<c>\d+)(?:(?P<gap>T|,? +)(?P<hour>\d+)"
    r":\d\d(?P<seconds>:\d\d)?(?P<fraction>\.\d+)?(?P<half> ?[AaPp][Mm])?(?P<zone>.*))?"
)
_MONTH = r"^\d{4}[-/]\d\d?$"


@dataclass(frozen=True)
class Clock:
    """Step t is at `start + t * step`. Its fields are plain JSON values.

    Attributes:
        name: the column's, or None if the series has no times.
        unit: "number", "seconds" (local, since 1970) or "months" (since 1970).
        within: for months, the seconds after the month begins, or if negative before it ends.
        spelling: a strftime format, or "date" or "datetime" for a column of that type.
        order: "dmy" or "mdy", where the dates had one.
    """

    name: str | None = None
    unit: str = "number"
    start: float = 0
    step: float = 1
    within: int = 0
    spelling: str = ""
    order: str = ""

    def at(self, steps: np.ndarray) -> np.ndarray:
        return self.start + steps * self.step

    def stamps(self, steps: np.ndarray) -> pl.Series:
        times = self.at(steps)
        if self.unit == "number":
            whole = self.start % 1 == self.step % 1 == 0
            return pl.Series(self.name, times.astype(np.int64) if whole else times.round(9))
        times = times.round().astype(np.int64)
        if self.unit == "months":
            firsts = (times + (self.within < 0)).astype("datetime64[M]").astype("datetime64[s]")
            times = firsts.astype(np.int64) + self.within
        found = pl.Series(self.name, times * 1000).cast(pl.Datetime("ms"))
        if self.spelling in ("date", "datetime"):
            return found.dt.date() if self.spelling == "date" else found
        return found.dt.strftime(self.spelling)

    def pace(self) -> str:
        if self.unit != "seconds":
            return counted(int(self.step), "month") if self.unit == "months" else f"{self.step:g}"
        units = {"day": DAY, "hour": 3600, "minute": 60, "second": 1}
        name = next(name for name, size in units.items() if self.step % size == 0)
        return counted(int(self.step // units[name]), name)


def _spelling(texts: pl.Series, last: int, order: str) -> tuple[str, int]:
    """The format of the last time, and how far ahead of UTC it is."""
    if (found := _STAMP.fullmatch(texts[last])) is None:
        return "%Y-%m-%d %H:%M:%S", 0
    parts = texts.str.extract_groups(_STAMP.pattern)

    def field(group: str, letter: str) -> str:
        if found[group].isalpha():
            return "%B" if parts.struct.field(group).str.len_chars().gt(3).any() else "%b"
        if letter == "y":
            return "%Y" if len(found[group]) == 4 else "%y"
        return "%" + "-" * bool(parts.struct.field(group).str.len_chars().eq(1).any()) + letter

    letters = order or ("mdy" if found["a"].isalpha() else "dmy" if found["b"].isalpha() else "ymd")
    a, b, c = map(field, "abc", letters)
    spelling, zone = a + found["ab"] + b + found["bc"] + c, found["zone"] or ""
    if half := found["half"]:
        half = half[:-2] + ("%p" if half.isupper() else "%P")
    if found["hour"]:
        spelling += found["gap"] + field("hour", "I" if half else "H") + ":%M"
        spelling += ":%S" * bool(found["seconds"]) + (found["fraction"] or "") + (half or "") + zone
    ahead = re.search(r"([-+])(\d\d):?(\d\d)?", zone)
    minutes = int(ahead[1] + "1") * (60 * int(ahead[2]) + int(ahead[3] or 0)) if ahead else 0
    return spelling, 60 * minutes


def _read(table: Table, column: str, usual_order: str) -> tuple[np.ndarray, Clock]:
    cells = table.columns[column]
    texts = values.as_text(cells).str.strip_chars()
    if cells.dtype == pl.String and texts.str.contains(_MONTH).all() and not texts.has_nulls():
        mark = texts[0][4]
        days = replace(table, frame=(texts + mark + "01").to_frame())
        return values.moments(days, column), Clock(column, "seconds", spelling=f"%Y{mark}%m")
    if isinstance(cells.dtype, pl.Datetime):
        table = replace(table, frame=cells.dt.replace_time_zone(None).to_frame())
    seconds, order = values.dates(table, column, usual_order or None)
    times = values.moments(replace(table, date_order=order or None), column)
    if np.isnan(seconds).all():
        return times, Clock(column)
    if cells.dtype.is_temporal():
        return times, Clock(
            column, "seconds", spelling="date" if cells.dtype == pl.Date else "datetime"
        )
    spelling, ahead = _spelling(texts, int(times.argmax()), order)
    return times + ahead, Clock(column, "seconds", spelling=spelling, order=order)


def _in_months(times: np.ndarray, clock: Clock) -> tuple[np.ndarray, Clock]:
    """Months differ in length, so times on one day of each month are counted in months."""
    months = times.astype(np.int64).astype("datetime64[s]").astype("datetime64[M]")
    for edge in (months, months + 1):
        within = times - edge.astype("datetime64[s]").astype(np.int64)
        if not np.ptp(within):
            return months.astype(np.int64), replace(clock, unit="months", within=int(within[0]))
    return times, clock


def read_clock(table: Table, column: str, usual: Clock | None = None) -> tuple[np.ndarray, Clock]:
    """Each row's step. `usual` settles the order of day and month, and the pace of a lone row."""
    times, clock = _read(table, column, usual.order if usual else "")
    if clock.unit == "seconds" and (np.ptp(times) or (usual and usual.unit == "months")):
        times, clock = _in_months(times, clock)
    gaps = np.diff(np.unique(times))
    if len(gaps):
        sizes, counts = np.unique(gaps.round(9), return_counts=True)
        step = float(sizes[counts.argmax()])
        if 2 * counts.max() < len(gaps) and (gaps % step).any():
            # A logger's times wander a little about their pace.
            middle = float(np.median(gaps))
            step = float(np.ptp(times) / max(np.round(gaps / middle).sum(), 1))
            step = max(round(step), 1) if clock.unit != "number" else step
    else:
        step = usual.step if usual else 1
    clock = replace(clock, start=float(times.min()), step=step)
    places = (times - clock.start) / step
    steps, off = places.round(), np.abs(places - places.round())
    if steps.max() > _MOST_STEPS_PER_ROW * (len(gaps) + 1):
        jump = np.unique(times)[gaps.argmax() + (2 * gaps.argmax() >= len(gaps))]
        row = int((times == jump).argmax())
        raise EdgewiseError(
            f"{table.where(row)}: {column} is {table.columns[column][row]}, far from the other "
            f"times, which are {clock.pace()} apart. Correct it, or remove the row."
        )
    if off.max() > 0.3:
        row = int((off > 0.3).argmax())
        raise EdgewiseError(
            f"{table.where(row)}: {column} is {table.columns[column][row]}, but the times must be "
            f"evenly spaced, and most are {clock.pace()} apart. Resample the series."
        )
    if moved := int((off > 1e-6).sum()):
        notice(
            f"{table.name}: moved {counted(moved, 'row')} to the nearest step of {clock.pace()}."
        )
    return steps.astype(np.int64), clock
