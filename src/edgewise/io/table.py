"""A table that remembers where it came from, so that errors can name the file and the line."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from edgewise._feedback import EdgewiseError, examples, suggestion
from edgewise.graph.ids import id_array

Column = str | int
Columns = Column | Iterable[Column] | None


def listed(columns: Columns) -> list[str]:
    if columns is None:
        return []
    return [str(columns)] if isinstance(columns, str | int) else list(map(str, columns))


def plain(name: str) -> str:
    """A column name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name


@dataclass(frozen=True)
class Table:
    """Rows and columns, as `read_table` returns them.

    Attributes:
        frame: the cells. Those of a text file are text, with null where a cell is empty.
        name: what messages call the table.
        has_header: without one, the columns are named "1", "2", ...
        lines: each row's line in a text file.
        decimal, date_order: as the user gave them, or None where the cells must tell.
    """

    frame: pl.DataFrame
    name: str
    has_header: bool = True
    lines: np.ndarray | None = field(default=None, repr=False)
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None

    def __len__(self) -> int:
        return self.frame.height

    @cached_property
    def columns(self) -> dict[str, pl.Series]:
        return self.frame.to_dict()

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self.columns:
            spellings.setdefault(plain(name), []).append(name)
        return spellings

    def emptied(self) -> Table:
        return replace(self, frame=self.frame.clear())

    def where(self, row: int) -> str:
        if self.lines is None:
            return f"{self.name}, row {row + 1}"
        return f"{self.name}, line {self.lines[row]}"

    def named(self, *names: str) -> str | None:
        """The first of these columns that the table has, whatever its case and spacing."""
        for name in names:
            if name in self.columns:
                return name
            if len(alike := self._spellings.get(plain(name), [])) == 1:
                return alike[0]
        return None

    def pick(self, column: Column, role: str) -> str:
        """The column with this header, or at this 1-based position where no header matches."""
        text, names = str(column), list(self.columns)
        if found := self.named(text):
            return found
        if text.isdecimal() and 1 <= int(text) <= len(names):
            return names[int(text) - 1]
        if self.has_header:
            hint = suggestion(text, names) + f" Its columns are {examples(names, 8)}."
        else:
            hint = (
                f" It was read without a header: give a position, 1 to {len(names)}, or --header."
            )
        raise EdgewiseError(f"{self.name} has no column {text!r} for {role}.{hint}")

    def pick_all(self, columns: Columns, role: str) -> list[str]:
        return list(dict.fromkeys(self.pick(column, role) for column in listed(columns)))

    def required(self, column: str, role: str) -> pl.Series:
        """A column of ids, in which no cell may be empty."""
        cells = self.columns[column]
        if cells.dtype.is_float():
            cells = cells.fill_nan(None)
            # A data frame turns whole numbers into floats beside a gap or a weight.
            whole = cells.cast(pl.Int64, strict=False)
            cells = whole if whole.eq_missing(cells).all() else cells
        elif not cells.dtype.is_integer() and cells.dtype != pl.Object:
            if cells.dtype.is_nested():
                raise EdgewiseError(f"{self.name}: {column!r} holds lists, so is no {role}.")
            cells = cells.cast(pl.String).replace("", None)
        if cells.has_nulls():
            row = cells.is_null().arg_true()[0]
            raise EdgewiseError(
                f"{self.where(row)}: the {role} is empty. Fill it in, or remove the row."
            )
        return cells

    def ids(self, column: str, role: str = "id") -> np.ndarray:
        return id_array(self.required(column, role))
