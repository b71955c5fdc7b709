"""The settings that a network of layers is built and trained with."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from edgewise._feedback import (
    EdgewiseError,
    require_choice,
    require_count,
    require_positive,
    require_share,
)
from edgewise.training.networks import MODELS, NOT_STACKED, WITH_EDGE_FEATURES, WITH_HEADS

RECIPE_SETTINGS = (
    *("hidden", "depth", "heads", "dropout", "residual", "norm"),
    *("learning_rate", "weight_decay", "degree", "eigenvectors"),
)
# Inputs are dropped only where there are so many that no single one is vital.
_WIDE = 64
_ONLY_FOR = {"heads": WITH_HEADS, "degree": ("cheb", "poly"), "eigenvectors": ("spectral",)}
_STACKED = tuple(model for model in MODELS if model not in NOT_STACKED)
_DEPTHS = {"appnp": 10, "gcnii": 16, "jk": 4}


@dataclass(frozen=True)
class Recipe:
    """`inputs` is "own" features, or for nodes with none "structure", "vectors" or "both".

    `edge_features` and `positions` count the columns of each.
    """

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
    degree: int = 2
    eigenvectors: int | None = None
    edge_features: int = 0
    positions: int = 0

    def __post_init__(self) -> None:
        require_choice("model", self.model, MODELS)
        require_count("hidden", self.hidden, most=16_384)
        require_count("depth", self.depth, most=1024)
        require_count("heads", self.heads)
        require_count("degree", self.degree, most=1024)
        require_count("eigenvectors", 1 if self.eigenvectors is None else self.eigenvectors)
        require_share("dropout", self.dropout)
        require_positive("learning_rate", self.learning_rate)
        require_share("weight_decay", self.weight_decay)
        if self.model in WITH_HEADS and self.hidden % self.heads:
            raise EdgewiseError(
                f"hidden is {self.hidden}, which {self.heads} heads cannot share equally. Change "
                "--hidden or --heads."
            )
        if self.edge_features and self.model not in WITH_EDGE_FEATURES:
            raise EdgewiseError(
                f"{self.model} cannot use edge features. Choose a --model that can: "
                f"{', '.join(WITH_EDGE_FEATURES)}."
            )
        if bool(self.positions) != (self.model == "egnn"):
            raise EdgewiseError(
                "--model egnn and --positions go together. Give --positions for each coordinate."
            )


def _base(model: str, given: dict[str, Any]) -> Recipe:
    """The model's own shape. A setting that it has no use for is refused."""
    users = _ONLY_FOR | dict.fromkeys(("residual", "norm"), _STACKED)
    for name in sorted(given.keys() & users.keys()):
        if model in MODELS and model not in users[name]:
            hint = (
                "Its form is fixed"
                if name not in _ONLY_FOR
                else f"It is for {' and '.join(users[name])}"
            )
            raise EdgewiseError(f"--{name} has no meaning for {model}. {hint}.")
    base = Recipe(model, depth=_DEPTHS.get(model, 2), positions=given.get("positions", 0))
    return replace(base, degree=10) if model == "poly" else base


def link_recipe(model: str, width: int, sees_paths: bool, given: dict[str, Any]) -> Recipe:
    """For an encoder of nodes that have `width` features of their own.

    Where the decoder counts paths itself, the encoder has less to do: without features it can be
    narrow, and with them one step of GCN validates as well as two.
    """
    hidden = 32 if sees_paths and not width else 128
    recipe = replace(_base(model, given), hidden=hidden, dropout=0.3 if width else 0.0)
    if model == "gcn" and sees_paths and width:
        recipe = replace(recipe, depth=1)
    recipe = replace(recipe, **given)
    return replace(recipe, input_dropout=0.5 * (width >= _WIDE and recipe.dropout > 0))


def candidates(
    model: str, widths: dict[str, int], labels: int, given: dict[str, Any]
) -> list[Recipe]:
    """The recipes to choose among on validation data, with the user's own settings in each.

    Few labels and like neighbours call for a plain, strongly regularised model. Many labels, or
    nodes that differ from their neighbours, call for residuals, which keep a node's own features.
    `widths` has the number of features for each kind of input that is on offer.
    """
    given = {name: value for name, value in given.items() if value is not None}
    base = _base(model, given)
    # Weight decay acts as a prior, which counts for less as the labels grow in number.
    plain = replace(base, dropout=0.6, weight_decay=min(0.01, 0.7 / labels))
    residual = replace(base, dropout=0.3)
    if model not in NOT_STACKED:
        residual = replace(residual, residual=True, norm="layer")
    if model == "gin" and given.get("edge_features") and widths.get("own", 0) >= _WIDE:
        plain = (
            residual  # A plain first layer would make each arc's features as wide as the nodes'.
        )
    offers = {
        "own": [plain, residual],
        "vectors": [plain],
        "both": [residual],
        "structure": [residual],
    }
    recipes = [replace(r, inputs=inputs, **given) for inputs in widths for r in offers[inputs]]
    recipes = [replace(r, input_dropout=r.dropout * (widths[r.inputs] >= _WIDE)) for r in recipes]
    return list(dict.fromkeys(recipes))
