"""Checks of symmetry, to run on layers of your own. Each raises an AssertionError.

A module is put in evaluation mode for the check. In float64 a check is far stricter.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise._feedback import EdgewiseError, require_choice, require_count
from edgewise.graph import Graph, derive
from edgewise.ops._checks import require_node_rows, require_rows, require_whole_graph

__all__ = [
    "assert_euclidean_equivariant",
    "assert_permutation_equivariant",
    "assert_permutation_invariant",
]

Model = Callable[..., Any]


@contextmanager
def _evaluating(model: Model) -> Iterator[None]:
    modes = {m: m.training for m in model.modules()} if isinstance(model, torch.nn.Module) else {}
    try:
        for module in modes:
            module.training = False
        yield
    finally:
        for module, training in modes.items():
            module.training = training


def _results(model: Model, *args: Any, **kwargs: Any) -> list[Tensor]:
    with _evaluating(model):
        found = model(*args, **kwargs)
    results = list(found) if isinstance(found, tuple | list) else [found]
    if not results or not all(isinstance(result, Tensor) for result in results):
        raise TypeError("The model must return a tensor, or a tuple of tensors.")
    return [result.detach() for result in results]


def _compare(
    found: list[Tensor], expected: list[Tensor], tolerance: float | None, change: str
) -> None:
    for index, (a, b) in enumerate(zip(found, expected, strict=True)):
        if not a.numel():
            continue
        limit = (1e-9 if a.dtype == torch.float64 else 1e-4) if tolerance is None else tolerance
        error = float(
            (a.double() - b.double()).abs().max() / b.double().abs().max().clamp_min(1e-30)
        )
        if not error <= limit:
            raise AssertionError(
                f"After {change}, result {index} is off by {error:.2g}, and the tolerance is "
                f"{limit:g}."
            )


def _permutations(
    model: Model,
    graph: Graph,
    inputs: Sequence[Tensor],
    edge_x: Tensor | None,
    trials: int,
    seed: int,
) -> Iterator[tuple[Tensor, list[Tensor], list[Tensor]]]:
    """For each trial: the old number of each new node, the results before, and those after."""
    require_whole_graph(graph, "the check")
    require_count("trials", trials)
    for index, rows in enumerate(inputs):
        require_rows(f"Input {index}", rows, graph.num_nodes, "node")
    edges = [] if edge_x is None else [edge_x]
    rng, before = np.random.default_rng(seed), _results(model, graph, *inputs, *edges)
    for _ in range(trials):
        nodes = np.lexsort((rng.random(graph.num_nodes), derive.graph_numbers(graph)))
        arcs = rng.permutation(graph.num_arcs)
        shuffled = derive.renumbered(
            derive.select_arcs(graph, arcs), nodes.argsort(), graph.ids[nodes]
        )
        arguments = [rows[nodes] for rows in inputs] + [rows[arcs] for rows in edges]
        after = _results(model, shuffled._replace(offsets=graph.offsets), *arguments)
        yield torch.from_numpy(nodes), before, after


def assert_permutation_equivariant(
    model: Model,
    graph: Graph,
    *inputs: Tensor,
    edge_x: Tensor | None = None,
    tolerance: float | None = None,
    trials: int = 3,
    seed: int = 0,
) -> None:
    """Renumbering the nodes and arcs must only reorder `model(graph, *inputs, edge_x)`.

    Args:
        inputs: tensors with a row for each node.
        tolerance: as a share of the largest entry: 1e-9 in float64, and otherwise 1e-4.
    """
    for nodes, before, after in _permutations(model, graph, inputs, edge_x, trials, seed):
        for result in before:
            require_rows("The model's result", result, graph.num_nodes, "node")
        _compare(after, [rows[nodes] for rows in before], tolerance, "renumbering the nodes")


def assert_permutation_invariant(
    model: Model,
    graph: Graph,
    *inputs: Tensor,
    edge_x: Tensor | None = None,
    tolerance: float | None = None,
    trials: int = 3,
    seed: int = 0,
) -> None:
    """Renumbering each graph's nodes must change nothing: the check for a read-out."""
    for _, before, after in _permutations(model, graph, inputs, edge_x, trials, seed):
        _compare(after, before, tolerance, "renumbering the nodes")


def assert_euclidean_equivariant(
    model: Model,
    graph: Graph,
    x: Tensor,
    positions: Tensor,
    edge_x: Tensor | None = None,
    *,
    velocities: Tensor | None = None,
    returns: Sequence[str] = ("invariant", "positions", "vectors"),
    tolerance: float | None = None,
    seed: int = 0,
) -> None:
    """A shift, a rotation and a reflection of the inputs must each act alike on the results.

    The model is called as `nn.EGNN` is.

    Args:
        returns: what each result is, in turn: "invariant" stays, "positions" follow, and "vectors",
            such as velocities and forces, turn but do not shift.
    """
    require_node_rows(graph, "positions", positions)
    returns = [returns] if isinstance(returns, str) else returns
    for kind in returns:
        require_choice("returns", kind, ("invariant", "positions", "vectors"))

    def results(turn: Tensor, shift: Tensor) -> list[Tensor]:
        named = {} if velocities is None else {"velocities": velocities @ turn}
        edges = [] if edge_x is None else [edge_x]
        return _results(model, graph, x, positions @ turn + shift, *edges, **named)

    rng, dimensions = np.random.default_rng(seed), positions.shape[-1]
    rotation = np.linalg.qr(rng.normal(size=(dimensions, dimensions)))[0]
    rotation[:, 0] *= np.linalg.det(rotation)
    still, zero, mirror = np.eye(dimensions), np.zeros(dimensions), rotation.copy()
    mirror[:, 0] *= -1
    before = results(positions.new_tensor(still), positions.new_tensor(zero))
    if len(before) > len(returns):
        raise EdgewiseError(f"The model has {len(before)} results. Say what each is in `returns`.")
    for index, (result, kind) in enumerate(zip(before, returns, strict=False)):
        if kind != "invariant" and result.shape[-1:] != (dimensions,):
            raise EdgewiseError(
                f"Result {index} has shape {tuple(result.shape)}, so cannot be {kind}. Check "
                "`returns`."
            )
    changes = {
        "a shift": (still, rng.normal(size=dimensions)),
        "a rotation": (rotation, zero),
        "a reflection": (mirror, zero),
    }
    for change, motion in changes.items():
        turn, shift = map(positions.new_tensor, motion)
        expected = [
            result if kind == "invariant" else result @ turn + shift * (kind == "positions")
            for result, kind in zip(before, returns, strict=False)
        ]
        _compare(results(turn, shift), expected, tolerance, change)
