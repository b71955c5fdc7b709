"""The settings that a network for whole graphs is built and trained with."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

from edgewise._feedback import (
    EdgewiseError,
    flag,
    require_choice,
    require_count,
    require_positive,
    require_share,
)

GRAPH_MODELS = ("gin", "gcn", "sage", "gat", "mpnn", "diffpool", "egnn", "wl")
READOUTS = ("sum", "mean", "max", "attention")
GRAPH_SETTINGS = (
    *("hidden", "depth", "heads", "readout", "dropout", "learning_rate", "weight_decay"),
    *("epochs", "batch_size", "ensemble"),
)
# Up to three networks are averaged, as long as they pass no more nodes than this in all.
_ENSEMBLE_WORK = 5e6
# A point has this many times the work of a node, as its messages are made arc by arc.
_SPATIAL_COST = 5


@dataclass(frozen=True)
class GraphRecipe:
    """`readout` may join several names by +. `clusters` is DiffPool's first level."""

    model: str
    hidden: int = 64
    depth: int = 4
    heads: int = 4
    readout: str = "sum+mean"
    dropout: float = 0.1
    learning_rate: float = 0.003
    weight_decay: float = 0.01
    epochs: int = 60
    batch_size: int = 64
    ensemble: int = 1
    clusters: int = 8

    def __post_init__(self) -> None:
        require_choice("model", self.model, GRAPH_MODELS)
        for part in str(self.readout).split("+"):
            require_choice("readout", part, READOUTS)
        require_count("hidden", self.hidden, most=4096)
        require_count("depth", self.depth, most=100)
        require_count("ensemble", self.ensemble, most=100)
        for name in ("heads", "epochs", "batch_size"):
            require_count(name, getattr(self, name))
        require_share("dropout", self.dropout)
        require_share("weight_decay", self.weight_decay)
        require_positive("learning_rate", self.learning_rate)
        if self.model == "gat" and self.hidden % self.heads:
            raise EdgewiseError(
                f"hidden is {self.hidden}, which {self.heads} heads cannot share equally. Change "
                "--hidden or --heads."
            )


def graph_recipe(
    model: str,
    given: dict[str, Any],
    graphs: int = 1,
    size: float = 1,
    *,
    described: bool = False,
    folded: bool = False,
) -> GraphRecipe:
    """For that many training `graphs` of mean `size`, with the user's own settings.

    Molecules that are `described` need fewer steps, as their descriptors do half of the work. A run
    that is `folded` is an ensemble already.
    """
    given = {name: value for name, value in given.items() if value is not None}
    for name in given:
        if (model == "wl" and name != "depth") or (name == "heads" and model != "gat"):
            raise EdgewiseError(f"{flag(name)} has no meaning for {model}.")
    recipe = GraphRecipe(model, clusters=min(max(math.ceil(size / 4), 2), 32))
    steps, nodes = 1800, graphs * size
    if model == "egnn":
        recipe = replace(recipe, depth=3, dropout=0.0, batch_size=32, learning_rate=0.002)
        steps, nodes = 8000, nodes * _SPATIAL_COST
    else:
        if described:
            steps, recipe = 700, replace(recipe, dropout=0.2)
        if not 256 <= graphs < 2048:
            larger = replace(recipe, batch_size=128, learning_rate=0.005)
            recipe = replace(recipe, batch_size=32) if graphs < 256 else larger
    recipe = replace(recipe, **given)
    least = 16 if model == "egnn" else 20
    epochs = given.get("epochs", min(max(steps // -(-graphs // recipe.batch_size), least), 70))
    networks = 1 if folded else min(max(int(_ENSEMBLE_WORK / (epochs * nodes)), 1), 3)
    return replace(recipe, epochs=epochs, ensemble=given.get("ensemble", networks))
