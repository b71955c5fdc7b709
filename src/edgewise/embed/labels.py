"""Scores vectors by how well a linear model recovers known labels from them."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from edgewise._feedback import EdgewiseError, counted, examples, notice
from edgewise.graph.ids import positions
from edgewise.io import Table, layout, values
from edgewise.io.table import Column

MOST_LABELS = 2000
_LEAST_NODES = 4


@dataclass(frozen=True)
class KnownLabels:
    """`has[i, j]` says whether node `nodes[i]` has the label `names[j]`."""

    nodes: np.ndarray
    names: list[str]
    has: np.ndarray

    @classmethod
    def read(
        cls, table: Table, ids: np.ndarray, id_column: Column | None, target: Column | None
    ) -> KnownLabels:
        """From rows of id and label. A node with several labels has a row for each."""
        owner = table.pick(id_column or table.named(*layout.ID_NAMES) or 1, "--id-column")
        others = [name for name in table.columns if name != owner]
        target = target or (others[0] if len(others) == 1 else table.named("label", "class"))
        if target is None:
            raise EdgewiseError(
                f"Say which column of {table.name} holds the labels, with --target."
            )
        listed, text = (
            table.ids(owner),
            values.as_text(table.columns[table.pick(target, "--target")]),
        )
        rows = pl.DataFrame({"node": positions(listed, ids), "label": text})
        if len(absent := np.unique(listed[rows["node"].to_numpy() < 0])):
            notice(
                f"{table.name}: {counted(len(absent), 'id')} not in the graph: {examples(absent)}."
            )
        rows = rows.filter(pl.col("node") >= 0).drop_nulls()
        nodes, which = np.unique(rows["node"], return_inverse=True)
        names = rows["label"].unique().sort()
        if len(nodes) < _LEAST_NODES or not 2 <= len(names) <= MOST_LABELS:
            raise EdgewiseError(
                f"{table.name} gives {counted(len(names), 'label')} to {len(nodes)} of the graph's "
                f"nodes, but scoring needs 2 to {MOST_LABELS:,} labels and {_LEAST_NODES} nodes."
            )
        if 2 * len(names) > len(rows) > 20:
            raise EdgewiseError(
                f"{table.name}: nearly every row has a label of its own, so there are no classes "
                "to score. Check --target."
            )
        has = np.zeros((len(nodes), len(names)), bool)
        has[which, rows["label"].cast(pl.Enum(names)).to_physical().to_numpy()] = True
        return cls(nodes, names.to_list(), has)

    def first_names(self, count: int) -> np.ndarray:
        """One label for each of `count` nodes, or None."""
        names = np.full(count, None)
        names[self.nodes] = np.array(self.names, object)[self.has.argmax(axis=1)]
        return names

    def score(self, vectors: np.ndarray, seed: int = 0) -> dict[str, Any]:
        """The protocol of the DeepWalk paper.

        One-vs-rest logistic regression is trained on half of the nodes. Each of the others is
        given its k likeliest labels, where k is how many it has.
        """
        train, test = np.array_split(np.random.default_rng(seed).permutation(len(self.nodes)), 2)
        x, truth = vectors[self.nodes], self.has[test]
        commonness = np.tile(self.has[train].mean(axis=0), (len(test), 1))
        chances = commonness.copy()
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            for index, known in enumerate(self.has[train].T):
                if known.any() and not known.all():
                    model = LogisticRegression().fit(x[train], known)
                    chances[:, index] = model.predict_proba(x[test])[:, 1]

        def f1(scores: np.ndarray) -> dict[str, float]:
            guess = (-scores).argsort(axis=1).argsort(axis=1) < truth.sum(axis=1, keepdims=True)
            return {
                f"{kind}_f1": float(f1_score(truth, guess, average=kind, zero_division=0))
                for kind in ("micro", "macro")
            }

        return {
            "model": "vectors",
            "counts": {"train": len(train), "test": len(test)},
            "test": f1(chances),
            "baseline": {"model": "commonest labels", "test": f1(commonness)},
        }
