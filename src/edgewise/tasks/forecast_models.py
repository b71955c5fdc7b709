"""The forecasting network and its baselines: how each is trained, run and scored."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise.graph import Graph
from edgewise.graph.derive import symmetric_matrix
from edgewise.tasks.forecast_windows import ROWS_PER_BATCH, Batch, Frame, Windows, spaced
from edgewise.tasks.target import COVERAGE
from edgewise.training.forecast_networks import ForecastNetwork, ForecastRecipe
from edgewise.training.loop import Outcome, train
from edgewise.training.schedule import Schedule

OURS, NO_GRAPH = "network", "without the graph"
BASELINES = ("last value", "seasonal mean", "ridge", NO_GRAPH)
# An epoch of a long series is a sample of its windows.
_MOST_STEPS = 100
_FEWEST_STEPS = 8
_ROWS_CHECKED = 60_000
_ERRORS_KEPT = 500_000


@dataclass
class Models:
    """`ridge` is (regressors, steps ahead). `networks` has `OURS` and `NO_GRAPH`."""

    graph: Graph
    frame: Frame
    recipe: ForecastRecipe
    ridge: np.ndarray
    networks: dict[str, ForecastNetwork] = field(default_factory=dict)
    margins: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self._arcs = self.graph
        if self.recipe.model == "cheb" and self.graph.directed:
            self._arcs = Graph.from_scipy(symmetric_matrix(self.graph))

    def add_network(self, name: str) -> ForecastNetwork:
        window, horizon = self.frame.window, self.frame.horizon
        widths = (3 * window + 2 * horizon, 4 * len(self.frame.periods), horizon)
        self.networks[name] = ForecastNetwork(self.recipe, self._arcs, widths, name == OURS)
        return self.networks[name]

    def forecast(self, name: str, batch: Batch) -> Tensor:
        """In standard units."""
        if name == "last value":
            return batch.past[..., -1:].expand(-1, -1, self.frame.horizon)
        if name == "seasonal mean":
            return batch.season[..., self.frame.window :]
        linear = batch.regressors() @ torch.tensor(self.ridge, device=batch.past.device)
        if name == "ridge":
            return linear
        x = torch.cat([batch.past, 1 - batch.known, batch.season, linear], 2)
        return linear + self.networks[name].to(x.device)(self._arcs, x, batch.calendar)

    def _loss(self, name: str, batch: Batch) -> Tensor:
        """Half absolute and half squared, and each node's errors count as they do in its units."""
        known = ~batch.ahead.isnan()
        sizes = batch.past.new_tensor(self.frame.deviations / self.frame.deviations.mean())
        errors = (
            (self.forecast(name, batch) - batch.ahead.nan_to_num()) * known * sizes[:, None, None]
        )
        return (errors.abs() + errors.square()).sum() / known.sum().clamp_min(1)

    def fit_network(
        self, name: str, windows: Windows, parts: dict[str, range], epochs: int, **stops: Any
    ) -> Outcome:
        """One that cannot better the ridge on the validation steps is left as the ridge."""
        network, nodes = self.add_network(name).to(windows.device), self.graph.num_nodes
        checked = list(windows.groups(spaced(parts["validation"], nodes, _ROWS_CHECKED)))
        starts, recipe = parts["train"], self.recipe
        size = max(min(ROWS_PER_BATCH // nodes, len(starts) // _FEWEST_STEPS), 1)
        steps = min(len(starts) // size, _MOST_STEPS)
        schedule = Schedule(network, recipe, steps * epochs, stops["deadline"])

        def losses() -> Iterator[Tensor]:
            picks = starts.start + torch.randperm(len(starts))[: steps * size].numpy()
            for group in picks.reshape(steps, size):
                schedule.advance()
                yield self._loss(name, windows.cut(group))

        def merit(name: str = name) -> float:
            return -sum(float(self._loss(name, windows.cut(g))) * len(g) for g in checked)

        title = f"Training the {OURS}" + f" {NO_GRAPH}" * (name != OURS)
        outcome = train(
            network, schedule.optimizer, losses, merit, epochs=epochs, title=title, **stops
        )
        if outcome.score < merit("ridge"):
            outcome.best_epoch = 0
            for weights in network.decoder.parameters():
                weights.data.zero_()
        return outcome

    def _errors(self, names: Any, windows: Windows, starts: np.ndarray) -> Iterator[np.ndarray]:
        """For each batch, (models, nodes, windows, steps ahead) in the user's units."""
        for group in windows.groups(starts):
            batch = windows.cut(group)
            with torch.no_grad():
                found = [self.frame.in_units(self.forecast(name, batch)) for name in names]
            yield np.abs(np.array(found) - windows.truth(group))

    def scores(self, windows: Windows, starts: range) -> dict[str, dict[str, Any]]:
        """Each model's errors over every window, pooled and by step."""
        names = [name for name in (OURS, *BASELINES) if name != NO_GRAPH or name in self.networks]
        sums, covered = np.zeros((3, len(names), self.frame.horizon)), 0
        for errors in self._errors(names, windows, np.arange(starts.start, starts.stop)):
            sums += [np.nansum(each, (1, 2)) for each in (~np.isnan(errors), errors, errors**2)]
            covered += int((errors[0] <= self.margins[:, None]).sum())

        def pair(count: float, plain: float, squares: float) -> dict[str, float | None]:
            if not count:
                return {"mae": None, "rmse": None}
            return {"mae": float(plain / count), "rmse": math.sqrt(squares / count)}

        found = {
            name: pair(*own.sum(1)) | {"steps": [pair(*step) for step in own.T]}
            for name, own in zip(names, sums.swapaxes(0, 1), strict=True)
        }
        count = sums[0, 0].sum()
        return found | {OURS: found[OURS] | {"coverage": float(covered / count) if count else None}}

    def fit_margins(self, windows: Windows, starts: range) -> None:
        """(nodes, steps ahead): the error that `COVERAGE` of the validation values stay within.

        One node has too few errors for a quantile, so they are pooled in units of each one's mean.
        """
        nodes, horizon = self.graph.num_nodes, self.frame.horizon
        picks = spaced(starts, nodes, _ERRORS_KEPT // horizon)
        errors = np.concatenate([each[0] for each in self._errors([OURS], windows, picks)], axis=1)
        counts, deviations = (~np.isnan(errors)).sum((1, 2)), self.frame.deviations
        # As if each node had a few more windows with the usual error for its spread.
        usual = np.nanmean(errors / deviations[:, None, None]) * deviations + 1e-300
        sizes = (np.nansum(errors, (1, 2)) + 5 * horizon * usual) / (counts + 5 * horizon)
        scaled = (errors / sizes[:, None, None]).reshape(-1, horizon)
        scaled[0] = np.where(np.isnan(scaled).all(0), np.nanmax(scaled), scaled[0])
        self.margins = sizes[:, None] * np.nanquantile(scaled, COVERAGE, axis=0, method="higher")
