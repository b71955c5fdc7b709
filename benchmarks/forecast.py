"""Forecasts with default settings, and their memory. Arguments name parts: scores, memory."""

import contextlib
import logging
import tempfile
from pathlib import Path

from benchmarks.common import dataset, header, isolated, row, timed

LOS = ("los_loop", "los_adj.csv", "los_speed.csv")
JOBS = [(*LOS, 3), (*LOS, 12), ("chickenpox", "edges.csv", "cases.csv", 1)]


def scores():
    import edgewise as ew
    from edgewise.tasks.forecast_models import BASELINES

    header("Data", "Steps", "RMSE / MAE", *BASELINES, "Within the interval", "Seconds")
    for name, graph, series, horizon in JOBS:
        model, folder = ew.Forecaster(horizon), dataset(name)
        seconds, _ = timed(lambda: model.fit(folder / graph, folder / series))  # noqa: B023
        found = [each["test"] for each in (model.metrics_, *model.metrics_["baselines"].values())]
        cells = [f"{each['rmse']:.2f} / {each['mae']:.2f}" for each in found]
        row(name, horizon, *cells, f"{found[0]['coverage']:.0%}", f"{seconds:.0f}")


def train(series, run):
    from edgewise.cli import main

    line = ["train", "forecast", str(dataset(LOS[0]) / LOS[1]), "--series", series, "-o", run]
    with contextlib.suppress(SystemExit), contextlib.redirect_stdout(None):
        main([*line, "--horizon", "12", "--epochs", "2", "--quiet"])


def memory():
    """Two epochs reach the peak, as every batch is the same size."""
    first, *lines = (dataset(LOS[0]) / LOS[2]).read_text().splitlines()
    header("Steps", "The file", "As float64", "The command's peak")
    with tempfile.TemporaryDirectory() as folder:
        for times in (1, 10):
            (path := Path(folder, "series.csv")).write_text("\n".join([first, *lines * times]))
            peak = isolated(train, str(path), f"{folder}/run")[1]
            sizes = (
                path.stat().st_size,
                8 * len(lines) * times * len(first.split(",")),
                peak * 1e9,
            )
            row(f"{len(lines) * times:,}", *(f"{size / 1e6:.0f} MB" for size in sizes))


def main(*only):
    logging.getLogger("edgewise").setLevel(logging.ERROR)
    for part in (scores, memory):
        if not only or part.__name__ in only:
            part()
