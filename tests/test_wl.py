import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch
from helpers import random_graph
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import edgewise as ew
from edgewise import wl

pytestmark = pytest.mark.kernels

ATLAS = ew.GraphCollection([ew.Graph.from_networkx(g) for g in nx.graph_atlas_g()[1:]])
STAR = ew.Graph.from_edges([(0, 1), (0, 2), (0, 3)])
HEXAGON = ew.Graph.from_networkx(nx.cycle_graph(6))
TRIANGLES = ew.Graph.from_networkx(nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3)))


def numbered(items):
    seen = {}
    return [seen.setdefault(item, len(seen)) for item in items]


def plain_rounds(graph, nodes, arcs):
    """The textbook algorithm. Yields the colours of each round until they are stable."""
    colors, before = numbered(nodes), None
    while colors != before:
        yield colors
        seen = [[] for _ in colors]
        for (source, target), label in zip(graph.edges.tolist(), arcs, strict=True):
            seen[target].append(("in", label, colors[source]))
            seen[source].append(("out", label, colors[target]))
        before = colors
        colors = numbered((own, *sorted(around)) for own, around in zip(colors, seen, strict=True))


def labelled_graph(seed):
    rng = np.random.default_rng(seed)
    graph = random_graph(int(rng.integers(3, 60)), int(rng.integers(0, 70)), seed)
    graph = graph if seed % 2 else ew.Graph.from_edges(graph.edges, num_nodes=graph.num_nodes)
    return graph, *(rng.random(n) < seed % 3 / 20 for n in (graph.num_nodes, graph.num_arcs))


def test_every_round_equals_the_textbook_algorithm():
    for seed in range(150):
        graph, nodes, arcs = labelled_graph(seed)
        for rounds, expected in enumerate(plain_rounds(graph, nodes, arcs.tolist())):
            found = wl.colors(graph, node_labels=nodes, edge_labels=arcs, rounds=rounds)
            assert found.tolist() == expected
        assert wl.colors(graph, node_labels=nodes, edge_labels=arcs).tolist() == expected


def test_compare_names_the_first_round_whose_counts_differ():
    trees = [ew.Graph.from_networkx(tree) for tree in nx.nonisomorphic_trees(8)]
    found = Counter()
    for a in trees:
        for b in trees:
            both = ew.Graph.batch([a, b])
            history = list(plain_rounds(both, [0] * 16, [0] * both.num_arcs))
            apart = [k for k, c in enumerate(history) if Counter(c[:8]) != Counter(c[8:])]
            expected = wl.Comparison(bool(apart), apart[0] if apart else len(history) - 1)
            assert wl.compare(a, b) == expected
            found[expected.different] += 1
    assert found[False] == len(trees)


def test_a_long_path_takes_near_linear_time():
    path = ew.Graph.from_edges(np.arange(300_000)[:, None] + [0, 1])
    assert wl.colors(path).max() == 150_000


@pytest.mark.parametrize("rounds", [None, 3])
def test_hash_ignores_the_order_of_nodes_and_arcs_and_the_rest_of_a_batch(rounds):
    for seed in range(40):
        graph, nodes, arcs = labelled_graph(seed)
        rng = np.random.default_rng(seed)
        new, order = rng.permutation(graph.num_nodes), rng.permutation(graph.num_arcs)
        shuffled = ew.Graph(*new[graph.edges[order]].T, graph.num_nodes)
        labels = {
            "node_labels": [*"abcd", *nodes[new.argsort()]],
            "edge_labels": [7] * 6 + [*arcs[order]],
        }
        assert wl.graph_hash(ew.Graph.batch([STAR, shuffled]), rounds=rounds, **labels)[1] == (
            wl.graph_hash(graph, node_labels=nodes, edge_labels=arcs, rounds=rounds)
        )


