"""Molecules through RDKit: SMILES, SDF records, and their atoms and bonds as graphs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from edgewise._feedback import EdgewiseError, examples, progress, require_extra
from edgewise.graph import Graph, GraphCollection, derive
from edgewise.io import values
from edgewise.io.samples import Samples
from edgewise.io.table import Column, Table, plain

MOST_ATOMS = 1000
SMILES_NAMES = ("smiles", "canonical_smiles", "isomeric_smiles", "smile", "smi")
_MOST_CHARACTERS = 20 * MOST_ATOMS
_TOO_LARGE = f"the molecule has more than {MOST_ATOMS:,} atoms"
_FIELD = re.compile(r"^>[^\n<]*<([^\n]*)>[^\n]*\n((?:[^\n]*\S[^\n]*(?:\n|$))*)", re.MULTILINE)
_ATOM_CODES = ("element", "charge", "hydrogens", "degree", "hybridization", "ring", "chirality")
_ATOM_NUMBERS = ("aromatic", "mass", "logp", "refractivity", "polar_area", "partial_charge")

# A molecule, or the reason why there is none.
Parsed = Any


def chemistry() -> Any:
    return require_extra("rdkit.Chem", "Reading molecules")


def _checked(molecule: Any, what: str) -> Parsed:
    chem = chemistry()
    if molecule is None or not molecule.GetNumAtoms():
        return f"{what} cannot be parsed" if molecule is None else "the molecule has no atoms"
    if molecule.GetNumHeavyAtoms() > MOST_ATOMS:
        return _TOO_LARGE
    try:
        chem.SanitizeMol(molecule)
    except (ValueError, RuntimeError) as problem:
        return f"{what} is not a valid molecule: {' '.join(str(problem).split())}"
    return molecule


def quiet() -> Any:
    """RDKit writes its complaints to standard error, and we put them in each row's error."""
    return require_extra("rdkit.rdBase", "Reading molecules").BlockLogs()


def from_smiles(text: str | None) -> Parsed:
    chem = chemistry()
    if not text or len(text) > _MOST_CHARACTERS:
        return _TOO_LARGE if text else "the SMILES is empty"
    # RDKit would stop at a space, or drop what is not ASCII, and so read another molecule.
    if not text.isascii() or re.search(r"\s[^|]", re.sub(r"\s+\|.*\|$", "", text)):
        return f"the SMILES {examples([text])} holds a space or a stray character"
    found = _checked(chem.MolFromSmiles(text, sanitize=False), f"the SMILES {examples([text])}")
    if isinstance(found, str):
        return found
    molecule = chem.RemoveHs(found)
    chem.AssignStereochemistry(molecule, cleanIt=True, force=True)
    return molecule


def _atom_rows(molecule: Any) -> Iterator[tuple[Any, ...]]:
    """Nothing here depends on the order in which the atoms are written."""
    from rdkit.Chem import rdMolDescriptors, rdPartialCharges

    rings = molecule.GetRingInfo()
    crippen = rdMolDescriptors._CalcCrippenContribs(molecule)
    polar = rdMolDescriptors._CalcTPSAContribs(molecule)
    rdPartialCharges.ComputeGasteigerCharges(molecule)
    for index in range(molecule.GetNumAtoms()):
        atom = molecule.GetAtomWithIdx(index)
        yield (
            *(atom.GetSymbol(), atom.GetFormalCharge(), atom.GetTotalNumHs(), atom.GetDegree()),
            *(atom.GetHybridization().name, min(rings.MinAtomRingSize(index), 9)),
            atom.GetProp("_CIPCode") if atom.HasProp("_CIPCode") else "achiral",
            *(atom.GetIsAromatic(), atom.GetMass(), *crippen[index], polar[index]),
            atom.GetDoubleProp("_GasteigerCharge"),
        )


def _is_3d(molecule: Parsed) -> bool:
    placed = not isinstance(molecule, str) and molecule.GetNumConformers()
    return bool(placed and molecule.GetConformer().Is3D())


