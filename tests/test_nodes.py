import numpy as np
import polars as pl
import pytest
import torch
from helpers import communities
from polars.testing import assert_frame_equal
from sklearn import metrics
from sklearn.base import clone

import edgewise as ew
from edgewise.io.read import as_table
from edgewise.tasks import splits
from edgewise.tasks.classes import Classes
from edgewise.tasks.metrics import class_scores
from edgewise.tasks.target import guess_task

EDGES, NODES = communities()
LABELLED, NUMBERS = NODES.drop("amount"), NODES.drop("label")


def fit(nodes=LABELLED, target="label", edges=EDGES, kind=ew.NodeClassifier, **settings):
    return kind(**{"epochs": 40} | settings).fit(edges, nodes, target)


@pytest.fixture(scope="module")
def model():
    return fit()


@pytest.mark.parametrize("name", ["gcn", "sage", "gat"])
def test_the_graph_helps_where_neighbours_are_alike(name):
    scores = fit(model=name).metrics_
    assert scores["test"]["accuracy"] > 0.85
    assert scores["baseline"]["test"]["accuracy"] < 0.75


def test_mlp_ignores_the_graph():
    assert_frame_equal(fit(model="mlp").predict(), fit(model="mlp", edges=EDGES[:5]).predict())


def test_predictions(model):
    found = model.predict()
    chances = [f"probability_{name}" for name in ("blue", "green", "red")]
    assert found.columns == ["id", "prediction", *chances, "set", "error"]
    assert found["id"].to_list() == NODES["id"].to_list()
    np.testing.assert_allclose(found.select(chances).to_numpy().sum(1), 1, atol=1e-5)
    assert all(row["prediction"] in row["set"].split("|") for row in found.to_dicts())


def test_regression_is_in_the_users_units():
    regressor = fit(NUMBERS, "amount", kind=ew.NodeRegressor, epochs=80)
    found, scores = regressor.predict(), regressor.metrics_
    assert found.columns == ["id", "prediction", "low", "high", "error"]
    assert scores["test"]["r2"] > 0.8 > scores["baseline"]["test"]["r2"]
    assert NODES["amount"].is_between(found["low"], found["high"]).mean() > 0.85


def test_several_targets_with_gaps():
    red = pl.when(pl.int_range(240) % 7 > 0).then(pl.col("label") == "red")
    found = fit(LABELLED.with_columns(red=red), ["label", "red"]).predict()
    assert found["red_prediction"].dtype == pl.Boolean
    assert (found["red_prediction"] == (NODES["label"] == "red")).mean() > 0.9
    assert (found["label_prediction"] == NODES["label"]).mean() > 0.85


def test_repeated_ids_are_several_labels():
    warm = LABELLED.filter(label="red").with_columns(label=pl.lit("warm"))
    labels = fit(pl.concat([LABELLED, warm]))
    assert labels.metrics_["test"]["micro_f1"] > 0.85
    assert labels.predict()["prediction"][::3].mode()[0] == "red|warm"
    assert len(labels.predict()) == 240


def test_class_weights_find_a_rare_class():
    rare = (pl.col("label") == "blue") & (pl.int_range(240) % 5 < 2)
    table = LABELLED.with_columns(label=rare)
    flagged = [
        fit(table, class_weight=weight).predict()["prediction"].sum()
        for weight in ("none", "balanced")
    ]
    assert flagged[0] < 32 < flagged[1]


def test_test_labels_have_no_effect():
    table = LABELLED.with_columns(split=pl.Series(["train", "val", "Test", None] * 60))
    other = pl.when(pl.col("split").is_in(["train", "val"])).then("label").otherwise(pl.lit("red"))
    first, second = fit(table), fit(table.with_columns(label=other))
    assert first.metrics_["counts"] == {"train": 60, "validation": 60, "test": 60}
    assert_frame_equal(first.predict(), second.predict(), check_exact=True)