def test_hashes_part_just_the_graphs_that_refinement_does():
    colors = np.split(wl.colors(ATLAS), ATLAS.graph.offsets[1:-1])
    assert numbered(wl.graph_hash(ATLAS)) == numbered(tuple(sorted(own)) for own in colors)


def test_hash_is_the_same_in_another_process():
    line = "ew.wl.graph_hash(ew.Graph([0], [1], 2), node_labels=['a', 'b'], edge_labels=[0.5])"
    command = [sys.executable, "-c", f"import edgewise as ew; print({line})"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": "7"}, text=True)
    assert printed.strip() == eval(line)


def test_what_counts_as_a_difference():
    def differ(first, second):
        hashes = [wl.graph_hash(STAR, node_labels=labels) for labels in (first, second)]
        result = wl.compare(STAR, STAR, node_labels=(first, second)).different
        assert result == (hashes[0] != hashes[1])
        return result

    assert differ([0, 1, 1, 2], [0, 1, 2, 2])
    assert differ([1, 0, 0, 0], [0, 1, 0, 0])
    assert differ([1, 1, 1, 1], ["1"] * 4)
    assert differ(np.full(4, 2**60), np.full(4, 2**60 + 1))
    assert not differ([0.0, 1, 1, np.nan], np.array([-0.0, 1.0, -np.nan, 1.0]))
    outward, inward = ew.Graph([0, 0], [1, 2], 3), ew.Graph([1, 2], [0, 0], 3)
    assert wl.compare(outward, inward).different
    assert wl.compare(STAR, STAR.with_weights([2] * 6)).different
    assert wl.compare(STAR, HEXAGON) == wl.Comparison(True, 0)
    assert not wl.compare(HEXAGON, TRIANGLES).different


def readout_groups(graphs, reduce):
    """Graphs with the same read-out of a random GIN whose aggregation is `reduce`."""
    graph, h = graphs.graph, torch.ones(graphs.graph.num_nodes, 1, dtype=torch.float64)
    parts = []
    for _ in range(5):
        mlp = torch.nn.Sequential(torch.nn.Linear(h.shape[1], 32), torch.nn.Tanh())
        layer = ew.nn.GIN(h.shape[1], 32, mlp=mlp, eps=0.37).double()
        own = 1 + layer.eps
        h = layer(graph, h) if reduce == "sum" else mlp(ew.ops.aggregate(graph, h, reduce, own=own))
        parts.append(ew.ops.pool(graph, h))
    rows = torch.cat(parts, 1).detach()
    same = torch.cdist(rows, rows, compute_mode="donot_use_mm_for_euclid_dist") < 1e-9
    return numbered(same.byte().argmax(1).tolist())


def test_a_random_gin_separates_just_what_wl_does():
    assert readout_groups(ATLAS, "sum") == numbered(wl.graph_hash(ATLAS))


@pytest.mark.parametrize(("reduce", "groups"), [("sum", [0, 1]), ("mean", [0, 0]), ("max", [0, 0])])
def test_mean_and_max_fail_where_the_sum_succeeds(reduce, groups):
    graphs = ew.GraphCollection([STAR, ew.Graph.from_networkx(nx.path_graph(4))])
    assert readout_groups(graphs, reduce) == groups


@pytest.mark.parametrize(("name", "pairs"), [("graph8c", 312), ("sr251256", 105)])
def test_the_hard_sets(data, name, pairs):
    counts = Counter(wl.graph_hash(ew.read_graphs(data / "wl_hard" / f"{name}.g6")))
    assert sum(n * (n - 1) // 2 for n in counts.values()) == pairs


class TestSubtreeFeatures:
    GRAPHS = ew.GraphCollection(
        ATLAS[::9].graph, node_data={"label": np.arange(ATLAS[::9].graph.num_nodes) % 5 == 0}
    )

    def test_products_are_the_kernel(self):
        graphs, expected = self.GRAPHS, 0
        owners = np.repeat(np.arange(len(graphs)), np.diff(graphs.graph.offsets))
        for rounds in range(3):
            counts = np.zeros((len(graphs), len(owners)))
            np.add.at(counts, (owners, wl.colors(graphs, rounds=rounds)), 1)
            expected += counts @ counts.T
        x = wl.SubtreeFeatures(2).fit_transform(graphs)
        assert ((x @ x.T).toarray() == expected).all()

    def test_new_graphs_get_the_products_that_fitting_on_all_would_give(self):
        whole, model = wl.SubtreeFeatures().fit_transform(self.GRAPHS), wl.SubtreeFeatures()
        fitted, new = (
            model.fit_transform(self.GRAPHS[::2]),
            model.transform(list(self.GRAPHS[1::2])),
        )
        assert ((new @ fitted.T).toarray() == (whole[1::2] @ whole[::2].T).toarray()).all()

    def test_in_a_pipeline(self):
        graphs = [nx.star_graph(n // 2) if n % 2 else nx.cycle_graph(n // 2) for n in range(10, 40)]
        graphs = ew.GraphCollection(list(map(ew.Graph.from_networkx, graphs)))
        model = make_pipeline(wl.SubtreeFeatures(normalize=True), LogisticRegression())
        assert cross_val_score(model, graphs, np.arange(30) % 2, cv=3).tolist() == [1, 1, 1]


class TestCommand:
    @pytest.fixture(autouse=True)
    def files(self, command):
        Path("ring.csv").write_text(
            "source,target,kind\n" + "".join(f"{i},{(i + 1) % 6},x\n" for i in range(6))
        )
        Path("two.csv").write_text("source,target,kind\na,b,x\nb,c,x\nc,a,x\nd,e,x\ne,f,x\nf,d,y\n")
        Path("path.g6").write_bytes(nx.to_graph6_bytes(nx.path_graph(6)))
        Path("ring_nodes.csv").write_text("id,mass\n0,1.0\n1,1\n2,1\n3,2\n4,2\n5,2\n")
        Path("two_nodes.csv").write_text("id,mass\na,1\nb,1\nc,1\nd,2\ne,2\nf,2\n")

    def test_verdicts(self, command):
        assert command("compare ring.csv two.csv").out.startswith("WL cannot tell")
        assert command("compare ring.csv path.g6").out.startswith("not isomorphic")
        expected = {"result": "not isomorphic", "different": True, "round": 1}
        for option in (
            "--relation-column kind",
            "--nodes ring_nodes.csv two_nodes.csv --label-column mass",
        ):
            assert json.loads(command(f"compare ring.csv two.csv --json {option}").out) == expected

    def test_mistakes(self, command):
        Path("many.g6").write_text("A_\nA?\n")
        assert "2 graphs" in command("compare ring.csv many.g6", 2).err
        assert "--nodes" in command("compare ring.csv two.csv --label-column mass", 2).err
        assert (
            "--directed is for edge lists" in command("compare path.g6 path.g6 --directed", 2).err
        )
        assert "one edge list is needed" in command("embed path.g6", 2).err

    def test_numbers_are_compared_as_numbers(self, command):
        Path("a.csv").write_text("source,target,bond\na,b,1\nb,c,2\n")
        Path("b.csv").write_text("source,target,bond\nx,y,2.0\ny,z,1.0\n")
        assert command("compare a.csv b.csv --relation-column bond").out.startswith("WL cannot")
        assert command("compare a.csv path.g6 --unweighted").out.startswith("not isomorphic")


def test_labelled_and_unlabelled_graphs_are_not_mixed():
    graphs = TestSubtreeFeatures.GRAPHS
    with pytest.raises(ew.EdgewiseError, match="Label all or none"):
        wl.compare(graphs[3], graphs[3].graph)
    with pytest.raises(ew.EdgewiseError, match="Label all or none"):
        wl.SubtreeFeatures().fit(graphs).transform([graphs[3].graph])
    with pytest.raises(ew.EdgewiseError, match="one graph on each side"):
        wl.compare(graphs, graphs)