def _graphs(molecules: Sequence[Parsed]) -> GraphCollection:
    """Atoms and bonds. What is no molecule becomes a graph with no nodes."""
    atoms: list[tuple[Any, ...]] = []
    spatial = any(map(_is_3d, molecules))
    bonds, offsets, points = [], [0], [np.empty((0, 3))]
    with progress("Reading molecules", len(molecules)) as show:
        for molecule in molecules:
            if not isinstance(molecule, str):
                for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
                    ends = (bond.GetBeginAtomIdx() + len(atoms), bond.GetEndAtomIdx() + len(atoms))
                    kinds = (bond.GetBondType().name.lower(), bond.GetStereo().name.lower())
                    bonds.append((*ends, *kinds, bond.GetIsConjugated(), bond.IsInRing()))
                atoms += _atom_rows(molecule)
                if spatial:
                    known = _is_3d(molecule)
                    gaps = np.full((molecule.GetNumAtoms(), 3), np.nan)
                    points.append(molecule.GetConformer().GetPositions() if known else gaps)
            offsets.append(len(atoms))
            show(len(offsets) - 1, "")
    node_data = _arrays(atoms, (*_ATOM_CODES, *_ATOM_NUMBERS))
    edge_data = _arrays(bonds, ("source", "target", "bond", "stereo", "conjugated", "ring"))
    graph = Graph(edge_data.pop("source"), edge_data.pop("target"), len(atoms))
    return GraphCollection(
        derive.mirrored(graph)._replace(offsets=np.array(offsets, np.int64)),
        node_data=node_data | ({"positions": np.concatenate(points)} if spatial else {}),
        edge_data={name: np.tile(cells, 2) for name, cells in edge_data.items()},
    )


def _arrays(rows: Sequence[tuple[Any, ...]], names: Sequence[str]) -> dict[str, np.ndarray]:
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return {
        name: np.array(cells, object if not cells or isinstance(cells[0], str) else None)
        for name, cells in zip(names, columns, strict=True)
    }


def molecule_samples(molecules: list[Parsed], table: Table) -> Samples:
    chem = chemistry()
    errors = {row: found for row, found in enumerate(molecules) if isinstance(found, str)}
    smiles = [
        None if isinstance(found, str) else chem.MolToSmiles(chem.RemoveHs(found, sanitize=False))
        for found in molecules
    ]
    return Samples(_graphs(molecules), table, errors, smiles)


def smiles_column(table: Table, chosen: Column | None) -> str:
    if chosen is not None:
        return table.pick(chosen, "--smiles-column")
    alike = [name for name in table.columns if "smiles" in plain(name)]
    if found := table.named(*SMILES_NAMES[:3]) or (alike[0] if len(alike) == 1 else None):
        return found
    if not alike and (found := table.named(*SMILES_NAMES, "mol", "molecule")):
        return found
    if len(table.columns) == 1:
        return next(iter(table.columns))
    held = f"several columns of SMILES, {examples(alike)}" if alike else "no column named smiles"
    raise EdgewiseError(
        f"{table.name} has {held}. Name one with --smiles-column. Graphs that are not molecules "
        "come as a folder of the tables edges, nodes and graphs."
    )


def read_smiles(table: Table, column: str) -> Samples:
    with quiet():
        cells = values.categories(table.columns[column])
        return molecule_samples(list(map(from_smiles, cells)), table)


def sdf_records(text: str) -> Iterator[tuple[int, Parsed, dict[str, str]]]:
    """Each record's first line, molecule and fields. Its title is the field "title"."""
    chem, line = chemistry(), 1
    for record in re.split(r"(?m)^\$\$\$\$[^\n]*\n?", text):
        if record.strip():
            block, end, rest = record.partition("\nM  END")
            molecule = chem.MolFromMolBlock(block + end, sanitize=False, removeHs=False)
            found = _checked(molecule, "the record")
            if not isinstance(found, str):
                flat = not found.GetConformer().Is3D()
                found = chem.MolFromMolBlock(block + end, removeHs=flat) or "the record is invalid"
            fields = {name.strip(): cell.strip() for name, cell in _FIELD.findall(rest)}
            yield line, found, {"title": block.partition("\n")[0].strip()} | fields
        line += record.count("\n") + 1
