"""The estimator that forecasts a series on each node of a graph."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Sequence
from dataclasses import KW_ONLY, asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import torch

from edgewise._feedback import (
    EdgewiseError,
    counted,
    inform,
    notice,
    require_count,
    require_positive,
    require_share,
)
from edgewise._kernels.threads import limit_threads
from edgewise.features.seasons import Season, usual_periods
from edgewise.graph import Graph
from edgewise.io.clock import Clock
from edgewise.io.network import read_inputs, similarities
from edgewise.io.series import Series, missing_marks, read_series
from edgewise.ops._buffers import release_idle
from edgewise.runs import Run, write_run
from edgewise.runs.graphs import pack_graph, unpack_graph
from edgewise.tasks.estimator import Estimator
from edgewise.tasks.forecast_inputs import by_name, shift_of, split_steps
from edgewise.tasks.forecast_models import BASELINES, NO_GRAPH, OURS, Models
from edgewise.tasks.forecast_windows import Frame, Windows
from edgewise.training.device import seeded, usable_device
from edgewise.training.forecast_networks import FORECAST_SETTINGS, ForecastRecipe
from edgewise.training.loop import Outcome, report_stop
from edgewise.training.weights import load_weights, weights_of

MOST_STEPS = 2000


@dataclass(eq=False, repr=False)
class Forecaster(Estimator):
    """Forecasts the next `horizon` steps on every node, from a window of all nodes' history.

    Args:
        window: the steps of history: 12 or the horizon, whichever is more, unless given.
        model: "diffusion", along and against the arrows, or "cheb", which ignores direction.
        period: the steps in a cycle, or a list of such. Dates bring days, weeks and years.
        missing: a value, or a list of values, that means "missing".
        distances: the graph's weights are distances, so that less is closer.
        degree: the hops that each of the `depth` graph layers reaches.
        epochs: the learning rate falls to zero over this many, and the best one is kept.
        valid_size, test_size: shares of the steps. The test is the last, and validation before it.

    Attributes:
        metrics_: MAE and RMSE, pooled and by step, beside those of the baselines.
        graph_, network_: the graph in the order of the series' columns, and the torch module.
    """

    horizon: int = 1
    _: KW_ONLY
    window: int | None = None
    model: str = "diffusion"
    period: float | Sequence[float] | None = None
    missing: Any = None
    distances: bool = False
    hidden: int | None = None
    depth: int | None = None
    degree: int | None = None
    dropout: float | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    epochs: int = 25
    patience: int | None = None
    time_limit: float | None = None
    valid_size: float = 0.1
    test_size: float = 0.2
    seed: int = 0
    threads: int | None = None
    device: str = "cpu"

    _command = "train forecast"

    def _checked_recipe(self) -> ForecastRecipe:
        require_count("horizon", self.horizon, most=MOST_STEPS)
        require_count("window", 1 if self.window is None else self.window, most=MOST_STEPS)
        require_count("epochs", self.epochs)
        require_count("patience", 1 if self.patience is None else self.patience)
        require_share("valid_size", self.valid_size)
        require_positive("valid_size", self.valid_size)
        require_share("test_size", self.test_size)
        self._check_common()
        given = {name: getattr(self, name) for name in FORECAST_SETTINGS}
        return ForecastRecipe(**{name: value for name, value in given.items() if value is not None})

    def _periods(self, clock: Clock, steps: int) -> list[float]:
        if self.period is None:
            return usual_periods(clock, steps)
        periods = np.atleast_1d(self.period).tolist()
        for period in periods:
            require_positive("period, in steps,", period)
            if not 2 <= period <= steps / 2:
                raise EdgewiseError(
                    f"--period is {period:g}, but must be at least 2 steps, and fit twice into the "
                    f"{steps:,} steps of training."
                )
        return periods

    def fit(self, graph: Any, series: Any, **reading: Any) -> Self:
        """Learn from the earlier steps, and score on the last.

        Args:
            graph: a `Graph`, an edge list, or a square matrix in the order of the series' columns.
            series: a path, a data frame or a (steps, nodes) array. A table has a column for each
                node, or rows of time, id and value.
            reading: `time_column`, `id_column`, `value_column` and `ignore` for the series, and
                the options of `read_graph`.
        """
        deadline, recipe = time.monotonic() + (self.time_limit or math.inf), self._checked_recipe()
        graph, series = read_inputs(graph, series, self.missing, self.distances, reading)
        self.graph_: Graph = similarities(graph) if self.distances else graph
        if self.graph_.directed and recipe.model == "cheb":
            notice("cheb ignores the edges' direction. --model diffusion uses it.")
        window = self.window or max(12, self.horizon)
        ends, parts = split_steps(series, window, self.horizon, self.valid_size, self.test_size)
        periods = self._periods(series.clock, ends[0])
        cycles = f", with cycles of {' and '.join(f'{p:.4g}' for p in periods)} steps"
        size = f"{len(series.values):,} steps of {counted(len(series.ids), 'node')}"
        inform(f"{series.name}: {size}{cycles * bool(periods)}.")
        self._series, self._seen = series, ends[1]
        with limit_threads(self.threads):
            frame = Frame.fit(series, ends, window, self.horizon, periods)
            windows = Windows(frame, series.values, 0, usable_device(self.device))
            ridge = windows.fit_ridge(parts["train"], parts["validation"])
            self._models = Models(self.graph_, frame, recipe, ridge)
            training = self._train(windows, parts, deadline)
            self._models.fit_margins(windows, parts["validation"])
            held = {name: starts for name, starts in parts.items() if name != "train"}
            self.metrics_ = self._scores(windows, held) | {"training": training}
        self.metrics_["counts"]["train"] = len(parts["train"])
        return self

    def _train(self, windows: Windows, parts: dict[str, range], deadline: float) -> dict[str, Any]:
        """After Ctrl-C the network without the graph is left out."""
        outcomes, device = [], usable_device(self.device)
        for name, share in ((OURS, 0.6), (NO_GRAPH, 1)):
            until = time.monotonic() + share * (deadline - time.monotonic())
            stops = {"patience": self.patience or self.epochs, "deadline": until}
            try:
                with seeded(self.seed, device):
                    outcomes.append(
                        self._models.fit_network(name, windows, parts, self.epochs, **stops)
                    )
            except KeyboardInterrupt:
                if not outcomes:
                    raise
                outcomes.append(Outcome(stopped="interrupted"))
            if outcomes[-1].stopped == "interrupted":
                self._models.networks.pop(NO_GRAPH, None)
                break
        release_idle()
        self.network_, ends = self._models.networks[OURS], [each.stopped for each in outcomes]
        if not outcomes[0].best_epoch:
            notice(
                "The network did not better the ridge autoregression, so it forecasts as that does."
            )
        return report_stop(outcomes[0], ends)

    def _scores(self, windows: Windows, parts: dict[str, range]) -> dict[str, Any]:
        scores = {part: self._models.scores(windows, starts) for part, starts in parts.items()}
        each = {name: {part: scores[part][name] for part in parts} for name in scores[min(parts)]}
        return {
            "task": "forecast",
            "model": self.model,
            "counts": {part: len(starts) for part, starts in parts.items()},
            **each[OURS],
            "baselines": {name: each[name] for name in BASELINES if name in each},
        }

    def _windows(
        self, source: Any, reading: dict[str, Any], scoring: bool = False
    ) -> tuple[Series, Windows, list[int]]:
        """The series, its windows, and the model's nodes in the order of its columns."""
        self._require_fitted()
        trained, frame, device = self._series, self._models.frame, usable_device(self.device)
        if source is None:
            return trained, Windows(frame, trained.values, 0, device), list(range(len(trained.ids)))
        series = read_series(source, trained.ids * trained.named, trained, self.missing, **reading)
        if len(series.values) < frame.window:
            raise EdgewiseError(
                f"{series.name} has {counted(len(series.values), 'step')}, but the model needs a "
                f"window of {frame.window:,}. Give at least that many of the latest."
            )
        values, order = by_name(series, trained)
        shift = shift_of(series, values, trained, scoring or bool(frame.periods))
        if series.named and not trained.named:
            trained = replace(trained, ids=series.ids)
        return replace(series, ids=trained.ids), Windows(frame, values, shift, device), order

    def predict(self, series: Any = None, *, long: bool = False, **reading: Any) -> pl.DataFrame:
        """The steps after the end of `series`, which is the training series unless given.

        Args:
            long: a row for each step and node, with an interval, and not a column for each node.
        """
        series, windows, order = self._windows(series, reading)
        end, ahead = len(series.values), np.arange(windows.frame.horizon)
        if np.isnan(windows.values[-windows.frame.window :]).all():
            notice(
                f"{series.name} ends in a whole window of gaps, so the forecast is the usual value."
            )
        with limit_threads(self.threads), torch.no_grad():
            standard = self._models.forecast(OURS, windows.cut(np.array([end])))
        found, ids = windows.frame.in_units(standard)[order, 0], [series.ids[k] for k in order]
        timed = series.clock.name is not None
        times = series.clock.stamps(end + ahead) if timed else pl.Series("step", ahead + 1)
        if not long:
            times = times.alias(times.name + "_" * (times.name in ids))
            return pl.DataFrame([times, *map(pl.Series, ids, found)])
        floor = -math.inf if windows.frame.floor is None else windows.frame.floor
        margins = self._models.margins[order]
        low, high = np.maximum(found - margins, floor), found + margins
        columns = {"prediction": found, "low": low, "high": high}
        names = pl.Series("id", ids * len(ahead))
        return pl.DataFrame([times[ahead.repeat(len(ids))], names]).with_columns(
            pl.Series(name, cells.T.ravel()) for name, cells in columns.items()
        )

    def evaluate(self, series: Any, **reading: Any) -> dict[str, Any]:
        """Score the model and its baselines on each window after the steps that it learned from."""
        series, windows, _ = self._windows(series, reading, scoring=True)
        window, horizon, count = windows.frame.window, windows.frame.horizon, len(series.values)
        first = max(window, math.ceil(self._seen - windows.shift))
        if not (starts := range(first, count - horizon + 1)):
            raise EdgewiseError(
                f"{series.name} has no {counted(horizon, 'step')} that follow a window of "
                f"{window:,} and are later than those the model learned from, so there is nothing "
                "to score."
            )
        if first > window:
            notice(f"Left out {counted(first - window, 'step')} that the model learned from.")
        with limit_threads(self.threads):
            return self._scores(windows, {"test": starts})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a run folder that `edgewise.load` opens. It replaces a run, and nothing else."""
        self._require_fitted()
        models, series, frame = self._models, self._series, self._models.frame
        description = {
            "settings": self._portable_settings()
            | {"missing": missing_marks(self.missing) or None},
            "recipe": asdict(models.recipe),
            "frame": [frame.window, frame.horizon, frame.periods, frame.floor],
            "season": [frame.season.period, frame.season.trained],
            "series": {
                "ids": series.ids,
                "named": series.named,
                "reading": series.reading,
                "seen": self._seen,
            },
            "clock": asdict(series.clock),
            "networks": list(models.networks),
        }
        weights = {"ridge": models.ridge, "season": frame.season.tables, "margins": models.margins}
        weights |= {"means": frame.means, "deviations": frame.deviations}
        for name, network in models.networks.items():
            weights |= weights_of(network, f"{name}.")
        data = pack_graph(self.graph_) | {"series": series.values}
        run = Run("Forecaster", description, weights, data, self.metrics_)
        write_run(Path(path), run, self.predict(), keep_earlier=self._was_interrupted())

    @classmethod
    def _from_run(cls, run: Run) -> Self:
        saved, weights, about = run.description, run.weights, run.description["series"]
        self = cls(**saved["settings"])
        self.graph_ = unpack_graph(run.data)
        self._seen, clock = about.pop("seen"), Clock(**saved["clock"])
        self._series = Series(run.data["series"], clock=clock, name="the series", **about)
        season = Season(*saved["season"], weights["season"])  # type: ignore[call-arg]
        frame = Frame(*saved["frame"], weights["means"], weights["deviations"], season)  # type: ignore[call-arg]
        self._models = Models(
            self.graph_, frame, ForecastRecipe(**saved["recipe"]), weights["ridge"]
        )
        self._models.margins = weights["margins"]
        for name in saved["networks"]:
            with torch.random.fork_rng([]):
                load_weights(self._models.add_network(name), weights, f"{name}.")
        self.network_ = self._models.networks[OURS]
        self._take_metrics(run, "baselines")
        return self
