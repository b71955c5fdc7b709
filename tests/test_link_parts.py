"""Splits, non-edges, path counts and scores, each against its definition."""

import itertools

import networkx as nx
import numpy as np
import pytest
from sklearn.metrics import ndcg_score

import edgewise as ew
from edgewise.links.baselines import ItemNeighbours, Popularity, SharedNeighbours
from edgewise.links.exam import list_scores, pair_scores, set_exams
from edgewise.links.negatives import NonEdges, distinct_non_edges
from edgewise.links.paths import Paths
from edgewise.links.reading import Reader, links_of
from edgewise.links.recommend import Chances
from edgewise.links.scorers import Vectors, best_columns
from edgewise.links.splits import split_links
from edgewise.tasks.link_factors import Ease
from edgewise.tasks.link_learner import hidden_batches


def links(pairs, two_sided=False, directed=False, **columns):
    sources, targets = zip(*pairs, strict=True)
    options = {f"{name}_column": name for name in columns} | {"directed": directed}
    graph = Reader(two_sided, options).graph({"source": sources, "target": targets, **columns})
    return links_of([graph], two_sided)[0]


def random_links(seed=0, nodes=30, edges=150, **options):
    pairs = np.random.default_rng(seed).integers(nodes, size=(edges, 2))
    return links(pairs.tolist(), **options).merged()


def named(edges):
    return [(row[0], row[-1]) for row in edges.frame().rows()]


def unordered(edges):
    return {frozenset(pair) for pair in named(edges)}


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_held_out_edge_is_gone_in_both_directions(directed, seed):
    rows = random_links(seed, nodes=15, directed=directed)
    split = split_links(rows, None, None, "random", (0.2, 0.2), seed)
    train, validation, test = map(unordered, (split.train, split.validation, split.test))
    assert len(train) + len(validation) + len(test) == len(train | validation | test)
    assert train | validation | test == unordered(rows)
    assert len(test) == round(0.2 * len(unordered(rows)))
    ids = rows.space.source_ids
    assert {frozenset(ids[arc]) for arc in split.before_test.graph.edges} == train


@pytest.mark.parametrize("way", ["time", "latest"])
def test_an_edge_that_is_returned_later_is_not_scored(way):
    pairs = np.random.default_rng(0).integers(20, size=(200, 2)).tolist()
    rows = links(pairs, directed=True, time=range(200))
    split = split_links(rows, None, None, way, (0.2, 0.2), 0)
    assert not unordered(split.test) & unordered(split.before_test)
    assert not unordered(split.validation) & unordered(split.train)
    assert len(split.whole) == len(rows.merged())


def test_a_path_of_four_nodes_has_distinct_non_edges_in_each_part():
    for seed in range(8):
        split = split_links(links(["ab", "bc", "cd"]), None, None, "random", (0.05, 0.1), seed)
        parts = [(part, split.train, split.train, 100) for part in (split.validation, split.test)]
        first, second = (unordered(e.non_edges) for e in set_exams(parts, split.whole, seed))
        assert len(first) == len(second) == 1
        assert first != second
        assert first | second < set(map(frozenset, ["ac", "ad", "bd"]))


def test_a_split_in_time_sees_only_the_past_and_keeps_a_moment_together():
    rows = links(
        ["ab", "bc", "cd", "de", "ab", "ef"], time=[1, 2, 5, 5, 5, 0], weight=[1, 1, 1, 1, 7, 1]
    )
    split = split_links(rows, None, None, "time", (0.15, 0.4), 0)
    assert named(split.validation) == [("b", "c")]
    assert named(split.test) == [("c", "d"), ("d", "e")]
    assert dict(zip(named(split.before_test), split.before_test.weights, strict=True)) == {
        ("a", "b"): 1, ("b", "c"): 1, ("e", "f"): 1,
    }  # fmt: skip
    assert split.whole.weights.max() == 8


def test_the_latest_edges_of_each_source_are_held_out():
    pairs = [
        (user, item) for user, count in (("u", 10), ("v", 5), ("w", 1)) for item in range(count)
    ]
    rows = links(pairs, two_sided=True, time=[item for _, item in pairs])
    split = split_links(rows, None, None, "latest", (0.1, 0.2), 0)
    assert named(split.test) == [("u", "8"), ("u", "9"), ("v", "4")]
    assert named(split.validation) == [("u", "7"), ("v", "3")]
    assert ("w", "0") in named(split.train)


def test_a_user_and_an_item_may_share_an_id():
    rows = links([(1, 1), (1, 2), (2, 1), (3, 7)], two_sided=True)
    assert (len(rows), rows.graph.num_nodes, rows.graph.num_edges) == (4, 6, 4)
    pairs, served = distinct_non_edges(rows, rows, np.random.default_rng(0))
    assert len(served) == len(set(named(pairs))) == 3  # User 1 lacks only one item.
    assert set(named(pairs)) <= {(1, 7), (2, 2), (2, 7), (3, 1), (3, 2)}


