"""node2vec against fastnode2vec, PecanPy and GRAPE.

Arguments narrow the run: `speed`, `walks`, `quality`, `large`, `clusters`.
Each library is timed from its own graph in memory to its vectors, after its compilation.
"""

import logging
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import (
    THREADS,
    dataset,
    header,
    isolated,
    median_seconds,
    peak_gigabytes,
    row,
    timed,
)

BIASES = {"blogcatalog": (0.25, 0.25), "ppi": (4, 1), "wikipedia_pos": (4, 0.5)}  # The paper's.
DIMENSIONS, WALKS, LENGTH, WINDOW = 128, 10, 80, 10
MORE_WALKS = 80
SPLITS = range(10)


def edgewise_vectors(name, seed=None, walks=WALKS):
    import edgewise as ew

    logging.getLogger("edgewise").setLevel(logging.ERROR)
    graph, (p, q) = ew.read_graph(dataset(name) / "edges.csv"), BIASES[name]
    model = ew.Node2Vec(DIMENSIONS, p=p, q=q, length=LENGTH, window=WINDOW, seed=seed)
    model.set_params(walks=1).fit(graph)
    seconds = timed(lambda: model.set_params(walks=walks).fit(graph))[0]
    return seconds, model.ids_, model.vectors_


def pecanpy_vectors(name):
    from pecanpy.pecanpy import SparseOTF

    edges = pl.read_csv(dataset(name) / "edges.csv")
    model = SparseOTF(*BIASES[name], workers=THREADS)
    with tempfile.NamedTemporaryFile() as file:
        edges.write_csv(file.name, separator="\t", include_header=False)
        model.read_edg(file.name, weighted="weight" in edges.columns, directed=False)
    model.simulate_walks(1, 2)
    # It compiles again on every call, which the second of these measures.
    compiling = timed(lambda: model.simulate_walks(1, 2))[0]
    seconds, vectors = timed(lambda: model.embed(DIMENSIONS, WALKS, LENGTH, WINDOW))
    return seconds - compiling, np.array(model.nodes, object), vectors


def fastnode2vec_vectors(name):
    from fastnode2vec import Graph, Node2Vec

    edges = pl.read_csv(dataset(name) / "edges.csv", infer_schema=False).rows()
    graph = Graph(edges, directed=False, weighted=False, verbose=False)
    graph.generate_random_walk(2, *BIASES[name], 0)
    model = Node2Vec(graph, DIMENSIONS, LENGTH, WINDOW, *BIASES[name], workers=THREADS)
    seconds = timed(lambda: model.train(WALKS, verbose=False))[0]
    return seconds, np.array(model.wv.index_to_key, object), model.wv.vectors


def scores(name, ids, vectors):
    """Micro- and macro-F1 in percent, over the same ten halves for every library."""
    from edgewise import read_table
    from edgewise.embed.labels import KnownLabels

    order = np.argsort(ids.astype(int))
    known = KnownLabels.read(read_table(dataset(name) / "labels.csv"), ids[order], None, None)
    found = [list(known.score(vectors[order], seed)["test"].values()) for seed in SPLITS]
    return [f"{100 * value:.1f}" for value in np.mean(found, axis=0)]


def compare(name, runs):
    header(name, "Seconds", "Peak GB", "Micro-F1", "Macro-F1")
    seconds = {}
    for title, (function, *args) in runs.items():
        (seconds[title], ids, vectors), peak = isolated(function, name, *args)
        row(title, f"{seconds[title]:.1f}", f"{peak:.2f}", *scores(name, ids, vectors))
    return seconds


OURS = {"Edgewise": (edgewise_vectors,), "Edgewise, seeded": (edgewise_vectors, 0)}


def speed():
    peers = {"PecanPy": (pecanpy_vectors,), "fastnode2vec": (fastnode2vec_vectors,)}
    more = {f"Edgewise, {MORE_WALKS} walks": (edgewise_vectors, 0, MORE_WALKS)}
    seconds = compare("blogcatalog", OURS | more | peers)
    for title in OURS:
        print(f"\n{title}: {min(map(seconds.get, peers)) / seconds[title]:.1f}x the faster peer")


def quality():
    for name in ("ppi", "wikipedia_pos"):
        compare(name, OURS | {"PecanPy": (pecanpy_vectors,)})


def walk_seconds(library):
    path, (p, q) = dataset("blogcatalog") / "edges.csv", BIASES["blogcatalog"]
    if library == "Edgewise":
        import edgewise as ew

        graph = ew.read_graph(path)
        return median_seconds(lambda: ew.random_walks(graph, p=p, q=q), 5, warm_up=1)
    from ensmallen import Graph

    columns = {"sources_column": "source", "destinations_column": "target"}
    graph = Graph.from_csv(edge_path=str(path), directed=False, verbose=False, **columns)
    # It samples a hub's neighbours unless the limit lies above every degree.
    settings = {"return_weight": 1 / p, "explore_weight": 1 / q, "max_neighbours": 1 << 20}
    return timed(lambda: graph.complete_walks(walk_length=LENGTH, iterations=WALKS, **settings))[0]


def walks():
    ours, theirs = (isolated(walk_seconds, library)[0] for library in ("Edgewise", "GRAPE"))
    print(f"\nWalks alone: {ours:.2f} s, GRAPE {theirs:.1f} s, {theirs / ours:.0f}x")


def command_cost(path, folder):
    from edgewise.cli import main

    line = ["embed", path, "--p", "0.25", "--q", "0.25", "-o", Path(folder) / "vectors.parquet"]

    def run():
        try:
            main(list(map(str, line)))
        except SystemExit as stop:
            if stop.code:
                raise

    return (
        timed(run)[0],
        peak_gigabytes(),
        pl.scan_parquet(line[-1]).select(pl.len()).collect().item(),
    )


def large():
    with tempfile.TemporaryDirectory() as folder:
        seconds, peak, nodes = isolated(command_cost, dataset("cnr_2000") / "edges.csv.gz", folder)[
            0
        ]
    small, ids, _ = isolated(edgewise_vectors, "blogcatalog")[0]
    each = [1e9 * s / (n * WALKS * LENGTH) for s, n in ((seconds, nodes), (small, len(ids)))]
    print(
        f"\ncnr_2000, undirected, the whole command: {seconds:.0f} s, {peak:.2f} GB, "
        f"{each[0]:.0f} ns a step, {each[0] / each[1]:.1f}x blogcatalog's {each[1]:.0f} ns"
    )


def clusters():
    import networkx as nx

    import edgewise as ew

    header("Modularity", "Edgewise", "Louvain", "Share", "Seconds")
    for name in ("cora", "pubmed"):
        path = dataset(name) / "edges.csv"
        graph = nx.Graph(pl.read_csv(path, infer_schema=False).rows())
        seconds, table = timed(lambda: ew.cluster(ew.Node2Vec(seed=0).fit(path)))  # noqa: B023
        ours = nx.community.modularity(graph, table.group_by("cluster").agg("id")["id"].to_list())
        theirs = nx.community.modularity(graph, nx.community.louvain_communities(graph, seed=0))
        row(name, f"{ours:.3f}", f"{theirs:.3f}", f"{ours / theirs:.1%}", f"{seconds:.0f}")


def main(*only):
    for part in (speed, walks, quality, large, clusters):
        if not only or part.__name__ in only:
            part()
