"""Writes results. A file appears whole or not at all."""

from __future__ import annotations

import gzip
import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from edgewise._feedback import EdgewiseError
from edgewise.io.values import as_text

TABLE_FORMATS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")
PLOT_FORMATS = (".png", ".svg", ".pdf")


def output_format(path: Path, formats: Collection[str] = TABLE_FORMATS) -> str:
    """Which of the formats the name asks for."""
    if path.is_dir():
        raise EdgewiseError(f"{path} is a folder, but the result is a file. Give a file name.")
    for ending in formats:
        if path.name.lower().endswith(ending):
            return ending
    raise EdgewiseError(f"{path}: the extension picks the format. Use {', '.join(formats)}.")


def check_output(
    path: Path | None, inputs: Collection[Path | None], formats: Collection[str] = TABLE_FORMATS
) -> None:
    """Refuses a name that cannot be used, before any work is done."""
    if path is not None:
        output_format(path, formats)
        if path.resolve() in [other.resolve() for other in inputs if other]:
            raise EdgewiseError(f"{path} is one of the inputs. Write the result to another file.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a name beside `path`, and renames that file to `path` if all goes well."""
    partial = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise EdgewiseError(f"{path} cannot be written: {error.strerror or error}.") from None


def write_table(frame: pl.DataFrame, path: Path | None) -> None:
    """In the format that the extension names, or as CSV to standard output."""
    frame = frame.with_columns(as_text(cells) for cells in frame if cells.dtype == pl.Object)
    ending = ".csv" if path is None else output_format(path)
    # Quotes keep a reader from taking the row of an id such as #python for a comment.
    hashes = frame.dtypes[0] == pl.String and frame.to_series().str.starts_with("#").any()
    options: dict = {
        "separator": "\t" if ending.startswith(".tsv") else ",",
        "quote_style": "non_numeric" if hashes else "necessary",
    }
    if path is None:
        sys.stdout.write(frame.write_csv(**options))
        return
    with replacing(path) as partial:
        if ending == ".parquet":
            frame.write_parquet(partial)
        elif ending.endswith(".gz"):
            partial.write_bytes(gzip.compress(frame.write_csv(**options).encode(), 6, mtime=0))
        else:
            frame.write_csv(partial, **options)