def test_unlabelled_rows_are_predicted_and_no_test_rows_are_needed():
    table = LABELLED.with_columns(label=pl.when(pl.int_range(240) < 120).then("label"))
    fitted = fit(table, test_size=0)
    assert "test" not in fitted.metrics_
    assert (fitted.predict()["prediction"] == NODES["label"])[120:].mean() > 0.85


def test_the_seed_fixes_the_result_and_leaves_torch_alone(model):
    state = torch.get_rng_state()
    again = clone(model).fit(EDGES.reverse(), LABELLED, "label")
    assert_frame_equal(again.predict(), model.predict(), check_exact=True)
    assert torch.equal(state, torch.get_rng_state())
    assert not fit(seed=1).predict().equals(model.predict())


def test_a_new_graph_with_new_categories(model):
    edges, nodes = communities(seed=1, prefix="m")
    nodes = nodes.with_columns(shop=pl.Series(["north", "south", "south", "east"] * 60))
    found = model.predict(edges, nodes.select("shop", "x", "id"))
    accuracy = (found["prediction"] == nodes["label"]).mean()
    assert accuracy > 0.8
    assert model.evaluate(edges, nodes)["test"]["accuracy"] == pytest.approx(accuracy)


def test_known_nodes_keep_their_features(model):
    found = model.predict(EDGES, LABELLED[:10]).sort("id")
    assert_frame_equal(found, model.predict(), abs_tol=1e-5)


def test_evaluate_leaves_out_what_was_trained_on(model):
    scores = model.evaluate(nodes=NODES.select("id", "label"))
    assert scores["test"] == model.metrics_["test"]
    assert scores["baseline"]["test"] == model.metrics_["baseline"]["test"]


def test_an_end_missing_from_the_table_is_kept(caplog):
    assert fit(LABELLED[1:]).predict()["id"][-1] == "n000"
    assert "no row for 1 node of the graph ('n000'): kept, with missing features" in caplog.text


def test_structure_stands_in_for_features():
    hubs = [(hub, 30 + 4 * hub + leaf) for hub in range(30) for leaf in range(4)]
    table = {"label": [1] * 30 + [0] * 120}
    fitted = fit(table, edges=ew.Graph.from_edges(hubs))
    assert fitted.predict().select("id", "prediction").rows() == list(enumerate(table["label"]))
    star = ew.Graph.from_edges([("hub", leaf) for leaf in "abcd"])
    assert fitted.predict(star)["prediction"].to_list() == [1, 0, 0, 0, 0]


def test_sparse_features(tmp_path):
    triples = NODES.select("id", feature="label", value=1)
    ew.NodeClassifier("mlp", epochs=30).fit(
        EDGES, NODES.select("id", "label"), "label", sparse_features=triples
    ).save(tmp_path / "run")
    new = {"id": ["a", "b", "b"], "feature": ["red", "blue", "unheard of"]}
    found = ew.load(tmp_path / "run").predict(ew.Graph([], [], 0), sparse_features=new)
    assert found.select("id", "prediction").rows() == [("a", "red"), ("b", "blue")]


def test_pandas_and_ids_of_any_type(tmp_path):
    import pandas as pd

    key = {name: (index, "x") for index, name in enumerate(NODES["id"])}
    graph = ew.Graph.from_edges([(key[a], key[b]) for a, b in EDGES.rows()])
    frame = pd.DataFrame(LABELLED.to_dict(as_series=False) | {"id": list(key.values())})
    fit(frame, edges=graph, epochs=2).save(tmp_path / "run")
    assert ew.load(tmp_path / "run").predict()["id"].to_list() == list(key.values())


