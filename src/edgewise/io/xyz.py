"""XYZ and extended XYZ through ASE: atoms in space, with bonds where they nearly touch."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from edgewise._feedback import EdgewiseError, examples, notice, require_extra
from edgewise.graph import Graph, GraphCollection, derive
from edgewise.graph.build import radius_graph
from edgewise.io.samples import Samples
from edgewise.io.table import Table

# Two atoms are bonded within this multiple of the sum of their covalent radii.
_BOND_SLACK = 1.2
_FIELD = re.compile(r'("[^"]*"|[^\s=,;"]+)\s*=(?:\s+(?![^\s"]*=))?("[^"]*"|[^\s"]*)')
_ATOM_LINE = re.compile(r"\s*\w{1,3}(\s+[-+]?[\d.]\S*){3}")
_LAYOUT = ("properties", "lattice", "pbc")


def _atoms(lines: list[str], fields: dict[str, str]) -> Any:
    """ASE's atoms, or the reason why there are none."""
    reader = require_extra("ase.io.extxyz", "Reading XYZ files")
    if not lines:
        return "the structure has no atoms"
    fields = {key.lower(): cell for key, cell in fields.items()}
    if "lattice" in fields and "T" in fields.get("pbc", "T").upper():
        return "the structure is periodic, and only finite ones are read"
    layout = {"Properties": fields.get("properties", "species:S:1:pos:R:3")}
    if "properties" not in fields and all(line.split()[0].isdecimal() for line in lines):
        layout = {"Properties": "Z:I:1:pos:R:3"}
    # QM9's own files write exponents as Mathematica does.
    text = io.StringIO("\n".join([str(len(lines)), "-", *lines, ""]).replace("*^", "e"))
    try:
        atoms = next(reader.read_xyz(text, 0, properties_parser=lambda _: dict(layout)))
    except KeyError as error:
        return f"{error} is not an element"
    except (ValueError, IndexError, TypeError, OSError, RuntimeError):
        return "an atom's line is not an element and three coordinates"
    sound = np.isfinite(atoms.positions).all() and "pos:" in layout["Properties"]
    return atoms if sound else "the coordinates are not all finite numbers"


def xyz_records(text: str, name: str) -> Iterator[tuple[int, Any, dict[str, str]]]:
    """Each frame's first line, atoms and fields. A plain comment is the field "comment"."""
    lines, at, strays = text.rstrip().split("\n"), 0, []
    while at < len(lines):
        if not (count := lines[at].strip()).isdecimal() or len(count) > 9:
            if count and (_ATOM_LINE.match(count) or not any(map(str.strip, lines[:at]))):
                raise EdgewiseError(
                    f"{name}, line {at + 1}: expected a count of atoms, but found "
                    f"{examples([count])}. Check the count above it."
                )
            strays += [at + 1] * bool(count)
            at += 1
            continue
        body = lines[at + 2 : at + 2 + int(count)]
        if len(body) < int(count) or any(len(line.split()) < 2 for line in body):
            raise EdgewiseError(
                f"{name}, line {at + 1}: the count is {count} atoms, but fewer follow it."
            )
        comment = "".join(lines[at + 1 : at + 2]).strip()
        fields = {k.strip('"'): v.strip('"').rstrip(",;") for k, v in _FIELD.findall(comment)}
        kept = {key: cell for key, cell in fields.items() if key.lower() not in _LAYOUT}
        yield at + 1, _atoms(body, fields), kept if fields else {"comment": comment}
        at += 2 + int(count)
    if strays:
        notice(f"{name}: skipped text after the atoms, from line {strays[0]}.")


def structure_samples(structures: list[Any], table: Table) -> Samples:
    elements = require_extra("ase.data", "Reading XYZ files")
    errors = {row: found for row, found in enumerate(structures) if isinstance(found, str)}
    found = [atoms for atoms in structures if not isinstance(atoms, str)]
    sizes = [0 if isinstance(atoms, str) else len(atoms) for atoms in structures]
    numbers = np.concatenate([np.empty(0, int), *(atoms.numbers for atoms in found)])
    points = np.concatenate([np.empty((0, 3)), *(atoms.positions for atoms in found)])
    reach = _BOND_SLACK * elements.covalent_radii[numbers]
    near: Graph = radius_graph(points, 2 * reach.max(initial=1), sizes)
    lengths = np.linalg.norm(points[near.sources] - points[near.targets], axis=1)
    bonds = np.flatnonzero(lengths <= reach[near.sources] + reach[near.targets])
    data = {"element": np.array(elements.chemical_symbols, object)[numbers], "positions": points}
    return Samples(GraphCollection(derive.select_arcs(near, bonds), node_data=data), table, errors)
