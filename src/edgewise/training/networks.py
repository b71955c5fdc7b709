"""The network behind each name that `--model` takes."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from edgewise import nn
from edgewise.graph import Graph
from edgewise.nn._linear import Features
from edgewise.ops import activate, linear
from edgewise.runs.folder import Arrays
from edgewise.spectral import Spectrum, eigenpairs, tikhonov
from edgewise.spectral._polynomials import chebyshev_series

if TYPE_CHECKING:
    from edgewise.training.recipes import Recipe

MODELS = (
    *("gcn", "sage", "sage-max", "sage-lstm", "gat", "gatv2", "gin", "mpnn"),
    *("appnp", "gcnii", "jk", "egnn", "cheb", "poly", "spectral", "mlp"),
)
WITH_HEADS = ("gat", "gatv2")
WITH_EDGE_FEATURES = ("gat", "gatv2", "gin", "mpnn", "egnn")
WITHOUT_WEIGHTS = ("sage-max", "sage-lstm")
# These have residuals of their own, and no place for a norm.
NOT_STACKED = ("gcnii", "egnn")
_EIGENVECTORS = 128


class _OwnFeatures(torch.nn.Module):
    """A layer that ignores the graph."""

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        self.linear = nn.Linear(in_features, out_features)

    def forward(self, graph: Graph, x: Features) -> Tensor:
        return self.linear(x)


class _Propagated(torch.nn.Module):
    """Predict from each node's own features, then spread the predictions."""

    def __init__(self, own: torch.nn.Module, spread: torch.nn.Module) -> None:
        super().__init__()
        self.own, self.spread = own, spread

    def forward(self, graph: Graph, x: Features) -> Tensor:
        return self.spread(graph, self.own(graph, x))


class _OwnAndGlobal(torch.nn.Module):
    """A spectral convolution beside the node's own features, which the low eigenvectors blur."""

    def __init__(self, spectrum: Any, in_features: int, out_features: int) -> None:
        super().__init__()
        self.root = nn.Linear(in_features, out_features)
        self.linear = nn.Linear(in_features, out_features, bias=False)
        self.convolution = nn.SpectralConv(spectrum)

    def forward(self, graph: Graph, x: Features) -> Tensor:
        return self.root(x, add=self.convolution(graph, self.linear(x)))


def _low_pass(degree: int) -> nn.PolynomialFilter:
    """It starts near personalised PageRank, from where it may learn to pass any band."""
    layer = nn.PolynomialFilter(degree)
    weights = chebyshev_series(tikhonov(9), 2, samples=max(degree, 1))[: degree + 1, None]
    layer.weight.data = torch.tensor(weights, dtype=torch.float32)
    return layer


class _Spatial(torch.nn.Module):
    """EGNN layers, with the first columns of x as the positions."""

    def __init__(self, recipe: Recipe, in_features: int, out_features: int) -> None:
        super().__init__()
        self.dimensions, self.dropout = recipe.positions, recipe.dropout
        self.encoder = nn.Linear(in_features, recipe.hidden)
        self.layers = torch.nn.ModuleList(
            nn.EGNN(recipe.hidden, edge_features=recipe.edge_features, move=False)
            for _ in range(recipe.depth)
        )
        self.decoder = nn.Linear(recipe.hidden, out_features)

    def forward(self, graph: Graph, x: Features, *edge_x: Tensor) -> Tensor:
        # Products pick the columns, as sparse features cannot be sliced.
        weight = self.encoder.weight
        picks = torch.eye(self.dimensions, weight.shape[1], device=weight.device)
        positions, h = linear(x, picks), linear(x, weight * (1 - picks.sum(0)), self.encoder.bias)
        for layer in self.layers:
            h, _ = layer(graph, h, positions, *edge_x)
        return self.decoder(activate(h, "identity", self.dropout, self.training))


def fourier_basis(recipe: Recipe, graph: Graph, saved: Arrays | None = None) -> Spectrum | None:
    """What "spectral" is built on. Where `saved` weights are to be loaded, they bring the basis."""
    if recipe.model != "spectral":
        return None
    count = recipe.eigenvectors or min(_EIGENVECTORS, graph.num_nodes)
    if saved is not None:
        return Spectrum(graph, "regularized", np.zeros(count), np.zeros((graph.num_nodes, count)))
    return graph._cached(("basis", count), lambda: eigenpairs(graph, count, "regularized"))


def build(
    recipe: Recipe, in_features: int, out_features: int, spectrum: Spectrum | None
) -> torch.nn.Module:
    """Called as `network(graph, x)`, with `edge_x` too if the recipe has edge features."""
    model, hidden, edges = recipe.model, recipe.hidden, recipe.edge_features
    sizes = (in_features, hidden, out_features)
    dropouts: dict[str, Any] = {"dropout": recipe.dropout, "input_dropout": recipe.input_dropout}
    if model == "egnn":
        return _Spatial(recipe, in_features, out_features)
    if model == "gcnii":
        return nn.GCNIIStack(*sizes, recipe.depth, **dropouts)
    attend = partial(
        nn.GATv2 if model == "gatv2" else nn.GAT,
        edge_features=edges,
        dropout=0.0 if recipe.residual else recipe.dropout,
    )
    layers: dict[str, Any] = {
        **dict.fromkeys(("gcn", "jk"), nn.GCN),
        **dict.fromkeys(WITH_HEADS, partial(attend, heads=recipe.heads)),
        **dict.fromkeys(("mlp", "appnp", "poly"), _OwnFeatures),
        "sage": nn.SAGE,
        "cheb": partial(nn.Cheb, degree=recipe.degree),
        "spectral": partial(_OwnAndGlobal, spectrum),
        "sage-max": partial(nn.SAGE, aggregator="max", summary_features=hidden),
        "sage-lstm": partial(nn.SAGE, aggregator="lstm", summary_features=hidden),
        "gin": partial(nn.GIN, hidden=hidden, edge_features=edges),
        "mpnn": partial(nn.MPNN, hidden=hidden, edge_features=edges),
    }
    stack = nn.Stack(
        layers[model],
        *sizes,
        2 if model == "appnp" else recipe.depth,
        last=attend if model in WITH_HEADS and not recipe.residual else None,
        activation="elu" if model in WITH_HEADS else "relu",
        residual=recipe.residual,
        norm=recipe.norm,
        jumping="concat" if model == "jk" else None,
        **dropouts,
    )
    if model == "poly":
        return _Propagated(stack, _low_pass(recipe.degree))
    return _Propagated(stack, nn.APPNP(recipe.depth)) if model == "appnp" else stack
