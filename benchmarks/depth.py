"""Accuracy and Dirichlet energy against depth on cora. It draws docs/depth.png."""

import logging
from pathlib import Path

import numpy as np

from benchmarks.common import dataset, header, node_table, row

DEPTHS = (2, 4, 8, 16, 32, 64)
SEEDS = range(3)
MODELS = {
    "Plain GCN": {"model": "gcn", "residual": False, "norm": "none"},
    "GCNII": {"model": "gcnii"},
}
PICTURE = Path(__file__).parents[1] / "docs" / "depth.png"


def measure(graph, table, **settings):
    """Test accuracy, and the energy of the last hidden state."""
    import edgewise as ew

    model = ew.NodeClassifier(threads=1, **settings).fit(graph, table, "label")
    x = ew.ops.SparseFeatures(model._features.known)
    states = [
        h for h in model.network_.states(model.graph_, x) if h.shape[1] == model._recipe.hidden
    ]
    energy = ew.smoothing.by_layer(model.graph_, states[-1:])["dirichlet_energy"].item()
    return 100 * model.metrics_["test"]["accuracy"], energy


def main():
    from matplotlib.figure import Figure

    import edgewise as ew

    logging.getLogger("edgewise").setLevel(logging.ERROR)
    graph, table = ew.read_graph(dataset("cora") / "edges.csv"), ew.read_table(node_table("cora"))
    figure = Figure((9, 3.4), layout="constrained")
    panels = figure.subplots(1, 2)
    for title, settings in MODELS.items():
        header(f"{title}, depth", "Accuracy", "Dirichlet energy")
        means = []
        for depth in DEPTHS:
            found = np.array(
                [measure(graph, table, depth=depth, seed=s, **settings) for s in SEEDS]
            )
            means.append(found.mean(axis=0))
            row(depth, f"{means[-1][0]:.1f} ± {found[:, 0].std():.1f}", f"{means[-1][1]:.2g}")
        for panel, values in zip(panels, np.transpose(means), strict=True):
            panel.plot(DEPTHS, values, "o-", label=title)
    for panel, name in zip(panels, ("Test accuracy, %", "Dirichlet energy"), strict=True):
        panel.set(xscale="log", xlabel="Layers", ylabel=name)
        panel.set_xticks(DEPTHS, map(str, DEPTHS))
        panel.minorticks_off()
    panels[1].set_yscale("log")
    panels[0].legend()
    figure.savefig(PICTURE, dpi=100)
