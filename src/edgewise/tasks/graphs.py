"""Estimators that predict a class or a number for each graph of a collection."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edgewise._feedback import examples, inform
from edgewise.io import Table
from edgewise.tasks.classes import read_classes
from edgewise.tasks.graph_estimator import GraphEstimator
from edgewise.tasks.numbers import Numbers
from edgewise.tasks.target import Target


@dataclass(eq=False, repr=False, kw_only=True)
class GraphClassifier(GraphEstimator):
    """Predicts a class, or one in each of several columns, for molecules and other graphs.

    Settings left as None follow from the kind and the number of the graphs.

    Args:
        model: "gin", "gcn", "sage", "gat", "mpnn", "diffpool", "egnn" or "wl".
        hidden, depth, heads, dropout: the network. For "wl", `depth` is the number of rounds.
        readout: "sum", "mean", "max" or "attention", or several joined by "+".
        epochs: the learning rate falls to zero over this many, and the best one is kept.
        ensemble: how many networks are trained and averaged.
        patience: stop after this many epochs without a better validation score.
        time_limit: seconds that training is fitted into.
        split: "random" or "scaffold". Either ignores a column named `split`.
        folds: cross-validate, with a validation set inside each fold's training graphs.
        valid_size, test_size: the shares of labelled graphs held out: 0.1 each unless given.
        class_weight: "sqrt", "balanced" or "none": how strongly rare classes are weighted up.

    Attributes:
        metrics_: the scores, beside those of the baselines.
        splits_: (folds, graphs), with 0 for unused, 1 training, 2 validation and 3 test.
    """

    class_weight: str = "sqrt"

    _task = "classification"

    def _read_target(self, table: Table, columns: list[str]) -> Target:
        return read_classes(table, columns, np.arange(len(table)), self.class_weight)


@dataclass(eq=False, repr=False)
class GraphRegressor(GraphEstimator):
    """Predicts one or several numbers for each graph. Its settings are `GraphClassifier`'s."""

    _task = "regression"

    def _read_target(self, table: Table, columns: list[str]) -> Target:
        inform(f"Predicting {examples(columns)} as a number.")
        return Numbers(columns)