def test_ctrl_c_keeps_the_best_model_and_the_earlier_run(monkeypatch, tmp_path, model):
    merit, calls = Classes.merit, iter(range(10**6))

    def interrupted(self, *args):
        if next(calls) == 30:
            raise KeyboardInterrupt
        return merit(self, *args)

    monkeypatch.setattr(Classes, "merit", interrupted)
    stopped = fit(epochs=1000)
    assert stopped.metrics_["training"]["stopped"] == "interrupted"
    assert stopped.metrics_["test"]["accuracy"] > 0.7
    model.save(tmp_path / "run")
    stopped.save(tmp_path / "run")
    assert ew.load(tmp_path / "run.earlier").metrics_ == model.metrics_


def test_early_stopping_and_the_time_limit():
    record = fit(epochs=1000, patience=3).metrics_["training"]
    assert (record["stopped"], record["epochs"] - record["best_epoch"]) == ("converged", 3)
    record = fit(time_limit=1e-6).metrics_["training"]
    assert (record["stopped"], record["epochs"]) == ("time limit", 1)


def test_a_random_split_is_stratified_and_trains_on_every_class():
    strata = np.repeat([0, 1, 2, 3], [800, 190, 9, 1])
    for seed in range(5):
        parts = np.full(1000, splits.TRAIN)
        splits.hold_out(parts, strata, splits.TEST, 0.2, seed)
        held = np.bincount(strata[parts == splits.TEST], minlength=4)
        assert held.sum() == 200
        assert held[3] == 0
        assert np.abs(held - [160, 38, 1.8, 0]).max() <= 1


def test_scores_equal_scikit_learns():
    rng = np.random.default_rng(0)
    truth, chances = rng.integers(0, 3, 50), rng.dirichlet(np.ones(3), 50)
    scores, guess = class_scores(truth, chances, list("abc")), chances.argmax(1)
    assert scores["macro_f1"] == pytest.approx(metrics.f1_score(truth, guess, average="macro"))
    assert scores["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(truth, guess)
    )


@pytest.mark.parametrize(
    ("cells", "task"),
    [
        (["a", "b", "c"], "classification"),
        (["1.0", "2.0", "3.0", None] * 5, "classification"),
        (list(range(40)) * 50, "classification"),
        ([0.5, 1.5, 2.5] * 5, "regression"),
        (list(range(18, 90)) * 3, "regression"),
    ],
)
def test_the_task_follows_the_target(cells, task):
    assert guess_task(as_table({"y": cells}, "table"), ["y"]) == task


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(target="lable"), "no column 'lable'.*Did you mean 'label'"),
        (lambda: fit(LABELLED.with_columns(label=pl.lit("red"))), "a single class, 'red'"),
        (lambda: fit(LABELLED[:3]), "none can be spared"),
        (lambda: fit(LABELLED.with_columns(split=pl.lit("dunno"))), "row 1: split is 'dunno'"),
        (lambda: fit(LABELLED.with_columns(split=pl.lit("test"))), "no row with a target"),
        (lambda: fit(LABELLED.with_columns(id="z" + pl.col("id"))), "share no ids"),
        (lambda: fit(pl.concat([LABELLED, LABELLED.with_columns(x=0.0)])), "another x"),
        (lambda: fit(kind=ew.NodeRegressor), "row 1: label is 'red'"),
        (lambda: fit(model="gcm"), "Did you mean 'gcn'"),
        (lambda: fit(heads=2), "is for gat"),
        (lambda: fit(device="nowhere"), "device 'nowhere'"),
        (lambda: ew.NodeClassifier().predict(), "not fitted"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ew.EdgewiseError, match=message):
        call()


def test_missing_features_at_prediction_are_named(model):
    edges, nodes = communities(prefix="m")
    with pytest.raises(ew.EdgewiseError, match="no column 'x'"):
        model.predict(edges, nodes.drop("x"))
    with pytest.raises(ew.EdgewiseError, match="Pass --nodes with the columns 'x', 'shop'"):
        model.predict(edges)


def test_cora_as_first_published(data):
    folder = data / "cora_linqs"
    fitted = fit(folder / "cora.content", 1435, folder / "cora.cites", residual=False)
    assert fitted.metrics_["test"]["accuracy"] > 0.84
