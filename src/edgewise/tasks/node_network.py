"""Trains and runs the network behind a node estimator."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import nn

from edgewise._feedback import EdgewiseError
from edgewise.features.matrix import Matrix
from edgewise.graph import Graph
from edgewise.graph.derive import renumbered
from edgewise.graph.ids import positions
from edgewise.nn._linear import Features
from edgewise.ops import SparseFeatures
from edgewise.ops._buffers import release_idle
from edgewise.spectral._eigen import fingerprint
from edgewise.tasks.splits import TRAIN, VALIDATION
from edgewise.tasks.target import Loss, Target
from edgewise.training.device import seeded
from edgewise.training.loop import Outcome, adam, report_stop, train
from edgewise.training.networks import build, fourier_basis
from edgewise.training.recipes import Recipe

# A model without walk vectors works on any other graph too, so it wins a near tie.
_PORTABLE_BONUS = 0.01


def as_input(x: Matrix, device: torch.device) -> Features:
    return (SparseFeatures(x) if sparse.issparse(x) else torch.tensor(x)).to(device)


def _extra(edge_x: np.ndarray | None, device: torch.device) -> list[torch.Tensor]:
    return [] if edge_x is None else [torch.tensor(edge_x, device=device)]


def predict(
    network: nn.Module,
    target: Target,
    graph: Graph,
    x: Matrix,
    edge_x: np.ndarray | None,
    device: torch.device,
) -> np.ndarray:
    with torch.no_grad():
        return target.decode(
            network.to(device)(graph, as_input(x, device), *_extra(edge_x, device))
        )


def in_training_order(graph: Graph, x: Matrix, trained: Graph) -> tuple[Graph, Matrix, Any]:
    """For a model that belongs to one graph: that graph, x in its order, and the way back."""
    rows = positions(graph.ids, trained.ids)
    same = graph.num_nodes == trained.num_nodes and (rows >= 0).all()
    if not same or fingerprint(renumbered(graph, rows, trained.ids)) != fingerprint(trained):
        raise EdgewiseError(
            "A spectral model's basis belongs to the graph that it was trained on, and this is "
            "another. Train on this graph, or use --model cheb or poly, which carry over."
        )
    return trained, x[rows.argsort()], rows


def train_best(
    recipes: list[Recipe],
    graph: Graph,
    offers: dict[str, Matrix],
    edge_x: np.ndarray | None,
    target: Target,
    loss: Loss,
    y: np.ndarray,
    parts: np.ndarray,
    *,
    seed: int,
    device: torch.device,
    deadline: float,
    epochs: int,
    patience: int,
) -> tuple[nn.Module, Recipe, dict[str, Any]]:
    """The network that does best on the validation nodes, its recipe, and how training went."""
    rows, held = (np.flatnonzero(parts == part) for part in (TRAIN, VALIDATION))
    extra = _extra(edge_x, device)
    tensors = {name: (as_input(x, device), *extra) for name, x in offers.items()}
    picked, truth, checked = (torch.tensor(a, device=device) for a in (rows, y[rows], held))

    def attempt(recipe: Recipe, title: str, until: float) -> tuple[nn.Module, Recipe, Outcome]:
        inputs = tensors[recipe.inputs]
        with seeded(seed, device):
            network = build(
                recipe, inputs[0].shape[1], target.width, fourier_basis(recipe, graph)
            ).to(device)
            outcome = train(
                network,
                adam(network, recipe.learning_rate, recipe.weight_decay),
                lambda: [loss(network(graph, *inputs).index_select(0, picked), truth)],
                lambda: target.merit(target.decode(network(graph, *inputs)[checked]), y[held]),
                epochs=epochs,
                patience=patience,
                deadline=until,
                title=title,
            )
        return network, recipe, outcome

    attempts, stops = [], []
    for index, recipe in enumerate(recipes):
        share = (deadline - time.monotonic()) / (len(recipes) - index)
        title = f"Training {recipe.model} ({index + 1} of {len(recipes)})"
        try:
            attempts.append(attempt(recipe, title, time.monotonic() + share))
            stops.append(attempts[-1][2].stopped)
        except KeyboardInterrupt:
            if not attempts:
                raise
            stops.append("interrupted")
        if "interrupted" in stops or time.monotonic() >= deadline:
            break
    release_idle()
    network, recipe, outcome = max(
        attempts, key=lambda each: each[2].score + _PORTABLE_BONUS * (each[1].inputs == "structure")
    )
    with torch.no_grad():
        target.calibrate(target.decode(network(graph, *tensors[recipe.inputs])[checked]), y[held])
    return network, recipe, report_stop(outcome, stops)
