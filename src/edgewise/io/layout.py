"""Works out how a text table is laid out, from its first lines."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence

from edgewise._feedback import EdgewiseError, examples
from edgewise.io.table import plain

ID_NAMES = ("id", "node", "node_id", "vertex", "vertex_id")
# What becomes of the row numbers that pandas and R write first.
INDEX_NAMES = ("column 1", "Unnamed: 0")
END_NAMES = (
    ("source", "target"),
    ("src", "dst"),
    ("src", "tgt"),
    ("from", "to"),
    ("source", "destination"),
    ("origin", "destination"),
    ("source_id", "target_id"),
    ("from_id", "to_id"),
    ("FromNodeId", "ToNodeId"),
    ("node1", "node2"),
    ("id1", "id2"),
    ("head", "tail"),
)
_END_PAIRS = [{plain(name) for name in pair} for pair in END_NAMES]
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
_STAND_INS = {"na", "n/a", "nan", "null", "none", "inf", "-inf", "-", "?"}

# In order of preference: a file with semicolons may have decimal commas too, but not the reverse.
SEPARATORS = ("\t", ";", ",", "|", " ")

Row = Sequence[str]


def split(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # A cell too long for the csv module says nothing about the layout.
        return [line]
    return [cell.strip() for cell in cells]


def find_separator(lines: Sequence[str]) -> tuple[str, int]:
    """The separator that cuts most lines into the same number of cells, and that number."""
    found = []
    for separator in SEPARATORS:
        widths = Counter(len(split(line, separator)) for line in lines)
        cut = sum(count for width, count in widths.items() if width > 1)
        if 2 * cut >= len(lines):
            count, width = max((count, width) for width, count in widths.items() if width > 1)
            found.append(((cut + count) / (2 * len(lines)), separator, width))
    if not found:
        return ",", 1
    # Titles and cells that hold spaces must not make the space win narrowly.
    _, separator, width = max(found, key=lambda f: f[0] - (0.45 if f[1] == " " else 0))
    return separator, width


def names_columns(row: Row, expected: Collection[str]) -> bool:
    """Whether the row holds column names that were asked for, or that most files use."""
    cells = {plain(cell) for cell in row if cell}
    if any(pair <= cells for pair in _END_PAIRS):
        return True
    return any(plain(name) in cells for name in expected if not name.isdecimal())


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _has_digit(cell: str) -> bool:
    return any(character.isdigit() for character in cell)


def _is_numbered_pair(first: Row, below: Collection[str]) -> bool:
    """Such as `protein1,protein2`, unless the ids below are spelled that way too."""
    stem, ends = plain(first[0])[:-1], plain(first[0])[-1:] + plain(first[1])[-1:]
    if len(stem) < 3 or stem != plain(first[1])[:-1] or ends not in ("12", "ab", "01", "ij", "uv"):
        return False
    return not _is_number(stem) and not any(plain(cell).startswith(stem) for cell in below)


def looks_like_header(first: Row, body: Sequence[Row]) -> bool | None:
    """Judges a first row whose names are unfamiliar. None means that nothing tells."""
    columns = [
        [row[index] for row in body if index < len(row) and row[index]]
        for index in range(len(first))
    ]
    ends = Counter(cell for column in columns[:2] for cell in column)
    compared = [
        (cell, column)
        for cell, column in zip(first, columns, strict=True)
        if cell and cell.casefold() not in _STAND_INS
    ]
    word_over_numbers = [
        not _is_number(cell)
        for cell, column in compared
        if column and sum(map(_is_number, column)) >= 0.9 * len(column)
    ]
    if word_over_numbers and all(word_over_numbers) and not ends.keys() & set(first[:2]):
        return True
    if ends.keys() & set(first[:2]) or any(cell in column for cell, column in compared):
        # Numbered columns under a named first one, as pandas writes them, are still a header.
        numbers = [cell for cell in first if _is_number(cell)]
        return len(numbers) > 3 and numbers == [str(n) for n in range(len(numbers))]
    if any(_is_number(cell) for cell in first):
        return False
    if len(first) > 1 and _is_numbered_pair(first, ends):
        return True
    coded = [cell for cell, column in compared if column and all(map(_has_digit, column))]
    if coded:
        return not any(map(_has_digit, coded))
    repeats = [len(column) >= 8 and 3 * len(set(column)) <= len(column) for column in columns]
    return True if any(repeats) or (ends and 4 * len(ends) <= ends.total()) else None


def header_in_doubt(name: str, line: int, first: Row) -> EdgewiseError:
    return EdgewiseError(
        f"{name}, line {line}: {examples(cell for cell in first if cell)} could be column names "
        "or data. Pass --header or --no-header."
    )
