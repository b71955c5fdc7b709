"""Simple models of whole graphs. A network's score means little until it stands beside theirs."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from edgewise._kernels.threads import thread_count
from edgewise.features import matrix
from edgewise.features.graph_encoder import Encoded, GraphEncoder
from edgewise.features.graph_inputs import GraphInputs
from edgewise.features.matrix import Matrix, as_dense
from edgewise.runs.folder import Arrays
from edgewise.tasks.baselines import baselines, fit_baseline
from edgewise.tasks.classes import Classes
from edgewise.tasks.graph_wl import Subtrees, linear_models
from edgewise.tasks.target import Target

WL, NO_EDGES, FOREST = "WL features", "without edges", "forest"
_ROUNDS = 3
_MOST_ROWS_PER_TREE = 10_000
# Of a bag of words on each node, the baseline keeps no more columns than this.
_MOST_COLUMNS = 4096

Makers = dict[str, Callable[[], Any]]


def summed(inputs: GraphInputs, x: Matrix) -> np.ndarray:
    """The rows of each graph's nodes added up, then the number of its nodes."""
    count = len(inputs.owners)
    members = sparse.csr_array((np.ones(count), np.arange(count), inputs.graph.offsets))
    return np.column_stack([as_dense(members @ x), np.diff(inputs.graph.offsets)])


def _without_edges(inputs: GraphInputs, encoder: GraphEncoder, encoded: Encoded) -> np.ndarray:
    # An atom's other features, such as its rings, come from the bonds.
    x = encoder.node_features(inputs, ("element",) if inputs.samples.is_chemical else None)
    sums = summed(inputs, x[:, :_MOST_COLUMNS])
    parts = [sums / encoder.size, sums[:, :-1] / sums[:, -1:]]
    if encoded.slots is not None and len(encoder.shared or ()) * x.shape[1] <= _MOST_COLUMNS:
        parts = [np.zeros((len(inputs), len(encoder.shared or ()), x.shape[1]))]
        parts[0][inputs.owners, encoded.slots] = as_dense(x)
    return np.hstack([*(part.reshape(len(inputs), -1) for part in parts), encoded.own])


def _for_forest(inputs: GraphInputs, encoded: Encoded) -> np.ndarray:
    descriptors, fingerprints = inputs.described
    parts = [fingerprints.toarray(), np.nan_to_num(descriptors).clip(-1e30, 1e30), encoded.own]
    return np.hstack(parts, dtype=np.float32)


def _forests(target: Target, rows: int, seed: int, trees: int) -> Makers:
    settings: dict[str, Any] = {
        "random_state": seed,
        "n_jobs": thread_count(),
        "n_estimators": trees,
    }
    settings["max_samples"] = _MOST_ROWS_PER_TREE / rows if rows > _MOST_ROWS_PER_TREE else None
    make = partial(RandomForestRegressor, max_features=0.2)
    make = partial(RandomForestClassifier) if isinstance(target, Classes) else make
    return {f"{trees} trees on fingerprints and descriptors": partial(make, **settings)}


@dataclass
class GraphBaselines:
    """A run holds no pickle, so it keeps the training rows, and fits the models anew when needed.

    Attributes:
        chosen: for each baseline, the name of the form that validated best.
    """

    subtrees: Subtrees
    known: dict[str, Matrix]
    y: np.ndarray
    chosen: dict[str, str]

    def _inputs(
        self, inputs: GraphInputs, encoder: GraphEncoder, encoded: Encoded
    ) -> dict[str, Matrix]:
        found = {
            WL: self.subtrees.transform(encoder.labelled(inputs), encoded.own),
            NO_EDGES: _without_edges(inputs, encoder, encoded),
        }
        return found | ({} if inputs.smiles is None else {FOREST: _for_forest(inputs, encoded)})

    def _makers(self, name: str, target: Target, seed: int) -> Makers:
        if name == FOREST:
            return _forests(target, len(self.y), seed, 10) | _forests(
                target, len(self.y), seed, 100
            )
        if name == WL:
            return linear_models(target, seed, few=True)
        return baselines(target, self.known[name], len(self.y), seed)

    @classmethod
    def fit(
        cls,
        features: tuple[GraphInputs, GraphEncoder, Encoded],
        target: Target,
        y: np.ndarray,
        train: np.ndarray,
        valid: np.ndarray,
        seed: int,
        deadline: float,
    ) -> tuple[GraphBaselines, dict[str, np.ndarray]]:
        """With each one's predictions for all the graphs. After the deadline it stops searching."""
        inputs, encoder, _ = features
        subtrees = Subtrees.fit(encoder.labelled(inputs)[train], _ROUNDS, target)
        self, predictions = cls(subtrees, {}, y[train], {}), {}
        for name, x in self._inputs(*features).items():
            self.known[name], tried = x[train], {}
            makers = self._makers(name, target, seed)
            if name == FOREST and deadline == np.inf:
                makers = dict([makers.popitem()])
            for index, (form, make) in enumerate(makers.items()):
                if index <= (name == NO_EDGES) or time.monotonic() < deadline:
                    tried[form] = fit_baseline(make, target, self.known[name], self.y)
            best = max(tried, key=lambda form: target.merit(tried[form](x[valid]), y[valid]))
            self.chosen[name], predictions[name] = best, tried[best](x)
        return self, predictions

    def predict(
        self, features: tuple[GraphInputs, GraphEncoder, Encoded], target: Target, seed: int
    ) -> dict[str, np.ndarray]:
        predictions = {}
        for name, x in self._inputs(*features).items():
            if name in self.chosen:
                make = self._makers(name, target, seed)[self.chosen[name]]
                known = self.known[name] if name == WL else as_dense(self.known[name])
                predictions[name] = fit_baseline(make, target, known, self.y)(x)
        return predictions

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        arrays = {"baselines.y": self.y} | self.subtrees.pack("baselines")
        for name, x in self.known.items():
            arrays |= matrix.pack(f"baselines.{name}", sparse.csr_array(x) if name == FOREST else x)
        return self.chosen, arrays

    @classmethod
    def unpack(cls, chosen: dict[str, str], arrays: Arrays, target: Target) -> GraphBaselines:
        known = {name: matrix.unpack(f"baselines.{name}", arrays) for name in chosen}
        subtrees = Subtrees.unpack("baselines", arrays, target)
        return cls(subtrees, known, arrays["baselines.y"], chosen)
