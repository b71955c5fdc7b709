"""A network's weights as the plain arrays that a run stores."""

from __future__ import annotations

import torch

from edgewise.runs.folder import Arrays


def weights_of(network: torch.nn.Module, prefix: str = "") -> Arrays:
    return {key: value.cpu().numpy() for key, value in network.state_dict(prefix=prefix).items()}


def load_weights(network: torch.nn.Module, weights: Arrays, prefix: str = "") -> None:
    """Leaves the network in evaluation mode."""
    network.load_state_dict({k: torch.tensor(weights[prefix + k]) for k in network.state_dict()})
    network.eval()
