"""Test scores with default settings, as the mean of five seeds. Arguments name data sets."""

import logging

import numpy as np

from benchmarks.common import dataset, header, node_table, row, timed

SEEDS = range(5)
# Data set, target, score, models.
JOBS = [
    ("cora", "label", "accuracy", ["gcn", "gat", "cheb"]),
    ("citeseer", "label", "accuracy", ["gcn", "gat"]),
    ("us_counties", "gop_margin_2016", "r2", ["gcn"]),
]


def main(*only):
    import edgewise as ew

    logging.getLogger("edgewise").setLevel(logging.ERROR)
    header("Data", "Model", "Score", "Without the graph", "Seconds a run")
    for name, target, score, models in JOBS:
        if only and name not in only:
            continue
        graph, table = ew.read_graph(dataset(name) / "edges.csv"), ew.read_table(node_table(name))
        kind = ew.NodeRegressor if score == "r2" else ew.NodeClassifier
        for model in models:
            ours, others, seconds = [], [], []
            for seed in SEEDS:
                estimator = kind(model, seed=seed)
                seconds.append(timed(lambda: estimator.fit(graph, table, target))[0])  # noqa: B023
                ours.append(estimator.metrics_["test"][score])
                others.append(estimator.metrics_["baseline"]["test"][score])
            found = f"{score} {np.mean(ours):.4f} ± {np.std(ours):.4f}"
            baseline = f"{np.mean(others):.4f} ({estimator.metrics_['baseline']['model']})"
            row(name, model, found, baseline, f"{np.median(seconds):.0f}")
