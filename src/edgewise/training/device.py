"""Where, and from which seed, a model is trained."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from edgewise._feedback import EdgewiseError


def usable_device(name: str) -> torch.device:
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError):  # Each back end fails in its own way.
        raise EdgewiseError(
            f"The device {name!r} is unknown or not available here. Use cpu, or cuda with a GPU "
            "and a CUDA build of torch."
        ) from None
    return torch.device(name)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seeds torch, and afterwards gives the caller's random state back."""
    others = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(others, device_type=device.type):
        torch.manual_seed(seed)
        yield