@pytest.mark.parametrize("directed", [False, True])
def test_training_non_edges_are_even_over_all_that_training_lacks(directed):
    rows = random_links(nodes=7, edges=40, directed=directed)
    train = split_links(rows, None, None, "random", (0.1, 0.2), 0).train
    drawn = NonEdges(train).like(train[np.zeros(20_000, int)], np.random.default_rng(0))[0]
    taken = set(named(train)) | (set() if directed else set(named(train.reversed())))
    free = set(itertools.permutations(rows.space.source_ids.tolist(), 2)) - taken
    assert set(named(drawn)) == free
    counts = np.unique(drawn.keys, return_counts=True)[1]
    assert counts == pytest.approx(20_000 / len(free), rel=0.15)


def test_the_last_non_edges_are_all_found():
    pairs = list(itertools.combinations(range(40), 2))
    rows = links(pairs[200:] + pairs[:39])
    found, _ = distinct_non_edges(rows, rows, np.random.default_rng(0))
    assert unordered(found) == set(map(frozenset, pairs[39:200]))
    assert len(found) == 161


@pytest.mark.parametrize("options", [{}, {"directed": True}, {"two_sided": True}])
def test_a_batch_is_hidden_from_its_graph(options):
    known, seen = random_links(**options), 0
    whole = set(map(tuple, known.graph.edges))
    for batch, graph in hidden_batches(known, 20, 99, np.random.default_rng(0)):
        ends = batch.sources, batch.targets + known.space.first_target
        hidden = set(zip(*ends, strict=True)) | set(zip(*ends[::-1], strict=True))
        assert set(map(tuple, graph.edges)) == whole - hidden
        seen += len(batch)
    assert seen == len(known)


@pytest.mark.kernels
def test_path_counts_equal_networkx_and_the_dense_formula():
    known = random_links()
    size, graph = known.space.shape[0], nx.Graph(known.graph.edges.tolist())
    pairs = known.space.from_keys(np.flatnonzero(~np.eye(size, dtype=bool)))
    listed = np.stack([pairs.sources, pairs.targets], axis=1).tolist()
    expected = [
        [len(list(nx.common_neighbors(graph, *pair))) for pair in listed],
        [score for *_, score in nx.adamic_adar_index(graph, listed)],
        [score for *_, score in nx.resource_allocation_index(graph, listed)],
    ]
    for kind, scores in enumerate(expected):
        rule = SharedNeighbours(known, kind)
        assert rule.pairs(pairs) == pytest.approx(scores, rel=1e-5)
        assert rule.rows(np.arange(size)).ravel()[pairs.keys] == pytest.approx(scores, rel=1e-5)
    a = known.graph.to_scipy().toarray()
    damped = a / np.sqrt(a.sum(axis=0))
    longer = Paths(known.graph).between(pairs.sources, pairs.targets, longer=True)[:, 3]
    assert longer == pytest.approx((damped @ damped @ a).ravel()[pairs.keys], rel=1e-5)


@pytest.mark.kernels
def test_near_nodes_are_the_best_at_two_steps_and_then_at_three():
    known = random_links(nodes=60, edges=110)
    paths, graph = Paths(known.graph), nx.Graph(known.graph.edges.tolist())
    nodes = np.arange(len(graph))
    shared, every, few = paths.from_each(nodes, 2), paths.near(nodes, 60), paths.near(nodes, 2)
    for node in nodes:
        hops = nx.single_source_shortest_path_length(graph, node)
        two, three = ({other for other, far in hops.items() if far == k} for k in (2, 3))
        assert (set(every[node, :60]) - {-1}, set(every[node, 60:]) - {-1}) == (two, three)
        best = sorted(shared[node, list(two)])[-2:]
        assert sorted(shared[node, [n for n in few[node, :2] if n >= 0]]) == pytest.approx(best)


@pytest.mark.kernels
@pytest.mark.parametrize("count", [1, 2, 7, 40])
def test_best_columns_equal_a_stable_sort(count):
    scores = np.random.default_rng(0).integers(12, size=(50, 40)).astype(np.float32)
    scores[scores == 5] = np.nan
    order = np.argsort(-scores, kind="stable")[:, :count]
    order[np.isnan(np.take_along_axis(scores, order, 1))] = -1
    assert (best_columns(scores, count)[0] == order).all()


def test_item_neighbours_and_popularity_equal_their_formulas():
    known = random_links(two_sided=True)
    x, users = known.matrix().toarray(), np.arange(known.space.shape[0])
    units = x / np.linalg.norm(x, axis=0)
    assert ItemNeighbours(known).rows(users) == pytest.approx(x @ units.T @ units, rel=1e-5)
    assert ItemNeighbours(known).pairs(known) == pytest.approx(
        (x @ units.T @ units)[x > 0], rel=1e-5
    )
    assert Popularity(known).rows(users)[3] == pytest.approx(x.sum(axis=0) / x.sum())


