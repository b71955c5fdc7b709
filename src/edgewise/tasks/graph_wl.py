"""A linear model on the counts of WL colours."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from edgewise.features.matrix import Matrix
from edgewise.graph import GraphCollection
from edgewise.runs.folder import Arrays
from edgewise.tasks.baselines import class_weights
from edgewise.tasks.classes import Classes
from edgewise.tasks.target import Target
from edgewise.wl import SubtreeFeatures


@dataclass
class Subtrees:
    """Numbers are modelled on the counts themselves, as many add up over a graph's parts.

    Classes are modelled on their square roots at unit length, so that size and the commonest
    colours do not drown the rest.
    """

    counter: SubtreeFeatures
    damped: bool

    @classmethod
    def fit(cls, graphs: GraphCollection, rounds: int, target: Target) -> Subtrees:
        return cls(SubtreeFeatures(rounds).fit(graphs), isinstance(target, Classes))

    def transform(self, graphs: GraphCollection, own: np.ndarray) -> Matrix:
        counts = self.counter.transform(graphs)
        if self.damped:
            # The length counts unseen colours too, or a new graph's few known ones would be louder.
            sizes = np.diff(graphs.graph.offsets) * (self.counter.rounds + 1)
            counts = sparse.diags(sizes**-0.5) @ counts.sqrt()
        return sparse.csr_array(sparse.hstack([counts, sparse.csr_matrix(own)], "csr", np.float64))

    def pack(self, name: str) -> Arrays:
        return {f"{name}.colors.{k}": colors for k, colors in enumerate(self.counter.colors_)}

    @classmethod
    def unpack(cls, name: str, arrays: Arrays, target: Target) -> Subtrees:
        counter = SubtreeFeatures(sum(key.startswith(f"{name}.colors.") for key in arrays) - 1)
        counter.colors_ = [arrays[f"{name}.colors.{k}"] for k in range(counter.rounds + 1)]
        counter._labelled_parts = frozenset(("node", "edge"))
        return cls(counter, isinstance(target, Classes))


def linear_models(target: Target, seed: int, few: bool = False) -> dict[str, Callable[[], Any]]:
    if not isinstance(target, Classes):
        return {
            f"ridge regression, penalty {p:g}": partial(Ridge, p, solver="lsqr", tol=1e-7)
            for p in ((10, 1, 100) if few else (10, 1, 100, 0.1))
        }
    # The dual takes a step for each graph, and the primal one over every colour.
    dual = {"solver": "liblinear", "dual": True, "random_state": seed}
    settings = dual if target.width == 2 * len(target.names) else {}
    return {
        f"logistic regression, penalty {p:g}": partial(LogisticRegression, C=1 / p, **settings)
        for p in ((0.03, 0.3) if few else (0.03, 0.3, 0.003))
    }


@dataclass
class SubtreeModel:
    """`--model wl`. Its `weights` give a network's outputs, with the intercepts as the last row."""

    subtrees: Subtrees
    weights: np.ndarray

    @staticmethod
    def _solve(make: Callable[[], Any], target: Any, x: Matrix, y: np.ndarray) -> np.ndarray:
        weights = np.zeros((x.shape[1] + 1, y.shape[1], target.width // y.shape[1]))
        for index, column in enumerate(y.T):
            truth = column[known := np.flatnonzero(~np.isnan(column))]
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                if isinstance(target, Classes):
                    model = make().fit(x[known], truth, sample_weight=class_weights(target, truth))
                    # Of two classes, scikit-learn scores the second against the first.
                    weights[-1, index] = -30
                    weights[-1, index, model.classes_.astype(int)] = 0
                    outputs = model.classes_.astype(int)[-len(model.coef_) :]
                else:
                    standard = (truth - target.means[index]) / target.deviations[index]
                    model, outputs = make().fit(x[known], standard), np.zeros(1, int)
            own = np.column_stack([np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)])
            weights[:, index, outputs] = own.T
        return weights.reshape(len(weights), -1)

    @classmethod
    def fit(
        cls,
        graphs: GraphCollection,
        own: np.ndarray,
        target: Target,
        y: np.ndarray,
        sets: tuple[np.ndarray, np.ndarray],
        rounds: list[int],
        seed: int,
        deadline: float,
    ) -> tuple[SubtreeModel, np.ndarray]:
        """Chooses the rounds and the penalty on validation graphs, and then learns from those too.

        Returns the model, and the outputs for the validation graphs from before it saw them.
        """
        train, valid = sets
        tried: list[tuple[float, int, Callable[[], Any], np.ndarray]] = []
        for count in rounds:
            x = Subtrees.fit(graphs[train], count, target).transform(graphs, own)
            for make in linear_models(target, seed).values():
                if not tried or time.monotonic() < deadline:
                    weights = cls._solve(make, target, x[train], y[train])
                    output = x[valid] @ weights[:-1] + weights[-1]
                    merit = target.merit(target.decode(torch.from_numpy(output)), y[valid])
                    tried.append((merit, count, make, output))
        _, count, make, output = max(tried, key=lambda each: each[0])
        both = np.union1d(train, valid)
        subtrees = Subtrees.fit(graphs[both], count, target)
        x = subtrees.transform(graphs[both], own[both])
        return cls(subtrees, cls._solve(make, target, x, y[both])), output

    def outputs(self, graphs: GraphCollection, own: np.ndarray) -> np.ndarray:
        return self.subtrees.transform(graphs, own) @ self.weights[:-1] + self.weights[-1]
