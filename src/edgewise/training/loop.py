"""Gradient descent with early stopping."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor, nn

from edgewise._feedback import EdgewiseError, notice, progress

STOP_NOTICES = {
    "interrupted": "Interrupted. Keeping the best model so far.",
    "time limit": "Reached the time limit. Keeping the best model so far.",
    "diverged": "Training diverged. Keeping the best model so far. Lower --learning-rate.",
}


@dataclass
class Outcome:
    """`stopped` is "converged", "epochs", "time limit", "interrupted" or "diverged"."""

    score: float = -math.inf
    best_epoch: int = 0
    epochs: int = 0
    stopped: str = "epochs"


def report_stop(outcome: Outcome, stops: Collection[str] = ()) -> dict[str, Any]:
    """Says so if training, or any of the run's other `stops`, was cut short. Returns its record."""
    outcome.stopped = next((stop for stop in STOP_NOTICES if stop in stops), outcome.stopped)
    if outcome.stopped in STOP_NOTICES:
        notice(STOP_NOTICES[outcome.stopped])
    return {name: value for name, value in asdict(outcome).items() if name != "score"}


def _flush_vanishing(optimizer: torch.optim.Optimizer) -> None:
    """Weight decay shrinks unused weights into denormal floats, which slow a CPU many times."""
    for parameter, state in optimizer.state.items():
        for values in (parameter.data, state["exp_avg"]) if "exp_avg" in state else ():
            torch.hardshrink(values, 1e-12, out=values)


def adam(model: nn.Module, learning_rate: float, weight_decay: float) -> torch.optim.Adam:
    return torch.optim.Adam(
        model.parameters(), learning_rate, weight_decay=weight_decay, fused=True
    )


def train(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    losses: Callable[[], Iterable[Tensor]],
    validate: Callable[[], float],
    *,
    epochs: int,
    patience: int,
    deadline: float = math.inf,
    title: str = "Training",
) -> Outcome:
    """Leaves in `model`, in evaluation mode, the weights that scored highest, even after Ctrl-C.

    Args:
        losses: yields the loss of each batch of one epoch.
        validate: the score on validation data. Higher is better.
        deadline: on the `time.monotonic` clock. One step always runs.
    """
    outcome, best = Outcome(), None
    try:
        with progress(title, epochs) as show:
            for epoch in range(1, epochs + 1):
                model.train()
                for loss in losses():
                    optimizer.zero_grad()
                    loss.backward()
                    optimizer.step()
                    if time.monotonic() >= deadline:
                        break
                if epoch % 8 == 0:
                    _flush_vanishing(optimizer)
                model.eval()
                with torch.no_grad():
                    score = validate()
                outcome.epochs = epoch
                if score > outcome.score:
                    best = {name: value.clone() for name, value in model.state_dict().items()}
                    outcome.score, outcome.best_epoch = score, epoch
                show(epoch, f"best at epoch {outcome.best_epoch}")
                reasons = {
                    "diverged": not math.isfinite(score),
                    "converged": epoch - outcome.best_epoch >= patience,
                    "time limit": time.monotonic() >= deadline,
                }
                if any(reasons.values()):
                    outcome.stopped = max(reasons, key=reasons.__getitem__)
                    break
    except KeyboardInterrupt:
        if best is None:
            raise
        outcome.stopped = "interrupted"
    if best is None:
        raise EdgewiseError("Training diverged in its first epoch. Lower --learning-rate.")
    model.load_state_dict(best)
    model.eval()
    return outcome
