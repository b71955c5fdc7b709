from collections import Counter

import numpy as np
import pytest
from helpers import random_graph
from scipy.stats import chi2

import edgewise as ew

pytestmark = pytest.mark.kernels


def step_chances(weights, before, node, p, q):
    bias = np.where(weights[before] > 0, 1.0, 1 / q)
    bias[before] = 1 / p
    return weights[node] * bias / (weights[node] * bias).sum()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("p", "q"), [(1, 1), (0.25, 0.25), (4, 0.5), (0.05, 3), (60, 60), (9, 0.02)]
)
@pytest.mark.parametrize(("nodes", "arcs"), [(8, 22), (26, 90)])
def test_step_frequencies_follow_the_formula(weighted, directed, p, q, nodes, arcs):
    arcs = random_graph(nodes, arcs, weighted=weighted, simple=not weighted)
    graph = ew.Graph.from_edges(
        arcs.edges, weights=arcs.weights, directed=directed, num_nodes=nodes
    )
    weights = graph.to_scipy().toarray()
    walks = ew.random_walks(graph, p=p, q=q, length=30, walks=600, seed=0)
    steps = np.lib.stride_tricks.sliding_window_view(walks, 3, axis=1).reshape(-1, 3)
    seen = np.zeros((nodes,) * 3)
    np.add.at(seen, tuple(steps[steps[:, 2] >= 0].T), 1)

    statistic = freedom = 0
    for before, node in np.argwhere(seen.sum(2)):
        observed = seen[before, node]
        expected = observed.sum() * step_chances(weights, before, node, p, q)
        assert not observed[expected == 0].any()
        common = expected >= 5
        statistic += ((observed - expected)[common] ** 2 / expected[common]).sum()
        freedom += common.sum() - (common == (expected > 0)).all()
    assert freedom > 5
    assert chi2.sf(statistic, freedom) > 1e-4


def shares_after(graph, path, **biases):
    number = {name: index for index, name in enumerate(graph.ids)}
    path = [number[name] for name in path]
    walks = ew.random_walks(
        graph, starts=path[:1], walks=60_000, length=len(path) + 1, seed=0, **biases
    )
    ends = graph.ids[walks[(walks[:, :-1] == path).all(1), -1]]
    return pytest.approx({name: n / len(ends) for name, n in Counter(ends).items()}, abs=0.015)


def test_known_cases():
    square = ew.Graph.from_edges(map(tuple, ["ab", "bc", "cd", "da"]))
    assert shares_after(square, "abc", p=1000, q=1000) == {"b": 0.5, "d": 0.5}
    arcs = ew.Graph.from_edges(map(tuple, ["tv", "vx", "vy", "tx", "yt"]), directed=True)
    assert shares_after(arcs, "tv", q=4) == {"x": 0.8, "y": 0.2}
    fork = ew.Graph.from_edges(map(tuple, ["ab", "ac", "ad"]), weights=[1, 3, 0])
    for q in (1, 2):
        assert shares_after(fork, "a", q=q) == {"b": 0.25, "c": 0.75}


@pytest.mark.parametrize("q", [1, 0.5])
def test_a_dead_end_stops_the_walk_and_arrows_are_obeyed(q):
    walks = ew.random_walks(ew.Graph([1], [2], 3), length=4, walks=1, q=q)
    assert walks.tolist() == [[0, -1, -1, -1], [1, 2, -1, -1], [2, -1, -1, -1]]
    triangle = ew.random_walks(ew.Graph([0, 1, 2], [1, 2, 0], 3), p=1e-6, q=q)
    assert (np.diff(triangle) % 3 == 1).all()


def test_extreme_biases_at_a_hub_end_and_are_right():
    """Plain rejection sampling would need some 10^12 tries for each of these steps."""
    star = ew.Graph.from_edges([(0, leaf) for leaf in range(1, 20_000)])
    walks = ew.random_walks(star, p=1e12, q=1e12, walks=1, length=9, seed=0)[1:]
    assert (walks[:, 1::2] == 0).all()
    assert walks[:, 2::2].mean() == pytest.approx(10_000, rel=0.02)
    back = ew.random_walks(star, p=1e-300, q=1e300, walks=1, length=9, seed=0)
    assert (back[:, 2:] == back[:, :-2]).all()


def test_the_same_walks_on_any_number_of_threads():
    graph = random_graph(300, 3000, weighted=True)
    one, many = (ew.random_walks(graph, p=0.5, q=2, seed=1, threads=n) for n in (1, 5))
    assert np.array_equal(one, many)
    assert not np.array_equal(one, ew.random_walks(graph, p=0.5, q=2, seed=2))


@pytest.mark.parametrize("options", [{"p": 0}, {"q": -1}, {"p": np.nan}, {"starts": [99]}])
def test_mistakes_are_named(options):
    with pytest.raises(ew.EdgewiseError, match=f"^{next(iter(options))} "):
        ew.random_walks(random_graph(), **options)
