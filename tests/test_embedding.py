import json
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from gensim.models import KeyedVectors
from helpers import communities
from scipy.special import expit, log_softmax
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

import edgewise as ew
from edgewise._kernels import skipgram
from edgewise._kernels.pairs import alias_table
from edgewise._kernels.simd import tile_for
from edgewise.embed.clusters import modularity
from edgewise.embed.search import unit_rows
from edgewise.io.vectors import read_vectors

EDGES, NODES = communities()
GRAPH = ew.read_graph(EDGES)
LABEL = dict(NODES.select("id", "label").rows())


@pytest.fixture(scope="module")
def model():
    return ew.Node2Vec(32, p=0.5, q=2, seed=0).fit(GRAPH)


@pytest.mark.kernels
def test_one_step_is_the_gradient_of_negative_sampling():
    rng = np.random.default_rng(0)
    u, v = rng.normal(0, 0.3, (2, 9, 32)).astype("f")
    pairs = np.array([[[0, 3], [1, 4], [2, 5]]], np.int32)
    new_u, new_v = u.copy(), v.copy()
    for node, context in pairs[0]:
        for row, label in [(context, 1), *[(8, 0)] * 5]:
            step = 0.1 * (label - expit(u[node] @ v[row]))
            new_u[node] += step * v[row]
            new_v[row] += step * u[node]
    noise = np.array([[8, 8]], np.int32), np.ones(1, "f")
    tiles = tile_for(8), tile_for(16), (0,) * 8
    settings = np.float32(0.1), True, 0, 0, *skipgram.scratch(), *tiles
    skipgram.train_pairs(pairs, np.array([0]), np.array([3]), u, v, *noise, *settings)
    np.testing.assert_allclose((u, v), (new_u, new_v), atol=1e-5)


def test_alias_table_gives_the_weights():
    weights = np.array([5.0, 0, 1, 1, 13])
    chance, alias = np.empty(5), np.empty(5, np.int64)
    alias_table(weights, chance, alias)
    assert (chance + np.bincount(alias, 1 - chance, 5)) / 5 == pytest.approx(weights / 20)


def test_training_raises_the_exact_softmax_likelihood():
    graph = ew.Graph.from_networkx(nx.connected_caveman_graph(6, 6))
    walks = ew.random_walks(graph, length=20, seed=9)

    def likelihood(count):
        model = ew.DeepWalk(16, walks=count, length=20, window=2, seed=0).fit(graph)
        vectors, contexts = model._skip_gram_vectors(36)
        scores = log_softmax(vectors @ contexts.T, 1)
        return np.mean([scores[walks[:, :-gap], walks[:, gap:]].mean() for gap in (1, 2)])

    little, some, much = map(likelihood, (1, 10, 100))
    assert -np.log(36) - 0.01 < little < some < much
    assert much > -np.log(36) + 1.2


@pytest.mark.kernels
def test_a_seed_gives_the_same_bits_on_any_number_of_threads():
    graph = ew.Graph.from_networkx(nx.barabasi_albert_graph(2500, 3, seed=0))
    settings = {"q": 0.5, "walks": 2, "length": 20, "dimensions": 20}
    one, many = (ew.Node2Vec(seed=3, threads=n, **settings).fit(graph).vectors_ for n in (1, 5))
    assert one.shape == (2500, 20)
    assert np.array_equal(one, many)
    assert not np.array_equal(one, ew.Node2Vec(**settings).fit(graph).vectors_)


def test_neighbours_in_the_vectors_share_a_community(model):
    assert {LABEL[name] for name in model.most_similar("n000", 30)["id"]} == {"red"}


def test_weights_shape_the_vectors():
    pairs = [(a, b) for a in range(20) for b in range(a)]
    graph = ew.Graph.from_edges(pairs, weights=[50 if a % 2 == b % 2 else 1 for a, b in pairs])
    found = ew.DeepWalk(16, seed=0).fit(graph).most_similar(0, 9)
    assert sorted(found["id"]) == list(range(2, 20, 2))


