"""Scores as plain JSON values. One that the data leaves undefined is None."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn import metrics

Scores = dict[str, Any]


def _per_class(
    names: list[Any], hits: np.ndarray, predicted: np.ndarray, actual: np.ndarray
) -> Scores:
    f1 = 2 * hits / np.maximum(predicted + actual, 1)
    table = {
        str(name): {
            "precision": float(hits[index] / predicted[index]) if predicted[index] else None,
            "recall": float(hits[index] / actual[index]) if actual[index] else None,
            "f1": float(f1[index]),
            "count": int(actual[index]),
        }
        for index, name in enumerate(names)
    }
    occurs = predicted + actual > 0
    return {"macro_f1": float(f1[occurs].mean()) if occurs.any() else None, "classes": table}


def class_scores(truth: np.ndarray, probabilities: np.ndarray, classes: list[Any]) -> Scores:
    """A `truth` of `len(classes)` stands for a class that the model does not know."""
    guess, count = probabilities.argmax(axis=1), len(classes)
    hits, predicted, actual = (
        np.bincount(codes, minlength=count + 1) for codes in (truth[guess == truth], guess, truth)
    )
    scores: Scores = {
        "accuracy": float((guess == truth).mean()),
        "balanced_accuracy": float((hits[actual > 0] / actual[actual > 0]).mean()),
    }
    if count == 2:
        # Average precision is about finding the rarer class.
        rare = int(actual[1] <= actual[0])
        ranking = (truth == rare, probabilities[:, rare])
        both = actual[:2].all()
        scores["roc_auc"] = float(metrics.roc_auc_score(*ranking)) if both else None
        scores["average_precision"] = (
            float(metrics.average_precision_score(*ranking)) if both else None
        )
    return scores | _per_class(classes, hits, predicted, actual)


def label_scores(truth: np.ndarray, guess: np.ndarray, labels: list[Any]) -> Scores:
    """For boolean (items, labels) arrays."""
    hits, predicted, actual = (truth & guess).sum(0), guess.sum(0), truth.sum(0)
    micro = float(2 * hits.sum() / max(predicted.sum() + actual.sum(), 1))
    return {"micro_f1": micro} | _per_class(labels, hits, predicted, actual)


def number_scores(truth: np.ndarray, guess: np.ndarray) -> Scores:
    squared = float(np.mean((truth - guess) ** 2))
    return {
        "r2": 1 - squared / float(truth.var()) if np.ptp(truth) else None,
        "mae": float(np.abs(truth - guess).mean()),
        "rmse": squared**0.5,
    }


def over_targets(each: dict[str, Scores], targets: int) -> Scores:
    """One target's scores as they are; for several, the mean of what they share, then each one."""
    if targets == 1:
        return next(iter(each.values()))
    means: Scores = {}
    for name in next(iter(each.values())):
        if name != "classes" and all(name in scores for scores in each.values()):
            defined = [scores[name] for scores in each.values() if scores[name] is not None]
            means[name] = float(np.mean(defined)) if defined else None
    return means | {"targets": each}
