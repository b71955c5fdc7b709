"""Models that ignore the graph. A score means little until it stands beside one."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from edgewise.features.matrix import Matrix
from edgewise.tasks.classes import WEIGHT_POWERS, Classes
from edgewise.tasks.target import Target

# Columns x outputs x (rows + the bins' overhead) beyond which boosting outlasts the network.
_MOST_BOOSTING_WORK = 2e7
_PENALTIES = (0.01, 0.1, 1.0, 10.0)


def baselines(target: Target, x: Matrix, rows: int, seed: int) -> dict[str, Callable[[], Any]]:
    """The baselines that suit the data, by name, with the simplest first."""
    classes = isinstance(target, Classes)
    found: dict[str, Callable[[], Any]] = {}
    found["commonest class" if classes else "mean"] = DummyClassifier if classes else DummyRegressor
    if not x.shape[1]:
        return found
    for penalty in _PENALTIES:
        if classes:
            found[f"logistic regression, penalty {penalty:g}"] = partial(
                LogisticRegression, C=1 / penalty
            )
        else:
            found[f"ridge regression, penalty {penalty:g}"] = partial(Ridge, penalty)
    if not sparse.issparse(x) and x.shape[1] * target.width * (rows + 30_000) < _MOST_BOOSTING_WORK:
        boosting = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
        found["gradient boosting"] = partial(boosting, early_stopping=False, random_state=seed)
    return found


def class_weights(target: Classes, truth: np.ndarray) -> np.ndarray:
    _, codes, counts = np.unique(truth, return_inverse=True, return_counts=True)
    weights = counts[codes] ** -WEIGHT_POWERS[target.class_weight]
    return weights / weights.mean()


def fit_baseline(
    make: Callable[[], Any], target: Target, x: Matrix, y: np.ndarray
) -> Callable[[Matrix], np.ndarray]:
    """Returns a function that predicts in the target's own form."""
    models = []
    for column in y.T:
        known = np.flatnonzero(~np.isnan(column))
        model, weights = make(), None
        if isinstance(target, Classes):
            weights = class_weights(target, column[known])
            model = model if np.ptp(column[known]) else DummyClassifier()
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            models.append(model.fit(x[known], column[known], sample_weight=weights))

    def predict(new: Matrix) -> np.ndarray:
        if not isinstance(target, Classes):
            return np.stack([model.predict(new) for model in models], axis=1)
        chances = np.zeros((new.shape[0], len(models), target.width // len(models)))
        for index, model in enumerate(models):
            chances[:, index, model.classes_.astype(int)] = model.predict_proba(new)
        return chances

    return predict