@pytest.mark.kernels
def test_new_nodes_are_folded_in_with_the_old_ones_frozen(tmp_path, caplog):
    late = pl.any_horizontal(pl.all() >= "n210")
    early = ew.DeepWalk(32, seed=0).fit(EDGES.filter(~late))
    early.save(tmp_path / "run")
    added = pl.concat([EDGES.filter(late), pl.DataFrame({"source": ["x"], "target": ["y"]})])
    table = ew.load(tmp_path / "run").predict(added)
    assert table.equals(early.predict(added))
    vectors, count = table.drop("id").to_numpy(), len(early.ids_)
    assert np.array_equal(vectors[:count], early.vectors_)
    nearest = (unit_rows(vectors[count:-2]) @ unit_rows(early.vectors_).T).argmax(1)
    assert [LABEL[n] for n in early.ids_[nearest]] == [LABEL[n] for n in table["id"][count:-2]]
    lengths = np.linalg.norm(vectors, axis=1)
    assert lengths[count:-2].mean() == pytest.approx(lengths[:count].mean(), rel=0.25)
    assert not vectors[-2:].any()
    assert "2 nodes with no path to a known one" in caplog.text


@pytest.mark.parametrize("kind", [ew.DeepWalk, ew.Roles])
def test_isolated_nodes_get_zeros_and_no_edges_an_error(kind, caplog):
    vectors = kind(8).fit(ew.Graph.from_edges([(0, 1), (1, 4), (3, 3)], num_nodes=5)).vectors_
    assert vectors.any(axis=1).tolist() == [True, True, False, False, True]
    assert "2 nodes with no edge to another" in caplog.text
    with pytest.raises(ew.EdgewiseError, match="no edges"):
        kind().fit(ew.Graph([], [], 3))


def test_the_time_limit_ends_training(caplog):
    assert np.isfinite(ew.DeepWalk(8, walks=10**6, time_limit=1e-3).fit(GRAPH).vectors_).all()
    assert "Reached the time limit" in caplog.text


def test_clusters(model):
    found = ew.cluster(model)
    assert adjusted_rand_score([LABEL[name] for name in found["id"]], found["cluster"]) == 1
    assert ew.cluster(model, 7)["cluster"].n_unique() == 7


def test_modularity_equals_networkx():
    other = nx.karate_club_graph()
    other.add_edge(3, 3, weight=4)
    labels = np.arange(34) % 3
    expected = nx.community.modularity(other, [np.flatnonzero(labels == k) for k in range(3)])
    assert modularity(ew.Graph.from_networkx(other), labels) == pytest.approx(expected)


@pytest.mark.kernels
def test_roles_match_across_distant_places(tmp_path):
    other = nx.cycle_graph(8)
    other.add_edges_from((hub, (hub, leaf)) for hub in range(8) for leaf in range(6))
    other = nx.union(other, nx.complete_graph("abcde"))
    roles = ew.Roles().fit(ew.Graph.from_networkx(other))
    kinds = [type(node).__name__ for node in other]
    assert adjusted_rand_score(kinds, ew.cluster(roles)["cluster"]) == 1
    roles.save(tmp_path / "run")
    clique = ew.Graph.from_networkx(nx.complete_graph("vwxyz"))
    np.testing.assert_allclose(
        ew.load(tmp_path / "run").transform(clique), roles.vectors_[-5:], atol=1e-5
    )
    assert np.array_equal(clone(roles).fit(roles.graph_).vectors_, roles.vectors_)


