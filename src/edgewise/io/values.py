"""Text cells as numbers, booleans and dates, however people spell them."""

from __future__ import annotations

import numpy as np
import polars as pl

from edgewise._feedback import EdgewiseError
from edgewise.io.table import Table

# These mean "no value" among numbers, booleans and dates. Among ids and categories they are text.
_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "nat", "-", "--", "?", "."]
_BOOLEANS = {"true": 1.0, "yes": 1.0, "t": 1.0, "y": 1.0}
_BOOLEANS |= {"false": 0.0, "no": 0.0, "f": 0.0, "n": 0.0}

_EXPONENT = r"([eE][-+]?\d+)?"
_SPELLINGS = {
    ".": rf"^[-+]?([1-9]\d{{0,2}}(,\d{{2,3}})*,\d{{3}}|\d*)(\.\d*)?{_EXPONENT}$",
    ",": rf"^[-+]?([1-9]\d{{0,2}}(\.\d{{3}})+|\d*)(,\d*)?{_EXPONENT}$",
}

_TIMES = ("", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p")
_ZONES = (" %H:%M:%S%.f%#z", " %H:%M%#z")
_DATES = {
    r"^\d{4}-\d\d?-\d\d?": {"": "%Y-%m-%d"},
    r"^\d\d?-\d\d?-\d{4}": {"dmy": "%d-%m-%Y", "mdy": "%m-%d-%Y"},
    r"^\d\d?-\d\d?-\d\d( |$)": {"dmy": "%d-%m-%y", "mdy": "%m-%d-%y"},
    r"^\d\d?-[A-Za-z]{3,9}-\d{4}": {"": "%d-%B-%Y"},
    r"^\d\d?-[A-Za-z]{3,9}-\d\d( |$)": {"": "%d-%B-%y"},
    r"^[A-Za-z]{3,9}-\d\d?-\d{4}": {"": "%B-%d-%Y"},
}


def as_text(cells: pl.Series) -> pl.Series:
    """Any column as text, with null for an empty cell. Whole floats lose their `.0`."""
    if cells.dtype == pl.Object or cells.dtype.is_nested() or cells.dtype == pl.Binary:
        items = [None if cell is None else str(cell) for cell in cells.to_list()]
        return pl.Series(cells.name, items, pl.String)
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.String).replace("", None)


def categories(cells: pl.Series) -> pl.Series:
    """`as_text`, with what looks alike made equal: no-break spaces, and accents typed two ways."""
    text = as_text(cells).str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)
    return text.str.strip_chars().replace("", None)


def filled(table: Table, column: str) -> pl.Series:
    """The column as text, with null for each way of writing "no value"."""
    text = as_text(table.columns[column])
    return text.set(text.str.to_lowercase().is_in(_MISSING).fill_null(False), None)


def _decimal_mark(table: Table, column: str, text: pl.Series) -> str:
    """The mark that the column as a whole calls for, or failing that the table as a whole."""
    if table.decimal:
        return table.decimal

    def votes(cells: pl.Series) -> tuple[int, int]:
        point, comma = (cells.str.contains(_SPELLINGS[mark]) for mark in ".,")
        return int((point & ~comma).sum()), int((comma & ~point).sum())

    point, comma = votes(text)
    doubtful = text.str.contains(r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$").fill_null(False)
    if not point and not comma and doubtful.any():
        for other in table.columns.values():
            if other.dtype == pl.String:
                point, comma = np.add((point, comma), votes(other.head(1000)))
        if bool(point) == bool(comma):
            row = doubtful.arg_true()[0]
            if "," not in text[row] and table.separator != ";":
                return "."
            raise EdgewiseError(
                f"{table.where(row)}: {column} is {text[row]}, where the mark could set off "
                "decimals or thousands. Pass --decimal with the mark for decimals, . or ,"
            )
    return "," if comma > point else "."


def numbers(table: Table, column: str) -> tuple[np.ndarray, np.ndarray]:
    """The column as float64 with NaN for gaps, and the rows that hold something else."""
    cells = table.columns[column]
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64).to_numpy(), np.empty(0, np.int64)
    parsed = as_text(cells).cast(pl.Float64, strict=False)
    decimal_point = table.decimal == "." or (table.decimal is None and table.separator != ";")
    if decimal_point and parsed.null_count() == cells.null_count():
        return parsed.to_numpy(), np.empty(0, np.int64)

    given = filled(table, column)
    text = given.str.replace_all(r"[\s'\u2019$€£¥%]", "").str.replace("\u2212", "-")
    text = text.str.replace(r"^\((.*)\)$", "-${1}")  # Accountants' negatives.
    mark = _decimal_mark(table, column, text)
    spelled = text.str.contains(_SPELLINGS[mark]) | text.str.contains(r"(?i)^[-+]?inf(inity)?$")
    text = text.str.replace_all("," if mark == "." else ".", "", literal=True)
    parsed = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    parsed = parsed.set(~spelled.fill_null(False), None)
    return parsed.to_numpy(), (given.is_not_null() & parsed.is_null()).arg_true().to_numpy()


