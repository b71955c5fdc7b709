"""A column of times as numbers, and the format that spells later ones in the same way."""

from __future__ import annotations

import re
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from edgewise.io import values
from edgewise.io.table import Table

_STAMP = re.compile(
    r"(?P<a>[^\W_]+)(?P<ab>\W+)(?P<b>[^\W_]+)(?P<bc>\W+)(?P<c>\d+)(?:(?P<gap>T|,? +)(?P<hour>\d+)"
    r":\d\d(?P<seconds>:\d\d)?(?P<fraction>\.\d+)?(?P<half> ?[AaPp][Mm])?(?P<zone>.*))?"
)
_ZONE = r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|GMT|([-+])(\d\d):?(\d\d)?)$"
_YEAR = r"(19|20)\d\d"
# Spellings that other columns would take for numbers or text.
_SHORT = {
    rf"{_YEAR}\d{{8}}": "%Y%m%d%H%M",
    rf"{_YEAR}\d{{6}}": "%Y%m%d%H",
    rf"{_YEAR}\d{{4}}": "%Y%m%d",
    rf"{_YEAR}\d\d": "%Y%m",
    **{rf"\d{{4}}{mark}\d\d?": f"%Y{mark}%m" for mark in "-/"},
    **{rf"\d\d?{mark}\d{{4}}": f"%m{mark}%Y" for mark in "-/"},
    **{rf"[A-Za-z]{{3}}{mark}\d{{4}}": f"%b{mark}%Y" for mark in "- "},
    r"[A-Za-z]+ \d{4}": "%B %Y",
    **{rf"\d{{4}}{mark}Q[1-4]": f"%Y{mark}Q%q" for mark in ("", "-", " ")},
}


class Stamps(NamedTuple):
    """Attributes:
    times: numbers as typed, or seconds since 1970 by the local clock.
    ahead: the seconds by which that clock is ahead of UTC at each, if the column says.
    spelling: a strftime format; "date" or "datetime" for a column of that type; "" for numbers.
    """

    times: np.ndarray
    ahead: np.ndarray | None = None
    spelling: str = ""
    order: str = ""
    zone: str | None = None


def _short(texts: pl.Series) -> Stamps | None:
    for pattern, spelling in _SHORT.items():
        if not texts.has_nulls() and texts.str.contains(f"^{pattern}$").all():
            try:
                found = {
                    t: datetime.strptime(t, spelling.replace("%q", "%m")) for t in texts.unique()
                }
            except ValueError:
                return None
            if "%q" in spelling:
                found = {
                    text: time.replace(month=3 * time.month - 2) for text, time in found.items()
                }
            return Stamps(
                texts.replace_strict(found).dt.epoch("s").to_numpy() * 1.0, None, spelling
            )
    return None


def looks_like_dates(cells: pl.Series) -> bool:
    texts = values.as_text(cells.head(100)).drop_nulls().head(5)
    dated = texts.str.contains(r"^\w+[-/ .](\d\d?|[A-Za-z]+)[-/ .,]+\d").all()
    spelled = not texts.str.contains(r"^\d+$").any() and _short(texts) is not None
    return cells.dtype.is_temporal() or bool(len(texts) and (dated or spelled))


def _spelling(texts: pl.Series, times: np.ndarray, order: str) -> str:
    # Midnight may be written as a bare date.
    last = int(np.lexsort((times, texts.str.contains(":").to_numpy()))[-1])
    if (found := _STAMP.fullmatch(texts[last])) is None:
        return "%Y-%m-%d %H:%M:%S"
    parts = texts.str.extract_groups(_STAMP.pattern)

    def field(group: str, letter: str) -> str:
        lengths = parts.struct.field(group).str.len_chars()
        if found[group].isalpha():
            return "%B" if lengths.gt(3).any() else "%b"
        if letter == "y":
            return "%Y" if len(found[group]) == 4 else "%y"
        return "%" + "-" * bool(lengths.eq(1).any()) + letter

    letters = order or ("mdy" if found["a"].isalpha() else "dmy" if found["b"].isalpha() else "ymd")
    a, b, c = map(field, "abc", letters)
    spelling = a + found["ab"] + b + found["bc"] + c
    if half := found["half"] or "":
        half = half[:-2] + ("%p" if half.isupper() else "%P")
    if found["hour"]:
        spelling += found["gap"] + field("hour", "I" if half else "H") + ":%M"
        fraction = "%.3f" if (times % 1).any() else found["fraction"] or ""
        spelling += ":%S" * bool(found["seconds"]) + fraction + half + found["zone"]
    return spelling


def read_stamps(table: Table, column: str, usual_order: str) -> Stamps:
    cells = table.columns[column]
    if isinstance(cells.dtype, pl.Datetime) and not cells.has_nulls():
        zone, local = cells.dtype.time_zone, cells.dt.replace_time_zone(None).dt.epoch("ms")
        ahead = (local - cells.dt.epoch("ms")).to_numpy() / 1000 if zone else None
        return Stamps(local.to_numpy() / 1000, ahead, "datetime", "", zone)
    if cells.dtype.is_temporal():
        return Stamps(values.moments(table, column), None, "date")
    texts = values.as_text(cells).str.strip_chars()
    if (found := _short(texts)) is not None:
        return found
    bare = replace(table, frame=texts.str.replace(_ZONE, "${1}").to_frame())
    seconds, order = values.dates(bare, column, usual_order or None)
    times = values.moments(replace(bare, date_order=order or None), column)
    if np.isnan(seconds).all():
        return Stamps(times)

    def part(pattern: str, group: int) -> np.ndarray:
        return texts.str.extract(pattern, group).cast(pl.Float64).fill_null(0).to_numpy()

    times, ahead = times + part(r":\d\d(\.\d+)", 1), None
    if texts.str.contains(_ZONE).any():
        behind = (texts.str.extract(_ZONE, 2) == "-").fill_null(False).to_numpy()
        ahead = (3600 * part(_ZONE, 3) + 60 * part(_ZONE, 4)) * np.where(behind, -1, 1)
    return Stamps(times, ahead, _spelling(texts, times, order), order)
