"""Pairs a table of its own with the graphs of a collection."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from edgewise._feedback import EdgewiseError, counted, notice
from edgewise.graph.ids import id_text, positions
from edgewise.io import molecules
from edgewise.io.samples import Samples, find_id_column
from edgewise.io.table import Table, plain


def _matched(samples: Samples, labels: Table, own: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    named = id_text(theirs)
    if named.equals(id_text(own)):
        return np.arange(len(own))
    if named.is_duplicated().any():
        row = (~named.is_first_distinct()).arg_true()[0]
        raise EdgewiseError(f"{labels.where(row)}: {named[row]!r} came before. Keep one.")
    rows = positions(own, theirs)
    if (rows < 0).all():
        raise EdgewiseError(
            f"{labels.name} names no graph of {samples.table.name}, whose ids are such as "
            f"{str(own[0])!r} (see --id-column)."
        )
    if len(spare := np.setdiff1d(np.arange(len(labels)), rows)):
        report = f"{labels.where(int(spare[0]))}: no graph is {named[int(spare[0])]!r}"
        # Row numbers that start from 0 would pair every graph with the next one's row.
        if samples.id_column is None and own.dtype != object:
            raise EdgewiseError(f"{report}. The graphs have no ids, so are numbered from 1.")
        notice(f"{report}, so it is left out, as are {counted(len(spare) - 1, 'such row')}.")
    return rows


def _rows(samples: Samples, labels: Table) -> tuple[np.ndarray, str | None]:
    """Each graph's row or -1, and the column that told."""
    key = labels.named(samples.id_column) if samples.id_column else None
    key, drawn = key or find_id_column(labels, None), labels.named(*molecules.SMILES_NAMES)
    if drawn and samples.smiles is not None and not (key and samples.id_column):
        lists = (samples.smiles, molecules.read_smiles(labels, drawn).smiles or [])
        own, theirs = ([s or f"row {k + 1}" for k, s in enumerate(each)] for each in lists)
        return _matched(samples, labels, np.array(own, object), np.array(theirs, object)), drawn
    if key is not None:
        return _matched(samples, labels, samples.ids, labels.ids(key)), key
    if len(labels) != len(samples):
        raise EdgewiseError(
            f"{samples.table.name} has {counted(len(samples), 'record')}, but {labels.name} has "
            f"{counted(len(labels), 'row')} and no ids, so they cannot be paired. Give it a row "
            "for each record, or a column named id."
        )
    notice(f"{labels.name} has no ids, so its rows are paired with the graphs in order.")
    return np.arange(len(samples)), None


def with_labels(samples: Samples, labels: Table) -> Samples:
    """By id, else by molecule, else in order if there is a row for each graph."""
    rows, key = _rows(samples, labels)
    picks = pl.Series(rows).set(pl.Series(rows < 0), None)
    own = {plain(name) for name in (key, samples.id_column, *samples.taken) if name}
    frame = samples.table.frame.with_columns(
        cells.gather(picks) for cells in labels.frame if plain(cells.name) not in own
    )
    lines = None if labels.lines is None or (rows < 0).any() else labels.lines[rows]
    name = samples.table.name if lines is None else labels.name
    return replace(samples, table=replace(labels, frame=frame, lines=lines, name=name))
