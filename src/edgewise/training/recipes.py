"""The settings that a node model is built and trained with."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from edgewise import nn
from edgewise._feedback import (
    EdgewiseError,
    require_choice,
    require_count,
    require_positive,
    require_share,
)
from edgewise.graph import Graph
from edgewise.nn._linear import Features

MODELS = ("gcn", "sage", "gat", "mlp")
# Inputs are dropped only where there are so many that no single one is vital.
_WIDE = 64


class _OwnFeatures(torch.nn.Module):
    """A layer that ignores the graph."""

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        self.linear = nn.Linear(in_features, out_features)

    def forward(self, graph: Graph, x: Features) -> Tensor:
        return self.linear(x)


@dataclass(frozen=True)
class Recipe:
    """`inputs` is "own" features, or for nodes with none "structure", "vectors" or "both"."""

    model: str
    inputs: str = "own"
    hidden: int = 64
    depth: int = 2
    heads: int = 4
    dropout: float = 0.5
    input_dropout: float = 0.0
    residual: bool = False
    norm: str = "none"
    learning_rate: float = 0.01
    weight_decay: float = 0.0

    def __post_init__(self) -> None:
        require_choice("model", self.model, MODELS)
        require_count("hidden", self.hidden, most=16_384)
        require_count("depth", self.depth, most=1024)
        require_count("heads", self.heads)
        require_share("dropout", self.dropout)
        require_positive("learning_rate", self.learning_rate)
        require_share("weight_decay", self.weight_decay)
        if self.model == "gat" and self.hidden % self.heads:
            raise EdgewiseError(
                f"hidden is {self.hidden}, which {self.heads} heads cannot share equally. Change "
                "--hidden or --heads."
            )

    def build(self, in_features: int, out_features: int) -> torch.nn.Module:
        attend = partial(nn.GAT, dropout=0.0 if self.residual else self.dropout)
        layers: dict[str, Any] = {
            "gcn": nn.GCN,
            "sage": nn.SAGE,
            "gat": partial(attend, heads=self.heads),
            "mlp": _OwnFeatures,
        }
        return nn.Stack(
            layers[self.model],
            in_features,
            self.hidden,
            out_features,
            self.depth,
            last=attend if self.model == "gat" else None,
            activation="elu" if self.model == "gat" else "relu",
            dropout=self.dropout,
            input_dropout=self.input_dropout,
            residual=self.residual,
            norm=self.norm,
        )


def candidates(
    model: str, widths: dict[str, int], labels: int, given: dict[str, Any]
) -> list[Recipe]:
    """The recipes to choose among on validation data, with the user's own settings in each.

    Few labels and like neighbours call for a plain, strongly regularised model. Many labels, or
    nodes that differ from their neighbours, call for residuals, which keep a node's own features.
    `widths` has the number of features for each kind of input that is on offer.
    """
    given = {name: value for name, value in given.items() if value is not None}
    if "heads" in given and model != "gat":
        raise EdgewiseError(
            f"--heads is for attention, which {model} has none of. Use --model gat."
        )
    # Weight decay acts as a prior, which counts for less as the labels grow in number.
    plain = Recipe(model, dropout=0.6, weight_decay=min(0.01, 0.7 / labels))
    residual = Recipe(model, dropout=0.3, residual=True, norm="layer")
    offers = {
        "own": [plain, residual],
        "vectors": [plain],
        "both": [residual],
        "structure": [residual],
    }
    recipes = [replace(r, inputs=inputs, **given) for inputs in widths for r in offers[inputs]]
    recipes = [replace(r, input_dropout=r.dropout * (widths[r.inputs] >= _WIDE)) for r in recipes]
    return list(dict.fromkeys(recipes))
