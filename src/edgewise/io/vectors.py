"""Node vectors as a table, as NPZ, and as word2vec text."""

from __future__ import annotations

import io
import zipfile
from itertools import count, takewhile
from pathlib import Path

import numpy as np
import polars as pl

from edgewise._feedback import EdgewiseError
from edgewise.graph.ids import id_array, id_text, ids_as_column
from edgewise.io import layout, values
from edgewise.io.read import contents, decoded, open_table
from edgewise.io.write import TABLE_FORMATS, output_format, replacing, write_table

_WORD2VEC = (".txt", ".emb", ".vec", ".w2v")
VECTOR_FORMATS = (*TABLE_FORMATS, ".npz", *_WORD2VEC)
_ROWS_AT_ONCE = 20_000


def vector_table(ids: np.ndarray, vectors: np.ndarray) -> pl.DataFrame:
    columns = [pl.Series(f"v{index}", column) for index, column in enumerate(vectors.T)]
    return pl.DataFrame([ids_as_column(ids), *columns])


def check_ids_fit(ids: np.ndarray, path: Path | None) -> None:
    if path is not None and output_format(path, VECTOR_FORMATS) in _WORD2VEC:
        text = id_text(ids)
        if len(spaced := text.filter(text.str.contains(r"\s"))):
            raise EdgewiseError(
                f"{path}: word2vec text cannot hold an id with a space, such as {spaced[0]!r}. "
                "Write .csv, .parquet or .npz."
            )


def write_vectors(ids: np.ndarray, vectors: np.ndarray, path: Path | None) -> None:
    ending = ".csv" if path is None else output_format(path, VECTOR_FORMATS)
    if path is None or ending in TABLE_FORMATS:
        write_table(vector_table(ids, vectors), path)
        return
    check_ids_fit(ids, path)
    with replacing(path) as partial, partial.open("wb") as file:
        if ending == ".npz":
            np.savez(file, ids=ids.astype(str) if ids.dtype == object else ids, vectors=vectors)
            return
        file.write(f"{len(ids)} {vectors.shape[1]}\n".encode())
        for at in range(0, len(ids), _ROWS_AT_ONCE):
            rows = vector_table(ids[at : at + _ROWS_AT_ONCE], vectors[at : at + _ROWS_AT_ONCE])
            text = rows.write_csv(separator=" ", include_header=False, quote_style="never")
            file.write(text.encode())


def _read_npz(path: Path) -> tuple[np.ndarray, np.ndarray]:
    data = contents(path)
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            return id_array(arrays["ids"]), arrays["vectors"].astype(np.float32)
    except (ValueError, KeyError, TypeError, OSError, EOFError, zipfile.BadZipFile):
        raise EdgewiseError(f"{path} is not an NPZ file with `ids` and `vectors`.") from None


def _read_word2vec(path: Path, encoding: str | None) -> tuple[np.ndarray, np.ndarray]:
    head, _, body = decoded(contents(path), path, encoding).strip().partition("\n")
    lines = [line.split(None, 1) for line in body.split("\n") if line.strip()]
    try:
        shape = tuple(map(int, head.split()))
        vectors = np.loadtxt([numbers for _, numbers in lines], np.float32, ndmin=2)
    except ValueError:
        shape, vectors = (), np.empty(0, np.float32)
    if vectors.shape != shape:
        raise EdgewiseError(
            f"{path} is not whole word2vec text: a line with the counts of rows and dimensions, "
            "then that many rows of an id and its numbers."
        )
    return id_array(name for name, _ in lines), vectors


def read_vectors(
    path: Path, header: bool | None = None, encoding: str | None = None, decimal: str | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The ids and the vectors."""
    if path.suffix.lower() == ".npz":
        ids, vectors = _read_npz(path)
    elif path.suffix.lower() in _WORD2VEC:
        ids, vectors = _read_word2vec(path, encoding)
    else:
        table = open_table(path, layout.ID_NAMES, header, encoding, decimal)
        owner = table.pick(table.named(*layout.ID_NAMES) or 1, "ids")
        numbered = takewhile(bool, (table.named(f"v{index}") for index in count()))
        others = [name for name in table.columns if name not in (owner, *layout.INDEX_NAMES)]
        advice = "Is this a file of vectors?"
        columns = [values.finite_numbers(table, str(n), advice) for n in list(numbered) or others]
        ids, vectors = table.ids(owner), np.array(columns, np.float32).T
    if vectors.ndim != 2 or len(vectors) != len(ids) or not np.isfinite(vectors).all():
        raise EdgewiseError(f"{path} does not hold a row of finite numbers for each id.")
    return ids, vectors
