"""Every name that `--model` takes, with edge features and positions."""

import json

import numpy as np
import polars as pl
import pytest
from helpers import communities

import edgewise as ew
from edgewise.training.networks import MODELS, WITH_EDGE_FEATURES

EDGES, NODES = communities()
QUICK = {"epochs": 40, "hidden": 16}


@pytest.mark.parametrize("name", [name for name in MODELS if name not in ("egnn", "mlp")])
def test_model_learns_from_the_graph_and_reloads(name, tmp_path):
    model = ew.NodeClassifier(name, dropout=0.1, **QUICK).fit(EDGES, NODES, "label", features="x")
    assert model.metrics_["test"]["accuracy"] > model.metrics_["baseline"]["test"]["accuracy"] + 0.1
    model.save(tmp_path / "run")
    assert ew.load(tmp_path / "run").predict().equals(model.predict())


def payments(seed):
    """A node's label shows only in the kind of the edges that reach it."""
    rng = np.random.default_rng(seed)
    label, noise = rng.integers(2, size=200), rng.normal(size=200)
    targets = np.repeat(np.arange(200), 3)
    kinds = np.array(["cash", "card"])[label[targets]]
    edges = {"source": rng.integers(200, size=600), "target": targets, "kind": kinds}
    nodes = {"id": np.arange(200), "label": label, "noise": noise}
    return pl.DataFrame(edges | {"amount": rng.normal(size=600)}), pl.DataFrame(nodes)


@pytest.mark.parametrize("name", ["gin", "mpnn"])
def test_edge_features_by_the_command(command, name):
    for seed, prefix in enumerate(("", "new_")):
        for frame, kind in zip(payments(seed), ("edges", "nodes"), strict=True):
            frame.write_csv(f"{prefix}{kind}.csv")
    line = "train nodes edges.csv --nodes nodes.csv --target label --directed --epochs 60 -o run"
    line += " --edge-features kind --edge-features amount --json"
    assert "gcn cannot use edge features" in command(line, 2).err
    assert json.loads(command(f"{line} --model {name}").out)["test"]["accuracy"] > 0.9
    scores = json.loads(command("evaluate run new_edges.csv --nodes new_nodes.csv --json").out)
    assert scores["test"]["accuracy"] > 0.9
    assert command("predict run").out == command("predict run edges.csv --nodes nodes.csv").out
    payments(1)[0].drop("kind").write_csv("bare.csv")
    assert "no column 'kind'" in command("predict run bare.csv", 2).err


@pytest.mark.parametrize("name", WITH_EDGE_FEATURES)
def test_edge_features_reach_the_prediction(name):
    edges, nodes = payments(0)
    axes = "noise" if name == "egnn" else None
    model = ew.NodeClassifier(name, epochs=3)
    model.fit(edges, nodes, "label", edge_features="amount", positions=axes)
    chances = [
        model.predict(graph, nodes)["probability_1"].to_numpy()
        for graph in (None, edges.reverse(), edges.with_columns(-pl.col("amount")))
    ]
    assert [np.allclose(chances[0], other, atol=1e-5) for other in chances] == [True, True, False]
    with pytest.raises(ew.EdgewiseError, match="needs the edge features 'amount'"):
        model.predict(ew.read_graph(edges))


def test_rows_that_differ_in_an_edge_feature_stay_apart(write):
    path = write("source,target,weight\na,b,-1\nb,a,-1.0\na,b,\n")
    graph = ew.read_graph(path, edge_features="weight")
    assert graph.weights is None
    assert graph.edge_attributes["weight"].to_list() == ["-1", None, "-1", None]


def test_egnn_learns_from_distances_and_ignores_rotation():
    points = np.random.default_rng(0).normal(size=(300, 2)) * 1000
    graph = ew.knn_graph(points, 4)
    lengths = np.linalg.norm(np.diff(points[graph.edges], axis=1)[:, 0], axis=1)
    crowding = np.log(np.bincount(graph.targets, lengths))

    def table(points):
        return {"id": np.arange(300), "x": points[:, 0], "y": points[:, 1], "crowding": crowding}

    model = ew.NodeRegressor("egnn", epochs=100, hidden=16)
    model.fit(graph, table(points), "crowding", positions=["x", "y"])
    assert model.metrics_["test"]["r2"] > 0.8
    with pytest.raises(ew.EdgewiseError, match="every node needs its --positions"):
        model.predict({"source": [0], "target": [999]}, table(points))
    turned = model.predict(graph, table(points @ [[0.6, 0.8], [-0.8, 0.6]] + 500))["prediction"]
    assert turned.to_numpy() == pytest.approx(model.predict()["prediction"].to_numpy(), abs=1e-3)


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({"model": "egnn"}, {}, "go together"),
        ({}, {"positions": "x"}, "go together"),
        ({"model": "gcnii", "residual": True}, {}, "--residual has no meaning for gcnii"),
    ],
)
def test_no_option_is_ignored(settings, options, message):
    with pytest.raises(ew.EdgewiseError, match=message):
        ew.NodeClassifier(**settings).fit(EDGES, NODES, "label", **options)


def test_a_model_says_that_it_cannot_use_weights(caplog):
    ew.NodeClassifier("sage-max", epochs=1).fit(EDGES.with_columns(weight=2.0), NODES, "label")
    assert "sage-max cannot use the edges' weights" in caplog.text
