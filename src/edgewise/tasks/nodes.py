"""Estimators that predict a class or a number for every node."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edgewise._feedback import inform
from edgewise.io import Table
from edgewise.tasks.classes import read_classes
from edgewise.tasks.node_estimator import NodeEstimator
from edgewise.tasks.numbers import Numbers
from edgewise.tasks.target import Target


@dataclass(eq=False, repr=False, kw_only=True)
class NodeClassifier(NodeEstimator):
    """Predicts a class, a class in each of several columns, or a set of labels, for every node.

    Settings left as None are chosen on the validation nodes, from a plain and a residual recipe.

    Args:
        model: a name that `train nodes --model` takes, such as "gcn", "sage", "gat" or "gcnii".
        hidden, depth, heads, dropout, residual, norm: the network; see `nn.Stack` and `nn.GAT`.
        degree, eigenvectors: of the filters of "cheb" and "poly", and of the basis of "spectral".
        epochs, patience: training stops after `patience` epochs without a better validation score.
        time_limit: seconds after which training stops, with the best model so far.
        split: "random" ignores a column named `split`.
        test_size: the share of labelled nodes to test on in a random split: 0.2 unless given.
        class_weight: "sqrt", "balanced" or "none": how strongly rare classes are weighted up.

    Attributes:
        metrics_: the scores, beside those of a baseline that ignores the graph.
        graph_, network_: the training graph, and the torch module.
    """

    class_weight: str = "sqrt"

    _task = "classification"

    def _read_target(self, table: Table, columns: list[str], owners: np.ndarray) -> Target:
        return read_classes(table, columns, owners, self.class_weight)


@dataclass(eq=False, repr=False)
class NodeRegressor(NodeEstimator):
    """Predicts one or several numbers for every node. Its settings are `NodeClassifier`'s."""

    _task = "regression"

    def _read_target(self, table: Table, columns: list[str], owners: np.ndarray) -> Target:
        inform(f"Predicting {', '.join(map(repr, columns))} as a number.")
        return Numbers(columns)
