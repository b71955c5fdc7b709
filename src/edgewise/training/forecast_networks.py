"""The network that corrects a linear forecast. Its tensors are (nodes, windows, width)."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import glu

from edgewise import nn
from edgewise._feedback import require_choice, require_count, require_positive, require_share
from edgewise.graph import Graph
from edgewise.ops import activate, aggregate

FORECAST_MODELS = ("diffusion", "cheb")
FORECAST_SETTINGS = (
    "model",
    "hidden",
    "depth",
    "degree",
    "dropout",
    "learning_rate",
    "weight_decay",
)


@dataclass(frozen=True)
class ForecastRecipe:
    model: str = "diffusion"
    hidden: int = 48
    depth: int = 2
    degree: int = 2
    dropout: float = 0.1
    learning_rate: float = 0.004
    weight_decay: float = 0.05

    def __post_init__(self) -> None:
        require_choice("model", self.model, FORECAST_MODELS)
        require_count("hidden", self.hidden, most=4096)
        require_count("depth", self.depth, most=100)
        require_count("degree", self.degree, most=100)
        require_share("dropout", self.dropout)
        require_share("weight_decay", self.weight_decay)
        require_positive("learning_rate", self.learning_rate)


def _by_rows(linear: nn.Linear, x: Tensor, add: Tensor | None = None) -> Tensor:
    """As one tall matrix, whose result is written into reused memory."""
    return linear(x.flatten(0, 1), None if add is None else add.flatten(0, 1)).unflatten(
        0, x.shape[:2]
    )


class _Diffusion(torch.nn.Module):
    """out = sum over k of P^k x W_k, along the arrows and against them (Li et al., 2018).

    P is the weighted mean over a node's neighbours. With degree 0 it ignores the graph.
    """

    def __init__(self, width: int, degree: int, directed: bool) -> None:
        super().__init__()
        self.root = nn.Linear(width, width)
        self.ways = torch.nn.ModuleList(
            torch.nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(degree))
            for _ in range(1 + directed)
        )

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        def reverse() -> Graph:
            return graph._replace(sources=graph.targets, targets=graph.sources)

        out = _by_rows(self.root, x)
        for against, linears in enumerate(self.ways):
            arrows, h = graph._cached("reverse", reverse) if against else graph, x
            for linear in linears.children():
                out = _by_rows(linear, h := aggregate(arrows, h, "mean"), out)  # type: ignore[arg-type]
        return out


class ForecastNetwork(torch.nn.Module):
    """A gated layer over each node's window, then residual graph layers, then all steps at once.

    Every window of a batch is a slice of each node's row, so one aggregation serves them all. The
    last map starts at zero, so training starts from the linear forecast.
    """

    def __init__(
        self, recipe: ForecastRecipe, graph: Graph, widths: tuple[int, int, int], linked: bool
    ) -> None:
        """`widths` are those of a node's window, of the calendar and of the forecast."""
        super().__init__()
        hidden, self.dropout, degree = recipe.hidden, recipe.dropout, recipe.degree * linked
        self.temporal = nn.Linear(widths[0], 2 * hidden)
        self.calendar = nn.Linear(widths[1], 2 * hidden, bias=False) if widths[1] else None
        self.vectors = torch.nn.Parameter(0.1 * torch.randn(graph.num_nodes, 1, 2 * hidden))
        self.layers = torch.nn.ModuleList(
            nn.Cheb(hidden, hidden, degree)
            if recipe.model == "cheb" and linked
            else _Diffusion(hidden, degree, graph.directed)
            for _ in range(recipe.depth)
        )
        self.updates = torch.nn.ModuleList(nn.Linear(hidden, hidden) for _ in self.layers)
        self.decoder = nn.Linear(hidden, widths[2])
        torch.nn.init.zeros_(self.decoder.weight)

    def forward(self, graph: Graph, x: Tensor, calendar: Tensor) -> Tensor:
        known = self.vectors if self.calendar is None else self.vectors + self.calendar(calendar)
        h = glu(_by_rows(self.temporal, x) + known)
        for layer, update in zip(self.layers, self.updates, strict=True):
            mixed = activate(layer(graph, h), "relu", self.dropout, self.training)
            h = _by_rows(update, mixed, h)  # type: ignore[arg-type]
        return _by_rows(self.decoder, h)
