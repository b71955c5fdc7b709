"""Link prediction with default settings, as the mean of three seeds.

Arguments narrow the run: `plain`, `leak`, `ratings`, `triples`, `large_triples`, `search`, `speed`.
"""

import logging
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import dataset, header, isolated, node_table, row, timed

SEEDS = range(3)
TOP = 20


def fitted(graph, settings, **inputs):
    """For each seed, the seconds and the model."""
    import edgewise as ew

    logging.getLogger("edgewise").setLevel(logging.ERROR)
    for seed in SEEDS:
        yield timed(lambda s=seed: ew.LinkPredictor(seed=s, **settings).fit(graph, **inputs))


def spread(values, factor=1, digits=3):
    return f"{factor * np.mean(values):.{digits}f} ± {factor * np.std(values):.{digits}f}"


def citations(name):
    """The words are features. The topics, which the published figures do not use, are not."""
    return dataset(name) / "edges.csv", {"nodes": node_table(name), "ignore": "label"}


def plain():
    header("Data", "Split", "Score", "Edgewise", "Adamic-Adar", "Recall@20", "Its", "Seconds")
    narrow = {"valid_size": 0.1, "test_size": 0.2}
    for name, (graph, inputs), settings, score in [
        ("cora", citations("cora"), {}, "roc_auc"),
        ("citeseer", citations("citeseer"), {}, "roc_auc"),
        ("cora", citations("cora"), narrow, "hits@100"),
        ("ppi", (dataset("ppi") / "edges.csv", {}), {}, "roc_auc"),
        ("ca-GrQc", (dataset("formats") / "ca-GrQc.txt", {}), {}, "roc_auc"),
    ]:
        seconds, models = zip(*fitted(graph, settings, **inputs), strict=True)
        ours = [model.metrics_["test"] for model in models]
        rule = [model.metrics_["baselines"]["Adamic-Adar"]["test"] for model in models]
        cells = [
            spread([found[key] for found in side], 100, 1)
            for key in (score, "recall@20")
            for side in (ours, rule)
        ]
        row(name, "70/10/20" if settings else "85/5/10", score, *cells, f"{np.median(seconds):.0f}")


def leak():
    """Each seed has a G(n, p) graph of its own, and about 3,000 test edges."""
    import edgewise as ew
    from edgewise.tasks.link_models import LEARNERS

    logging.getLogger("edgewise").setLevel(logging.ERROR)
    header("Model on a random graph", "ROC AUC")
    forms = [{"model": name} for name in LEARNERS if name != "spectral"]
    for settings in [*forms, {"decoder": "mlp"}, {"decoder": "dot"}]:
        name, found = settings.get("model"), []
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            ends = np.argwhere(np.triu(rng.random((500, 500)) < 0.05, 1))
            ends = rng.permuted(ends, axis=1)
            edges, inputs = {"source": ends[:, 0], "target": ends[:, 1]}, {}
            if name == "complex":
                edges["kind"], inputs = rng.integers(3, size=len(ends)), {"relation_column": "kind"}
            elif name == "egnn":
                inputs = {"nodes": {"id": np.arange(500), "x": rng.random(500)}, "positions": "x"}
            model = ew.LinkPredictor(**settings, test_size=0.5, seed=seed)
            model.fit(edges, bipartite=name in ("ease", "lightgcn"), **inputs)
            found.append(model.metrics_["test"]["roc_auc"])
        row(name or f"gcn, {settings['decoder']} decoder", spread(found))


def _list_scores(lists, test):
    """Recall and NDCG from the definitions, sharing no code with the product."""
    hits = np.take_along_axis(test, lists, axis=1)
    gains, wanted = 1 / np.log2(np.arange(TOP) + 2), test.sum(axis=1).astype(int)
    ideal = np.cumsum(gains)[np.minimum(wanted, TOP) - 1]
    return (hits.sum(axis=1) / wanted).mean(), (hits @ gains / ideal).mean()


def _peers(x):
    """For each peer, its scores under each of several settings."""
    gram = x.T @ x

    def ease(ridge):
        # The Woodbury identity inverts over the users, who are fewer, and is exact.
        solved = np.linalg.solve(x @ x.T + ridge * np.eye(len(x), dtype=np.float32), x)
        return (x @ x.T @ solved) / (1 - (x * solved).sum(axis=0))

    def neighbours(count):
        scale = np.maximum(gram.diagonal(), 1) ** -0.5
        cosines = gram * scale * scale[:, None]
        np.fill_diagonal(cosines, 0)
        return x @ (cosines * (cosines >= np.partition(cosines, -count, axis=1)[:, [-count]]))

    return {
        "EASE": map(ease, (50, 100, 200, 500, 1000)),
        "Item neighbours": map(neighbours, (20, 100, 500)),
    }