def test_ease_at_full_rank_is_the_published_closed_form():
    known = random_links(two_sided=True)
    x, learner = known.matrix().toarray().astype(float), Ease("ease", {}, 0, None)
    learner.settings |= {"fading": 0, "ridge": 0.5, "target_damping": 0, "source_damping": 0}
    found = learner.extend(known, np.inf).rows(np.arange(len(x)))
    ridge = 0.5 * np.linalg.svd(x, compute_uv=False)[9] ** 2
    inverse = np.linalg.inv(x.T @ x + ridge * np.eye(x.shape[1]))
    expected = x @ (np.eye(x.shape[1]) - inverse / inverse.diagonal())
    for mine, theirs, has in zip(found, expected, x, strict=True):
        mine, theirs = mine[has == 0], theirs[has == 0]  # Each row has a scale of its own.
        assert mine / np.linalg.norm(mine) == pytest.approx(
            theirs / np.linalg.norm(theirs), abs=1e-3
        )


def test_list_scores_share_out_ties_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    scores, truth = rng.integers(9, size=(30, 50)), rng.random((30, 50)) < 0.2
    query, target = np.nonzero(truth)
    own = scores[query, target][:, None]
    found = list_scores(query, (scores[query] > own).sum(1), (scores[query] == own).sum(1) - 1)
    assert found["ndcg@20"] == pytest.approx(ndcg_score(truth, scores, k=20))
    lots = np.argsort(-scores - rng.random((300, 30, 50)))[..., :10]
    hits = np.take_along_axis(truth[None], lots, 2).sum(2)
    assert found["recall@10"] == pytest.approx((hits / truth.sum(1)).mean(), abs=0.005)


def test_hits_among_non_edges():
    assert pair_scores(np.array([99.5, 80.5, 79.5, 3]), np.arange(100), True)["hits@20"] == 0.5
    tied = pair_scores(np.zeros(5), np.zeros(99), True)
    assert (tied["roc_auc"], tied["hits@50"], "hits@100" in tied) == (
        0.5,
        pytest.approx(0.5),
        False,
    )


@pytest.mark.kernels
@pytest.mark.parametrize("scale", [0, 1])
def test_filtered_mrr_ranks_heads_and_tails_with_fair_ties(scale):
    rng = np.random.default_rng(0)
    whole = random_links(nodes=12, relation=rng.integers(2, size=150).tolist())
    split = split_links(whole, None, None, "random", (0.1, 0.2), 0)
    nodes, turns = (scale * rng.normal(size=(n, 4)).astype(np.float32) for n in (12, 4))
    e, w = nodes.view(np.complex64), turns.view(np.complex64)
    scores = np.einsum("hd,rd,td->hrt", e, w, e.conj()).real

    def asked(edges):
        for h, r, t in zip(edges.sources, edges.relations, edges.targets, strict=True):
            yield from ((h, r, t), (t, r + 2, h))

    true, ranks = set(asked(whole)), []
    for h, r, t in asked(split.test):
        rivals = scores[h, r, [x for x in range(12) if (h, r, x) not in true]]
        ranks.append(1 + (rivals > scores[h, r, t]).sum() + (rivals == scores[h, r, t]).sum() / 2)
    exam = set_exams([(split.test, split.train, split.train, 10**6)], whole, 0)[0]
    found = exam.scores(Vectors(whole.space, nodes, nodes, turns))
    assert found["mrr"] == pytest.approx(np.mean(1 / np.array(ranks)))


def test_a_model_that_diverged_has_no_merit():
    whole = random_links(two_sided=True)
    exam = set_exams([(whole[:20], whole[20:], whole[20:], 10**6)], whole, 0)[0]
    vectors = (np.full((n, 2), np.nan, np.float32) for n in whole.space.shape)
    assert np.isnan(exam.merit(Vectors(whole.space, *vectors)))


def test_chances_keep_the_order_of_extreme_scores():
    rng = np.random.default_rng(0)
    chances = Chances.fit(rng.normal(1, 1, 3000), rng.normal(-1, 1, 3000))
    found = chances(np.array([-1, 0, 1, 50, 51, 1000]))
    assert found[:3] == pytest.approx([0.12, 0.5, 0.88], abs=0.04)
    assert (np.diff(found) > 0).all()


@pytest.mark.parametrize(
    ("times", "expected"),
    [(["10", "9.5"], [10, 9.5]), (["1970-01-02", "1970-01-01 00:01"], [86400, 60])],
)
def test_times_are_read_as_numbers(times, expected):
    graph = ew.read_graph({"a": [1, 2], "b": [2, 3], "t": times}, time_column="t", directed=True)
    assert graph.edge_attributes["time"].to_list() == expected


@pytest.mark.parametrize("first", ["10", "2020-01-02"])
def test_a_bad_time_names_its_line(write, first):
    with pytest.raises(ew.EdgewiseError, match=r"line 3.*'soon'"):
        ew.read_graph(write(f"source,target,t\na,b,{first}\nb,c,soon\n"), time_column="t")
