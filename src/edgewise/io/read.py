"""Opens a file or a data frame as a `Table`."""

from __future__ import annotations

import gzip
import io
import os
import re
import zlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from edgewise._feedback import EdgewiseError, require_choice, suggestion
from edgewise.io import layout, text
from edgewise.io.table import Table

MOST_UNPACKED_BYTES = 4 << 30


def contents(path: Path) -> bytes:
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        beside = os.listdir(path.parent) if path.parent.is_dir() else []
        raise EdgewiseError(f"{path} does not exist.{suggestion(path.name, beside)}") from None
    except OSError as error:
        raise EdgewiseError(f"{path} cannot be read: {error.strerror}.") from None
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MOST_UNPACKED_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise EdgewiseError(f"{path} is a damaged gzip file: {error}.") from None
    if len(data) > MOST_UNPACKED_BYTES:
        raise EdgewiseError(f"{path} unpacks to more than 4 GiB. Convert it to Parquet.")
    return data


def decoded(data: bytes, path: Path, encoding: str | None) -> str:
    encoding = encoding or "utf-8"
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding).read().removeprefix("\ufeff")
    except LookupError:
        raise EdgewiseError(f"--encoding {encoding} is not a known text encoding.") from None
    except UnicodeError:
        raise EdgewiseError(
            f"{path} is not {encoding} text. Save it as CSV in UTF-8, or pass --encoding "
            "(cp1252 and utf-16 are usual on Windows)."
        ) from None


def open_table(
    path: str | os.PathLike[str],
    expected: Collection[str],
    header: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    names_outrank_flag: bool = False,
    ids: Collection[str] = (),
    may_be_empty: bool = False,
    most_lines: int | None = None,
) -> Table:
    """With `names_outrank_flag`, a first row with an `expected` name is a header in any case.

    One `--no-header` can then serve a bare edge list beside a node table that has names. A first
    row that holds one of the `ids` is data, unless it has such a name.
    """
    if decimal is not None:
        require_choice("decimal", decimal, (".", ","))
    if date_order is not None:
        require_choice("date_order", date_order, ("dmy", "mdy"))
    path = Path(path)
    data = contents(path)
    if data.startswith(b"PAR1") and (b"\0" in data or ".parquet" in path.suffixes):
        try:
            table = Table(pl.read_parquet(data), str(path))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise EdgewiseError(f"{path} is a damaged Parquet file: {error}") from None
    else:
        content = decoded(data, path, encoding)
        del data
        if most_lines is not None:
            content = "".join(islice(io.StringIO(content[: most_lines << 12]), most_lines))
            content = content.rpartition("\n")[0] if len(content) == most_lines << 12 else content
        if names_outrank_flag and header is False:
            first = re.split(r'[\t;,|" ]+', content.lstrip().partition("\n")[0])
            header = layout.names_columns(first, expected)
        table = text.parse(content, str(path), header, expected, ids)
    if not len(table) and not may_be_empty:
        raise EdgewiseError(f"{path} is empty: it has a header but no rows.")
    return replace(table, decimal=decimal, date_order=date_order)


def read_table(
    path: str | os.PathLike[str],
    *,
    header: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> Table:
    """Read a CSV, TSV, space-separated or Parquet table, gzipped or not.

    Estimators take a path directly. This is for a file that needs one of the options.

    Args:
        header: whether the first row holds the column names, where the cells do not tell.
        encoding: UTF-8 unless given.
        decimal: "." or ",", where a number such as 1,234 could be read either way.
        date_order: "dmy" or "mdy", where a date such as 01/02/2024 could be read either way.
    """
    return open_table(path, layout.ID_NAMES, header, encoding, decimal, date_order)


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Column by column, which needs no pyarrow. An index of the user's own is the first column."""
    if frame.index.name is not None or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index()
    columns = []
    for name, column in frame.items():
        if column.dtype.kind in "biufM" and column.to_numpy().dtype != object:
            columns.append(pl.Series(str(name), column.to_numpy(), nan_to_null=True))
        else:
            cells = column.astype(object).where(column.notna(), None).tolist()
            dtype = pl.Object if any(isinstance(cell, tuple) for cell in cells) else None
            columns.append(pl.Series(str(name), cells, dtype, strict=False))
    return pl.DataFrame(columns)


def as_table(source: Any, name: str, expected: Collection[str] = ()) -> Table:
    """From a path, a `Table`, a Polars or pandas frame, or a dict of columns."""
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        return open_table(source, [*layout.ID_NAMES, *expected])
    if hasattr(source, "reset_index") and hasattr(source, "columns"):
        frame = _from_pandas(source)
    elif isinstance(source, pl.DataFrame | Mapping) or hasattr(source, "__arrow_c_stream__"):
        frame = pl.DataFrame(source, strict=False)
    else:
        raise EdgewiseError(
            f"The {name} is a {type(source).__name__}, but must be a path or a data frame."
        )
    if frame.is_empty():
        raise EdgewiseError(f"The {name} is empty: it has no rows.")
    return Table(frame, f"the {name}")
