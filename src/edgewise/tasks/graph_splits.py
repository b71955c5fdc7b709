"""Divides graphs into training, validation and test sets, with identical molecules on one side."""

from __future__ import annotations

import numpy as np

from edgewise._feedback import EdgewiseError, counted, notice
from edgewise.features.graph_inputs import GraphInputs
from edgewise.graph import GraphCollection
from edgewise.io.molecules import chemistry, from_smiles, quiet
from edgewise.tasks.splits import TEST, TRAIN, UNUSED, VALIDATION, hold_out
from edgewise.wl import graph_hash

HELD_SHARE = 0.1
# With fewer molecules than this, the rows are taken for snapshots of a simulation.
_FEWEST_MOLECULES = 10


def _numbered(keys: list[str]) -> np.ndarray:
    return np.unique(np.array(keys, object), return_inverse=True)[1]


def molecule_groups(inputs: GraphInputs) -> np.ndarray:
    """A number for each graph, the same for identical molecules."""
    spatial = "positions" in inputs.samples.graphs.node_data or inputs.positions is not None
    if inputs.smiles is not None:
        groups = _numbered(inputs.smiles)
    elif inputs.samples.is_chemical:
        elements = {"label": inputs.nodes.columns["element"].to_numpy()}
        hashes = graph_hash(GraphCollection(inputs.graph, node_data=elements))
        groups = _numbered([hashes] if isinstance(hashes, str) else hashes)
    else:
        return np.arange(len(inputs))
    if spatial and groups.max() + 1 < min(_FEWEST_MOLECULES, len(inputs)):
        notice(
            f"The structures are of only {counted(int(groups.max()) + 1, 'molecule')}, so the "
            "scores are for new shapes of those, and not for new molecules."
        )
        return np.arange(len(inputs))
    return groups


def scaffold_groups(inputs: GraphInputs) -> np.ndarray:
    """By their rings and the links between those (Bemis and Murcko, 1996)."""
    if inputs.smiles is None:
        raise EdgewiseError("--split scaffold needs molecules with bonds: SMILES or an SDF file.")
    chem = chemistry()

    def scaffold(text: str) -> str:
        if isinstance(molecule := from_smiles(text), str):
            return text
        return chem.MolToSmiles(chem.MurckoDecompose(molecule), isomericSmiles=False)

    with quiet():
        return _numbered(list(map(scaffold, inputs.smiles)))


class Splitter:
    """Moves whole groups of the labelled graphs. A graph without a target is in no part."""

    def __init__(
        self, groups: np.ndarray, labelled: np.ndarray, strata: np.ndarray, seed: int, by_size: bool
    ) -> None:
        self.groups, self.labelled, self.seed, self.by_size = groups, labelled, seed, by_size
        self.sizes = np.bincount(groups[labelled], minlength=groups.max() + 1)
        self.strata = np.zeros(len(self.sizes), np.int64)
        self.strata[groups[labelled]] = strata[labelled]

    def _hold_out(self, parts: np.ndarray, part: int, share: float, total: int) -> None:
        """Moves that share of `total` graphs from training."""
        free = self.sizes[parts == TRAIN].sum()
        if not self.by_size:
            hold_out(parts, self.strata, part, share * total / max(free, 1), self.seed)
            return
        # A scaffold that would fill half of the part stays in training, to keep the part varied.
        room = max(round(share * total), share > 0)
        most, rng = max(room // 2, 1), np.random.default_rng([self.seed, part])
        for group in rng.permutation(np.flatnonzero(parts == TRAIN))[:-1]:
            if self.sizes[group] <= min(room, most):
                parts[group], room = part, room - int(self.sizes[group])
        if room and part not in parts and len(left := np.flatnonzero(parts == TRAIN)) > 1:
            parts[left[self.sizes[left].argmin()]] = part

    def _of_graphs(self, parts: np.ndarray) -> np.ndarray:
        return np.where(self.labelled, parts[self.groups], UNUSED).astype(np.int8)

    def _checked(self, parts: np.ndarray) -> np.ndarray:
        if not (parts == VALIDATION).any() or not (parts == TRAIN).any():
            noun, count = "scaffold" if self.by_size else "molecule", int((self.sizes > 0).sum())
            kinds = counted(count, noun) if count < self.sizes.sum() else None
            raise EdgewiseError(
                f"With {counted(int(self.labelled.sum()), 'labelled graph')}"
                f"{f' of {kinds}' if kinds else ''}, none can be spared to check the model on. "
                "Label more, with several of each class, or hold out less."
            )
        return parts

    def once(self, valid_size: float, test_size: float) -> np.ndarray:
        parts = np.where(self.sizes, TRAIN, UNUSED)
        for part, share in ((TEST, test_size), (VALIDATION, valid_size)):
            self._hold_out(parts, part, share, self.sizes.sum())
        return self._checked(self._of_graphs(parts))

    def folds(self, count: int, valid_size: float) -> list[np.ndarray]:
        """Each graph is tested once. `valid_size` is a share of what each fold leaves."""
        groups = np.random.default_rng(self.seed).permutation(np.flatnonzero(self.sizes))
        if len(groups) < count:
            raise EdgewiseError(
                f"--folds is {count}, but there are only {len(groups)} distinct labelled "
                f"{'scaffolds' if self.by_size else 'graphs'}."
            )
        # The largest first, each to the emptiest fold, which deals out the strata evenly.
        groups = groups[np.lexsort((self.strata[groups], -self.sizes[groups]))]
        filled, fold_of = np.zeros(count, np.int64), np.full(len(self.sizes), -1)
        for group in groups:
            fold_of[group] = filled.argmin()
            filled[fold_of[group]] += self.sizes[group]
        found = []
        for fold in range(count):
            parts = np.where(fold_of == fold, TEST, np.where(self.sizes, TRAIN, UNUSED))
            inner = Splitter(
                self.groups, self.labelled, self.strata[self.groups], self.seed + fold, self.by_size
            )
            inner._hold_out(parts, VALIDATION, valid_size, self.sizes.sum() - filled[fold])
            found.append(self._checked(self._of_graphs(parts)))
        return found

    def given(self, marks: np.ndarray, valid_size: float) -> np.ndarray:
        """The user's own parts, with a validation set added if there is none."""
        parts = np.where(self.labelled, marks, UNUSED).astype(np.int8)
        if not (parts == TRAIN).any():
            raise EdgewiseError(
                "No graph has a target and train in the split column. Mark some, or pass --split "
                "random."
            )
        trained = np.isin(self.groups, self.groups[np.isin(parts, (TRAIN, VALIDATION))])
        if leaked := int((trained & (parts == TEST)).sum()):
            notice(
                f"The split column puts {counted(leaked, 'test molecule')} in training or "
                "validation too, which flatters the score."
            )
        if not (parts == VALIDATION).any():
            own = Splitter(self.groups, parts == TRAIN, self.strata[self.groups], self.seed, False)
            parts[own.once(valid_size, 0) == VALIDATION] = VALIDATION
        return parts
