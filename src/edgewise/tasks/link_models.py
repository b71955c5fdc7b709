"""Which link model serves which kind of graph, and the settings that each takes."""

from __future__ import annotations

from typing import Any

import torch

from edgewise._feedback import (
    EdgewiseError,
    flag,
    notice,
    require_choice,
    require_count,
    require_positive,
    require_share,
)
from edgewise.links.edges import Links
from edgewise.tasks.link_encoder import Encoded
from edgewise.tasks.link_factors import Ease, Walks
from edgewise.tasks.link_learner import Learner
from edgewise.tasks.link_network import DECODERS
from edgewise.tasks.link_vectors import ComplEx, LightGcn
from edgewise.training.networks import MODELS, WITHOUT_WEIGHTS

LEARNERS: dict[str, type[Learner]] = dict.fromkeys(MODELS, Encoded)
LEARNERS |= {"node2vec": Walks, "ease": Ease, "lightgcn": LightGcn, "complex": ComplEx}
SETTINGS = sorted({name for kind in LEARNERS.values() for name in kind.defaults})


def check_settings(model: str | None, given: dict[str, Any]) -> None:
    """What can be refused before any file is read. A recipe checks an encoder's own settings."""
    require_choice("model", model or "gcn", LEARNERS)
    if model == "spectral":
        raise EdgewiseError(
            "A spectral model's basis belongs to one graph, so no edge can be hidden from it. Use "
            "--model cheb or poly."
        )
    require_choice("decoder", given.get("decoder", "dot"), DECODERS)
    for name, most in {
        "hidden": 2048,
        "depth": 1024,
        "epochs": 2**31 - 1,
        "patience": 2**31 - 1,
    }.items():
        require_count(name, given.get(name, 1), most=most)
    for name in ("learning_rate", "p", "q"):
        require_positive(name, given.get(name, 1))
    require_share("weight_decay", given.get("weight_decay", 0))


def choose_learner(
    model: str | None, given: dict[str, Any], known: Links, seed: int, device: torch.device
) -> Learner:
    space = known.space
    usual = "ease" if space.two_sided and "decoder" not in given else "gcn"
    model = model or ("complex" if space.typed else usual)
    if space.typed != (model == "complex"):
        raise EdgewiseError(
            "--model complex and --relation-column go together: no other model uses types."
        )
    if model in ("ease", "lightgcn") and not space.two_sided:
        raise EdgewiseError(f"{model} is for two-sided graphs. Pass --bipartite if this is one.")
    kind = LEARNERS[model]
    if unused := sorted(given.keys() - kind.defaults.keys()):
        raise EdgewiseError(f"{flag(unused[0])} has no meaning for --model {model}.")
    if known.weights is not None and model in (*WITHOUT_WEIGHTS, "complex", "mlp"):
        notice(f"{model} cannot use the edges' weights.")
    return kind(model, given, seed, device)