def ratings():
    """The peers take their best setting on the test edges, which favours them."""
    from edgewise.links.reading import Reader, links_of
    from edgewise.links.splits import SHARES, split_links

    path, reading = dataset("movielens_small") / "ratings.csv", {"time_column": "timestamp"}
    logging.getLogger("edgewise").setLevel(logging.ERROR)
    rows, found = links_of([Reader(True, reading).graph(path)], True)[0], {}
    for seed in SEEDS:
        split = split_links(rows, None, None, "latest", SHARES["latest"], seed)
        x, test = split.before_test.matrix().toarray(), split.test.matrix().toarray()
        for name, settings in _peers(x).items():
            lists = (np.argsort(np.where(x, np.inf, -scores))[:, :TOP] for scores in settings)
            found.setdefault(name, []).append(np.max([_list_scores(top, test) for top in lists], 0))
    header("movielens_small", "Recall@20", "NDCG@20", "Seconds")
    for name, scores in found.items():
        row(name, *map(spread, np.transpose(scores)), "")
    for model in (None, "lightgcn"):
        runs = list(fitted(path, {"model": model, "split": "latest"}, bipartite=True, **reading))
        scores = ([m.metrics_["test"][f"{key}@20"] for _, m in runs] for key in ("recall", "ndcg"))
        row(
            f"Edgewise, {model or 'default'}",
            *map(spread, scores),
            f"{max(s for s, _ in runs):.0f}",
        )


def triples(name="umls"):
    header(name, "Filtered MRR", "Hits@10", "Popularity's MRR", "Seconds")
    train, valid, test = (next(dataset(name).glob(f"{p}.txt*")) for p in ("train", "valid", "test"))
    runs = [
        (s, m.metrics_) for s, m in fitted(train, {}, valid=valid, test=test, relation_column=2)
    ]
    ours = (spread([found["test"][key] for _, found in runs]) for key in ("mrr", "hits@10"))
    rule = runs[0][1]["baselines"]["popularity"]["test"]["mrr"]
    row("complex", *ours, f"{rule:.3f}", f"{max(seconds for seconds, _ in runs):.0f}")


def large_triples():
    triples("fb15k_237")


def search():
    from edgewise.links.scorers import best_columns, strike_known

    found, (graph, inputs) = [], citations("cora")
    for _, model in fitted(graph, {}, **inputs):
        known, scorer = model._known, model._scorer
        nodes = np.arange(known.space.shape[0])
        scores = scorer.pairs(known.space.from_keys(np.arange(len(nodes) ** 2))).reshape(
            len(nodes), -1
        )
        strike_known(scores, nodes, known, own=True)
        exact, listed = best_columns(scores, 10)[0], scorer.best(nodes, 10, known)[0]
        found.append((exact[:, :, None] == listed[:, None]).any(axis=2).mean())
    print(f"\nOf cora's exhaustive top 10, the search finds {spread(found, 100, 1)}%")


def _recommend(run, output, count):
    """The command's work from its first import to its file, in a process of its own."""

    def work():
        import edgewise as ew
        from edgewise.io.write import write_table

        model = ew.load(run)
        ids = model._known.space.source_ids
        sources = count and np.random.default_rng(0).choice(ids, count, replace=False)
        write_table(model.recommend(10, sources=sources), output)

    return timed(work)[0]


def speed():
    """Training is cut short, as a model's cost to run does not depend on how long it trained."""
    header("Top 10", "Sources", "Seconds", "Peak GB")
    for name, file, count in (
        ("blogcatalog", "edges.csv", None),
        ("cnr_2000", "edges.csv.gz", 10_000),
    ):
        with tempfile.TemporaryDirectory() as folder:
            run, output = Path(folder) / "run", Path(folder) / "lists.csv"
            line = ["train", "links", dataset(name) / file, "--time-limit", "45", "-q", "-o", run]
            subprocess.run(
                [sys.executable, "-m", "edgewise", *line], check=True, capture_output=True
            )
            seconds, peak = isolated(_recommend, run, output, count)
            sources = pl.read_csv(output)["source"].n_unique()
        row(name, f"{sources:,}", f"{seconds:.1f}", f"{peak:.2f}")


def main(*only):
    for part in (plain, leak, ratings, triples, large_triples, search, speed):
        if not only or part.__name__ in only:
            part()
