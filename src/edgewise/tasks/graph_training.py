"""Trains and runs one network on batches of graphs."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from edgewise.features.graph_encoder import Encoded
from edgewise.features.matrix import Matrix, as_dense
from edgewise.tasks.target import Loss
from edgewise.training.graph_networks import Batch, GraphNetwork
from edgewise.training.graph_recipes import GraphRecipe
from edgewise.training.loop import Outcome, train
from edgewise.training.schedule import Schedule

_PENALTY = 0.01
# Predictions are made about this many nodes and arcs at a time.
_ROWS_AT_ONCE = 16_000


def cut(encoded: Encoded, picks: np.ndarray, device: torch.device) -> Batch:
    part = encoded.graphs[picks]
    nodes, arcs = part.node_data["row"], part.edge_data["row"]

    def rows(values: Matrix, chosen: np.ndarray) -> Tensor:
        taken = values.take(chosen, 0) if isinstance(values, np.ndarray) else values[chosen]
        return torch.from_numpy(as_dense(taken)).to(device)

    return Batch(
        part.graph,
        rows(encoded.x, nodes),
        rows(encoded.edge_x, arcs) if encoded.edge_x.shape[1] else None,
        rows(encoded.whole, picks),
        None if encoded.positions is None else rows(encoded.positions, nodes),
        None if encoded.slots is None else rows(encoded.slots, nodes),
    )


def in_batches(encoded: Encoded, picks: np.ndarray, device: torch.device) -> Iterator[Batch]:
    graphs = encoded.graphs
    work = np.cumsum(np.diff(graphs.graph.offsets + graphs._arc_offsets)[picks]) // _ROWS_AT_ONCE
    return (cut(encoded, own, device) for own in np.split(picks, np.flatnonzero(np.diff(work)) + 1))


def run(network: GraphNetwork, batches: Iterator[Batch] | list[Batch], part: int = 0) -> Tensor:
    """The outputs, or as part 1 the vectors."""
    with torch.no_grad():
        return torch.cat([network(batch)[part] for batch in batches])


def train_network(
    network: GraphNetwork,
    recipe: GraphRecipe,
    encoded: Encoded,
    sets: tuple[np.ndarray, np.ndarray],
    y: np.ndarray,
    loss: Loss,
    merit: Callable[[Tensor], float],
    *,
    device: torch.device,
    deadline: float,
    patience: int | None,
    title: str,
) -> Outcome:
    rows, checked = sets[0], list(in_batches(encoded, sets[1], device))
    count, truth = -(-len(rows) // recipe.batch_size), torch.tensor(y, device=device)
    schedule = Schedule(network, recipe, count * recipe.epochs, deadline)

    def losses() -> Iterator[Tensor]:
        # Batches of equal size: a short last one would upset the batch norms.
        for picks in np.array_split(rows[torch.randperm(len(rows)).numpy()], count):
            schedule.advance()
            output, _, penalty = network(cut(encoded, picks, device))
            yield loss(output, truth[picks]) + _PENALTY * penalty

    return train(
        network,
        schedule.optimizer,
        losses,
        lambda: merit(run(network, checked)),
        epochs=recipe.epochs,
        patience=patience or recipe.epochs,
        deadline=deadline,
        title=title,
    )