def comparable(table: Table, column: str) -> pl.Series:
    """Numbers if every cell is one, so that 1 meets 1.0, and otherwise text. A gap is null."""
    found, strays = numbers(table, column)
    text = categories(table.columns[column])
    if strays.size or text.str.contains(r"^0\d").any():
        return text
    return pl.Series(column, found, nan_to_null=True)


def finite_numbers(table: Table, column: str, advice: str, gaps: bool = False) -> np.ndarray:
    """`numbers`, where anything else is an error that ends with `advice`."""
    values, strays = numbers(table, column)
    bad = np.isinf(values) if gaps else ~np.isfinite(values)
    bad[strays] = True
    if bad.any():
        row = int(bad.argmax())
        cell = table.columns[column][row]
        raise EdgewiseError(
            f"{table.where(row)}: {column if table.has_header else 'column ' + column} is "
            f"{'empty' if cell is None else repr(cell)}, but must be a finite number. {advice}"
        )
    return values


def booleans(table: Table, column: str) -> np.ndarray:
    """1, 0, or NaN where the cell is neither true nor false."""
    text = as_text(table.columns[column]).str.to_lowercase()
    spellings = _BOOLEANS | {"1": 1.0, "0": 0.0}
    return text.replace_strict(spellings, default=None, return_dtype=pl.Float64).to_numpy()


def _parse_dates(text: pl.Series, date: str) -> pl.Series:
    parsed = pl.Series([None] * len(text), dtype=pl.Int64)
    for time in _TIMES + _ZONES:
        found = text.str.to_datetime(date + time, strict=False, time_unit="ms")
        parsed = parsed.fill_null(found.dt.epoch("s"))
        if parsed.null_count() == text.null_count():
            break
    return parsed


def dates(table: Table, column: str, usual_order: str | None = None) -> tuple[np.ndarray, str]:
    """Seconds since 1970, NaN where a cell is no date, and the day-month order that was used.

    `usual_order` settles a column in which every date could be read both ways.
    """
    cells = table.columns[column]
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.dt.epoch("s").cast(pl.Float64).to_numpy(), ""
    given = filled(table, column)
    parts = r"^(\d+|[A-Za-z]+)[-/., ]+(\d+|[A-Za-z]+)[-/., ]+(\d+)(?:T|,? +|$)"
    text = given.str.replace(parts, "${1}-${2}-${3} ").str.strip_chars()
    seconds, used = pl.Series([None] * len(text), dtype=pl.Int64), ""
    for pattern, formats in _DATES.items():
        matches = text.str.contains(pattern).fill_null(False)
        if not matches.any():
            continue
        own = text.set(~matches, None)
        readings = {order: _parse_dates(own, date) for order, date in formats.items()}
        order = min(readings, key=lambda order: readings[order].null_count())
        if order and table.date_order:
            order = table.date_order
        elif order and readings["dmy"].null_count() == readings["mdy"].null_count():
            differ = readings["dmy"].ne_missing(readings["mdy"])
            if differ.any() and not usual_order:
                row = differ.arg_true()[0]
                raise EdgewiseError(
                    f"{table.where(row)}: {column} is {given[row]}, which could have the day or "
                    "the month first. Pass --date-order dmy or --date-order mdy."
                )
            order = usual_order or order
        seconds, used = seconds.fill_null(readings[order]), used or order
    return seconds.cast(pl.Float64).to_numpy(), used


def moments(table: Table, column: str) -> np.ndarray:
    """Times as numbers: as typed, or for dates the seconds since 1970. None may be missing."""
    found = dates(table, column)[0]
    if np.isnan(found).all():
        return finite_numbers(table, column, "A time is a number or a date.")
    if np.isnan(found).any():
        row = int(np.isnan(found).argmax())
        cell = table.columns[column][row]
        raise EdgewiseError(
            f"{table.where(row)}: the time is {'empty' if cell is None else repr(cell)}, but "
            "other rows hold dates. Write it as they do."
        )
    return found
