"""Files of chemical records, SDF, XYZ and SMI, alone or in a folder."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from edgewise._feedback import EdgewiseError, progress
from edgewise.io import molecules, xyz
from edgewise.io.read import contents, decoded, open_table
from edgewise.io.samples import Samples, find_id_column
from edgewise.io.table import Table


def _table(records: list[dict[str, str]], name: str, lines: list[int] | None) -> Table:
    names = dict.fromkeys(key for record in records for key in record)
    columns = [pl.Series(key, [r.get(key) or None for r in records], pl.String) for key in names]
    frame = pl.DataFrame(columns or None, height=len(records))
    return Table(frame, name, lines=None if lines is None else np.array(lines))


def read_records(path: Path, files: list[Path], kind: str, encoding: str | None) -> Samples:
    """SDF or XYZ. In a folder, a record with no id of its own has its file's name."""
    lines, found, records = [], [], []
    with molecules.quiet() if kind == "sdf" else nullcontext():
        for file in files:
            text, stem = (
                decoded(contents(file), file, encoding),
                Path(file.name.removesuffix(".gz")).stem,
            )
            own = molecules.sdf_records(text) if kind == "sdf" else xyz.xyz_records(text, str(file))
            with progress(f"Reading {file.name}", text.count("\n") + 1) as show:
                for line, item, fields in own:
                    lines.append(line)
                    found.append(item)
                    records.append(fields if file == path else {"id": stem} | fields)
                    show(line, "")
        if not found:
            raise EdgewiseError(f"{path} is empty: it has no records.")
        table = _table(records, str(path), lines if files == [path] else None)
        if kind == "xyz":
            return xyz.structure_samples(found, table)
        samples = molecules.molecule_samples(found, table)
    titles = table.columns["title"]
    named = not titles.has_nulls() and (titles.n_unique() > 1 or len(titles) == 1)
    return replace(samples, id_column=find_id_column(table, None) or ("title" if named else None))


def read_smi(path: Path, encoding: str | None) -> Table:
    """A SMILES on each line, and perhaps a name after it. More columns need a header."""
    lines = enumerate(decoded(contents(path), path, encoding).split("\n"), 1)
    rows = {n: text.split(None, 1) for n, line in lines if (text := line.strip())[:1] not in "#"}
    names = ["smiles", "id"]
    if rows and (first := rows[min(rows)])[0].lower().startswith(molecules.SMILES_NAMES):
        if len(first[-1].split()) > 1 or not first[0].isidentifier():
            return open_table(path, molecules.SMILES_NAMES, True, encoding)
        names[1:] = rows.pop(min(rows))[1:] or ["id"]
    if not rows:
        raise EdgewiseError(f"{path} is empty: it has no rows.")
    records = [dict(zip(names, cells, strict=False)) for cells in rows.values()]
    return _table(records, str(path), list(rows))
