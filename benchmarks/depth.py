"""Accuracy and smoothness against depth on cora. It draws docs/depth.png."""

import logging
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.common import THREADS, dataset, header, node_table, row

DEPTHS = (2, 4, 8, 16, 32, 64)
SEEDS = range(2)
MODELS = {
    "Plain GCN": {"model": "gcn", "residual": False, "norm": "none"},
    "GCNII": {"model": "gcnii"},
}
MEASURES = ("Test accuracy, %", "Dirichlet energy", "Mean distance")
PICTURE = Path(__file__).parents[1] / "docs" / "depth.png"


def measure(title, depth, seed):
    """With default settings otherwise. Smoothness is that of the last hidden state."""
    import edgewise as ew

    logging.getLogger("edgewise").setLevel(logging.ERROR)
    model = ew.NodeClassifier(depth=depth, seed=seed, threads=1, **MODELS[title])
    model.fit(dataset("cora") / "edges.csv", node_table("cora"), "label")
    states = model.network_.states(model.graph_, ew.ops.SparseFeatures(model._features.known))
    hidden = [h for h in states if h.shape[1] == model._recipe.hidden]
    _, energy, distance = ew.smoothing.by_layer(model.graph_, hidden[-1:], normalized=False).row(0)
    return 100 * model.metrics_["test"]["accuracy"], energy, distance


def main():
    from matplotlib.figure import Figure

    figure = Figure((10, 3.2), layout="constrained")
    panels = figure.subplots(1, len(MEASURES))
    with ProcessPoolExecutor(THREADS, multiprocessing.get_context("spawn")) as pool:
        jobs = {
            title: [
                [pool.submit(measure, title, depth, seed) for seed in SEEDS] for depth in DEPTHS
            ]
            for title in MODELS
        }
        for title, by_depth in jobs.items():
            header(f"{title}, depth", *MEASURES)
            means = []
            for depth, runs in zip(DEPTHS, by_depth, strict=True):
                found = np.array([run.result() for run in runs])
                means.append(found.mean(axis=0))
                accuracy = f"{means[-1][0]:.1f} ± {found[:, 0].std():.1f}"
                row(depth, accuracy, *(f"{value:.2g}" for value in means[-1][1:]))
            for panel, values in zip(panels, np.transpose(means), strict=True):
                panel.plot(DEPTHS, values, "o-", label=title)
    for panel, name in zip(panels, MEASURES, strict=True):
        panel.set(xscale="log", xlabel="Layers", ylabel=name, ylim=(0, None))
        panel.set_xticks(DEPTHS, map(str, DEPTHS))
        panel.minorticks_off()
    panels[0].legend()
    figure.savefig(PICTURE, dpi=95)
