"""Opens a run as the estimator that saved it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import edgewise
from edgewise.runs import damaged, read_run

_KINDS: tuple[str, ...] = ("NodeClassifier", "NodeRegressor", "LinkPredictor")
_KINDS += ("GraphClassifier", "GraphRegressor", "Forecaster")
_KINDS += ("DeepWalk", "Node2Vec", "Roles", "SpectralEmbedding")


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator in a run folder."""
    run = read_run(Path(path))
    if run.kind not in _KINDS:
        raise damaged(Path(path), f"it holds a {run.kind}, which this Edgewise does not know")
    try:
        return getattr(edgewise, run.kind)._from_run(run)
    except (LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise damaged(Path(path), "its files do not fit together") from error