def test_node_prediction_without_features_folds_new_nodes_in(tmp_path):
    late = pl.any_horizontal(pl.all() >= "n210")
    classifier = ew.NodeClassifier(epochs=40)
    classifier.fit(EDGES.filter(~late), NODES[:210, ["id", "label"]], "label").save(
        tmp_path / "run"
    )
    assert classifier.metrics_["test"]["accuracy"] > 0.9
    stranger = pl.DataFrame({"source": ["x"], "target": ["y"]})
    found = ew.load(tmp_path / "run").predict(pl.concat([EDGES, stranger])).sort("id")
    assert (found["prediction"][210:240] == NODES["label"][210:]).mean() > 0.9
    assert found.drop_nulls("error")["id"].to_list() == ["x", "y"]


class TestCommands:
    @pytest.fixture(autouse=True)
    def files(self, tmp_path):
        EDGES.write_csv(tmp_path / "edges.csv")
        odd = pl.col("label").replace({"red": r"$\nonsense$", "blue": "_blue"})
        NODES.select("id", odd).write_csv(tmp_path / "labels.csv")

    @pytest.mark.parametrize("name", ["v.csv", "v.tsv.gz", "v.parquet", "v.npz", "v.txt"])
    def test_every_format_holds_the_vectors(self, command, model, name):
        command(f"embed edges.csv --dimensions 32 --p 0.5 --q 2 --seed 0 -o {name}")
        ids, vectors = read_vectors(Path(name))
        assert ids.tolist() == model.ids_.tolist()
        assert np.array_equal(vectors, model.vectors_)
        lines = command(f"similar {name} n007 --top 3").out.split()
        assert [line.split(",")[0] for line in lines] == [
            "id",
            *model.most_similar("n007", 3)["id"],
        ]
        if name == "v.txt":
            assert np.array_equal(KeyedVectors.load_word2vec_format(name)[ids], vectors)
        Path(name).write_bytes(Path(name).read_bytes()[:-99])
        assert name in command(f"similar {name} n007", status=2).err

    def test_labels_plot_save_and_predict(self, command):
        line = (
            "embed edges.csv --dimensions 32 --labels labels.csv --plot map.png --save run --json"
        )
        scores = json.loads(command(line).out)
        assert scores["test"]["micro_f1"] > 0.95 > 0.5 > scores["baseline"]["test"]["micro_f1"]
        assert Path("map.png").read_bytes().startswith(b"\x89PNG")
        Path("new.csv").write_text("source,target\nlate,n000\nlate,n003\n")
        command("predict run new.csv -o all.parquet")
        assert LABEL[json.loads(command("similar all.parquet late --json").out)[0]["id"]] == "red"
        assert "Did you mean 'n007'" in command("similar run N007", status=2).err

    def test_cluster(self, command):
        line = "cluster edges.csv --dimensions 32 --nodes labels.csv --seed 0 -o found.csv --json"
        assert json.loads(command(line).out)["clusters"] == 3
        assert pl.read_csv("found.csv").rows()[:4] == [
            ("n000", 0),
            ("n001", 1),
            ("n002", 2),
            ("n003", 0),
        ]

    @pytest.mark.parametrize(
        ("line", "message"),
        [
            ("embed edges.csv --p 0", "p is 0.0, but must be a positive"),
            ("cluster edges.csv --q -1", "q is -1.0"),
            ("embed edges.csv --method deepwalk --q 2", "--q has no meaning"),
            ("embed edges.csv --method role", "Did you mean 'roles'"),
            ("embed edges.csv --plot map.doc", "the extension picks"),
            ("embed spaced.csv -o v.txt", "cannot hold an id with a space"),
            ("cluster edges.csv --clusters 999", "at most 240"),
        ],
    )
    def test_mistakes_are_named(self, command, line, message):
        Path("spaced.csv").write_text("source,target\nNew York,Boston\n")
        assert message in command(line, status=2).err


def test_numbered_columns_of_vectors_are_taken_in_order(write):
    ids, vectors = read_vectors(write("v1,id,note,v0\n2,a,x,1\n4,b,y,3\n"))
    assert (ids.tolist(), vectors.tolist()) == (["a", "b"], [[1, 2], [3, 4]])
