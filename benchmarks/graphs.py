"""Test scores for whole graphs, with default settings. Arguments name jobs, or their groups.

Each job takes one thread, so two can run side by side.
"""

import logging

import numpy as np

from benchmarks.common import dataset, header, row, timed

SEEDS = range(3)
# Data set and model.
FOLDED = [
    *(("NCI1", "gin"), ("PROTEINS", "gin"), ("IMDB-BINARY", "gin")),
    *(("PROTEINS", "diffpool"), ("ENZYMES", "diffpool"), ("NCI1", "wl")),
]
TOX21 = [f"NR-{name}" for name in ("AR", "AR-LBD", "AhR", "Aromatase", "ER", "ER-LBD")]
TOX21 += ["NR-PPAR-gamma", *(f"SR-{name}" for name in ("ARE", "ATAD5", "HSE", "MMP", "p53"))]
# Target and score.
MOLECULES = {
    "esol": ("measured log solubility in mols per litre", "rmse"),
    "freesolv": ("expt", "rmse"),
    "bbbp": ("p_np", "roc_auc"),
    "tox21": (TOX21, "roc_auc"),
}


def folded(name, model):
    import edgewise as ew

    estimator = ew.GraphClassifier(model, folds=10, threads=1)
    seconds, _ = timed(lambda: estimator.fit(dataset(name)))
    cells = [
        f"{100 * each['test']['accuracy']:.1f} ± {100 * each['standard_error']['accuracy']:.1f}"
        for each in (estimator.metrics_, *estimator.metrics_["baselines"].values())
    ]
    header("Data", "Model", "Accuracy", *estimator.metrics_["baselines"], "Seconds")
    row(name, model, *cells, f"{seconds:.0f}")


def molecules(name, split):
    import edgewise as ew

    (target, score), runs, seconds = MOLECULES[name], [], 0
    kind = ew.GraphRegressor if score == "rmse" else ew.GraphClassifier
    for seed in SEEDS:
        estimator = kind(split=split, seed=seed, threads=1)
        seconds += timed(lambda: estimator.fit(next(dataset(name).glob("*.csv")), target))[0]  # noqa: B023
        found = (estimator.metrics_, *estimator.metrics_["baselines"].values())
        runs.append([each["test"][score] for each in found])
    errors = np.std(runs, axis=0, ddof=1) / len(runs) ** 0.5
    cells = [f"{mean:.3f} ± {e:.3f}" for mean, e in zip(np.mean(runs, axis=0), errors, strict=True)]
    header("Data", "Split", score, *estimator.metrics_["baselines"], "Seconds in all")
    row(name, split, *cells, f"{seconds:.0f}")


def moved(graphs):
    """Each molecule turned and shifted, with its atoms in another order."""
    from scipy.spatial.transform import Rotation

    import edgewise as ew

    rng, sizes = np.random.default_rng(0), np.diff(graphs.graph.offsets)
    order = np.lexsort((rng.random(sizes.sum()), np.repeat(np.arange(len(sizes)), sizes)))
    turns = Rotation.from_quat(np.repeat(rng.normal(size=(len(sizes), 4)), sizes, axis=0))
    data = {
        "element": graphs.node_data["element"][order],
        "positions": turns.apply(graphs.node_data["positions"][order]) + 100,
    }
    return ew.GraphCollection([ew.Graph([], [], int(size)) for size in sizes], node_data=data)


def spatial(distances):
    """Without distances the network keeps its arcs, so it still knows which atoms are near."""
    from unittest.mock import patch

    import edgewise as ew
    from edgewise.tasks import graph_training

    def blind(*args, cut=graph_training.cut):
        batch = cut(*args)
        return batch._replace(
            graph=batch.graph._replace(weights=None), positions=batch.positions * 0
        )

    path, estimator = dataset("qm9_3d") / "qm9_20k.extxyz.gz", ew.GraphRegressor(threads=1)
    with patch.object(graph_training, "cut", graph_training.cut if distances else blind):
        seconds, _ = timed(lambda: estimator.fit(path, ["mu", "gap"]))
        some = ew.read_graphs(path)[::40]
        before, after = estimator.predict(some), estimator.predict(moved(some))
    header("Target", "Distances", "MAE", *estimator.metrics_["baselines"], "Moved by", "Seconds")
    for target in ("mu", "gap"):
        found = (estimator.metrics_, *estimator.metrics_["baselines"].values())
        cells = [f"{each['test']['targets'][target]['mae']:.4g}" for each in found]
        change = (before[f"{target}_prediction"] - after[f"{target}_prediction"]).abs().max()
        row(target, distances, *cells, f"{change:.1e}", f"{seconds:.0f}")


def main(*only):
    logging.getLogger("edgewise").setLevel(logging.ERROR)
    jobs = {f"{name}:{model}": (folded, name, model) for name, model in FOLDED}
    for split in ("random", "scaffold"):
        jobs |= {f"{name}:{split}": (molecules, name, split) for name in MOLECULES}
    jobs |= {"qm9_3d:egnn": (spatial, True), "qm9_3d:blind": (spatial, False)}
    for name, (job, *arguments) in jobs.items():
        if not only or {name, *name.split(":")} & set(only):
            job(*arguments)
