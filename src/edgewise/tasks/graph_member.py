"""All that is learned from one split of the graphs: features, target scale, and the models."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import Ridge

from edgewise.features.graph_encoder import Encoded, GraphEncoder
from edgewise.features.graph_inputs import GraphInputs
from edgewise.runs.folder import Arrays
from edgewise.tasks import graph_training
from edgewise.tasks.graph_baselines import summed
from edgewise.tasks.graph_wl import SubtreeModel, Subtrees
from edgewise.tasks.numbers import Numbers
from edgewise.tasks.target import Loss, Target
from edgewise.training.device import seeded
from edgewise.training.graph_networks import GraphNetwork, Widths
from edgewise.training.graph_recipes import GraphRecipe
from edgewise.training.loop import Outcome
from edgewise.training.weights import load_weights, weights_of

# A target is sum-like where a value for each kind of node leaves less than this of its variance.
_SUM_LIKE = 0.05

Sets = tuple[np.ndarray, np.ndarray]


def _kinds_of_node(inputs: GraphInputs, encoder: GraphEncoder) -> np.ndarray:
    only = ("element", "hydrogens") if inputs.samples.is_chemical else ("category", "flag")
    return summed(inputs, encoder.node_features(inputs, only))


def _fit_sums(counts: np.ndarray, y: np.ndarray, sets: Sets) -> np.ndarray:
    """What each kind of node adds to each target, and then a constant: all zero unless sum-like.

    A total energy varies a thousand times more with the formula than with the structure. A network
    in float32 would spend itself on the first, so it is left only the rest.
    """
    weights = np.zeros((counts.shape[1] + 1, y.shape[1]))
    for index, column in enumerate(y.T):
        train, valid = (rows[~np.isnan(column[rows])] for rows in sets)
        if len(train) > 2 * counts.shape[1] and len(valid):
            model = Ridge(1e-6, solver="svd").fit(counts[train], column[train])
            left = np.mean((model.predict(counts[valid]) - column[valid]) ** 2)
            if left < _SUM_LIKE * column[train].var():
                weights[:, index] = [*model.coef_, model.intercept_]
    return weights


@dataclass
class Member:
    """Attributes:
    target: a copy of the run's own, scaled to what the networks learn.
    sums: see `_fit_sums`. None for classes.
    """

    encoder: GraphEncoder
    target: Target
    widths: Widths
    sums: np.ndarray | None = None
    networks: list[GraphNetwork] = field(default_factory=list)
    subtrees: SubtreeModel | None = None

    @classmethod
    def blank(cls, encoder: GraphEncoder, encoded: Encoded, target: Target) -> Member:
        sizes = (part.shape[1] for part in (encoded.x, encoded.edge_x, encoded.whole))
        rest = (target.width, len(encoder.shared or ()), encoder.size)
        return cls(encoder, target, Widths(*sizes, *rest))  # type: ignore[call-arg]

    def _base(self, inputs: GraphInputs) -> Any:
        if self.sums is None:
            return 0
        return _kinds_of_node(inputs, self.encoder) @ self.sums[:-1] + self.sums[-1]

    def fit_subtrees(
        self,
        inputs: GraphInputs,
        encoded: Encoded,
        y: np.ndarray,
        sets: Sets,
        rounds: list[int],
        seed: int,
        deadline: float,
    ) -> np.ndarray:
        """Returns the predictions for the validation graphs, from before the model saw them."""
        graphs = self.encoder.labelled(inputs)
        self.subtrees, output = SubtreeModel.fit(
            graphs, encoded.own, self.target, y, sets, rounds, seed, deadline
        )
        self.target.calibrate(self.target.decode(torch.from_numpy(output)), y[sets[1]])
        return self.target.decode(torch.from_numpy(output))

    def fit_networks(
        self,
        inputs: GraphInputs,
        encoded: Encoded,
        y: np.ndarray,
        sets: Sets,
        loss: Loss,
        recipe: GraphRecipe,
        seed: int,
        title: str,
        *,
        device: torch.device,
        deadline: float,
        patience: int | None,
    ) -> Iterator[Outcome]:
        """Each network is part of the member by the time that its outcome is given."""
        target, (train, valid) = self.target, sets
        if isinstance(target, Numbers):
            self.sums = _fit_sums(_kinds_of_node(inputs, self.encoder), y, sets)
            y = y - self._base(inputs)
            if (np.nanstd(y[train], axis=0) == 0).any():
                y = y + np.arange(len(y))[:, None] % 2 * 1e-12  # The sums left nothing at all.
            loss = target.fit_loss(y[train])
        for index in range(recipe.ensemble):
            share = (deadline - time.monotonic()) / (recipe.ensemble - index)
            with seeded(seed + index, device):
                network = GraphNetwork(recipe, self.widths).to(device)
                outcome = graph_training.train_network(
                    *(network, recipe, encoded, sets, y, loss),
                    lambda output: target.merit(target.decode(output), y[valid]),
                    device=device,
                    deadline=time.monotonic() + share,
                    patience=patience,
                    title=title + f" ({index + 1} of {recipe.ensemble})" * (recipe.ensemble > 1),
                )
            self.networks.append(network)
            yield outcome

    def calibrate(self, encoded: Encoded, y: np.ndarray, valid: np.ndarray, device: Any) -> None:
        self.target.calibrate(self.target.decode(self._outputs(encoded, valid, device)), y[valid])

    def _outputs(self, encoded: Encoded, rows: np.ndarray, device: torch.device) -> torch.Tensor:
        outputs = [
            graph_training.run(network.to(device), graph_training.in_batches(encoded, rows, device))
            for network in self.networks
        ]
        return torch.stack(outputs).mean(0)

    def predict(self, inputs: GraphInputs, encoded: Encoded, device: torch.device) -> np.ndarray:
        if self.subtrees is not None:
            output = self.subtrees.outputs(self.encoder.labelled(inputs), encoded.own)
            return self.target.decode(torch.from_numpy(output))
        outputs = self._outputs(encoded, np.arange(len(inputs)), device)
        return self.target.decode(outputs) + self._base(inputs)

    def vectors(self, encoded: Encoded, device: torch.device) -> np.ndarray:
        batches = graph_training.in_batches(encoded, np.arange(len(encoded.graphs)), device)
        return graph_training.run(self.networks[0].to(device), batches, part=1).cpu().numpy()

    def pack(self, name: str) -> tuple[dict[str, Any], Arrays]:
        description = {
            "features": asdict(self.encoder),
            "target": asdict(self.target),
            "widths": self.widths._asdict(),
            "networks": len(self.networks),
        }
        weights = {} if self.sums is None else {f"{name}.sums": self.sums}
        for index, network in enumerate(self.networks):
            weights |= weights_of(network, f"{name}.network.{index}.")
        if self.subtrees is not None:
            weights |= {f"{name}.wl": self.subtrees.weights} | self.subtrees.subtrees.pack(name)
        return description, weights

    @classmethod
    def unpack(
        cls, name: str, saved: dict[str, Any], weights: Arrays, target: Target, recipe: GraphRecipe
    ) -> Member:
        self = cls(
            GraphEncoder(**saved["features"]),
            type(target)(**saved["target"]),
            Widths(**saved["widths"]),
            weights.get(f"{name}.sums"),
        )
        if recipe.model == "wl":
            subtrees = Subtrees.unpack(name, weights, target)
            self.subtrees = SubtreeModel(subtrees, weights[f"{name}.wl"])
        for index in range(saved["networks"]):
            with torch.random.fork_rng([]):
                self.networks.append(GraphNetwork(recipe, self.widths))
            load_weights(self.networks[-1], weights, f"{name}.network.{index}.")
        return self
