"""Whole molecules as rows of numbers: RDKit's descriptors, and fingerprints."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from edgewise._feedback import EdgewiseError, examples, progress
from edgewise.io.molecules import chemistry, from_smiles, quiet

_BITS = 1024
# These take two thirds of the time of all, and some overflow on large molecules.
_SLOW = ("qed", "BCUT", "Ipc", "AvgIpc", "BertzCT", "Chi2", "Chi3", "Chi4", "SPS", "BalabanJ")


def descriptor_names() -> list[str]:
    chemistry()
    from rdkit.Chem.Descriptors import descList

    return [name for name, _ in descList if not name.startswith(_SLOW)]


def describe(smiles: Sequence[str], names: list[str]) -> tuple[np.ndarray, sparse.csr_array]:
    """The descriptors, with NaN where one is undefined, and counts of substructures (ECFP4)."""
    chemistry()
    from rdkit.Chem.Descriptors import descList
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

    functions, morgan = dict(descList), GetMorganGenerator(radius=2, fpSize=_BITS)
    if lacking := [name for name in names if name not in functions]:
        raise EdgewiseError(f"This RDKit lacks the descriptors {examples(lacking)}. Upgrade it.")
    rows = np.full((len(smiles), len(names)), np.nan)
    counts = sparse.lil_array((len(smiles), _BITS), dtype=np.float32)
    with quiet(), progress("Describing molecules", len(smiles)) as show:
        for row, molecule in enumerate(map(from_smiles, smiles)):
            if not isinstance(molecule, str):
                for column, name in enumerate(names):
                    try:
                        rows[row, column] = functions[name](molecule)
                    except (ValueError, ArithmeticError, RuntimeError):
                        continue
                bits = morgan.GetCountFingerprint(molecule).GetNonzeroElements()
                counts.rows[row], counts.data[row] = sorted(bits), [bits[b] for b in sorted(bits)]
            show(row, "")
    return rows, sparse.csr_array(counts)
