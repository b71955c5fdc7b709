import json

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import cycles_and_stars, molecules, xyz_text
from polars.testing import assert_frame_equal
from scipy.spatial.transform import Rotation
from sklearn.base import clone
from test_graph_reading import record

import edgewise as ew
from edgewise.tasks import graph_training

TRAIN, VALIDATION, TEST = 1, 2, 3
QUICK = {
    "hidden": 20,
    "depth": 2,
    "epochs": 8,
    "batch_size": 16,
    "ensemble": 1,
    "learning_rate": 0.01,
}
SHAPES = cycles_and_stars()


def classifier(model=None, **settings):
    return ew.GraphClassifier(model, **({} if model == "wl" else QUICK) | settings)


def regressor(model=None, **settings):
    return ew.GraphRegressor(model, **({} if model == "wl" else QUICK) | settings)


@pytest.fixture(scope="module")
def halogens():
    return classifier().fit(molecules(), "halogen")


@pytest.mark.parametrize(
    ("model", "readout"),
    [
        *(("gin", "sum"), ("gcn", "mean"), ("sage", "max"), ("gat", "attention")),
        *(("mpnn", "sum+max"), ("diffpool", None), ("wl", None)),
    ],
)
def test_each_model_learns_from_the_edges_and_is_saved(model, readout, tmp_path):
    fitted = classifier(model, readout=readout, test_size=0.3).fit(SHAPES)
    baselines = fitted.metrics_["baselines"]
    assert fitted.metrics_["test"]["accuracy"] == baselines["WL features"]["test"]["accuracy"] == 1
    assert baselines["without edges"]["test"]["accuracy"] < 0.8
    fitted.save(tmp_path / "run")
    alone = [ew.load(tmp_path / "run").predict(SHAPES[k]) for k in (0, 1, 9)]
    assert_frame_equal(
        pl.concat(alone).drop("id"), fitted.predict()[[0, 1, 9]].drop("id"), abs_tol=1e-5
    )


def test_molecules_by_default(halogens):
    metrics = halogens.metrics_
    assert metrics["test"]["accuracy"] == metrics["baselines"]["forest"]["test"]["accuracy"] == 1
    assert metrics["counts"] == {"train": 116, "validation": 14, "test": 14, "skipped": 0}
    assert halogens.predict()["id"].equals(molecules()["name"])
    columns = ["id", "prediction", "probability_no", "probability_yes", "set", "error"]
    assert halogens.predict().columns == columns


def test_every_row_comes_back_in_order(halogens, caplog):
    smiles = ["CCCl", "C(", " OC ", "[Na+].[Cl-]", "[U]", "C", None, "ClCC"]
    found = halogens.predict(smiles)
    assert found["id"].to_list() == list(range(1, 9))
    assert found["error"].is_not_null().arg_true().to_list() == [1, 6]
    assert found["probability_yes"].is_finite().to_list() == [True, None, *[True] * 4, None, True]
    assert found["prediction"][[0, 2]].to_list() == ["yes", "no"]
    assert found["probability_yes"][0] == pytest.approx(found["probability_yes"][7], abs=1e-6)
    assert "no element 'Na', 'U'" in caplog.text
    assert halogens.predict(["C("]).row(0)[:2] == (1, None)
    assert halogens.predict(["O"])["prediction"].is_not_null().all()
    vectors = halogens.transform(smiles)
    assert np.isnan(vectors).any(axis=1).nonzero()[0].tolist() == [1, 6]
    np.testing.assert_allclose(vectors[0], vectors[7], atol=1e-5)


def test_a_molecule_is_the_same_in_any_form(halogens, write):
    flat, spatial = (write(record("FCCO", spatial=s), f"{s}.sdf") for s in (False, True))
    sources = (["OCCF"], flat, spatial, ew.read_graphs(spatial), pd.DataFrame({"SMILES": ["FCCO"]}))
    chances = [halogens.predict(source)["probability_yes"].item() for source in sources]
    assert chances == pytest.approx(chances[:1] * 5, abs=1e-6)


@pytest.mark.parametrize("model", ["gin", "wl"])
def test_a_sum_over_atoms_holds_far_beyond_training(model):
    table = molecules().with_columns(total=-1e4 * pl.col("weight"))
    found = regressor(model, epochs=None if model == "wl" else 1).fit(table, "total")
    wanted = -1e4 * (40 * 12.011 + 82 * 1.008 + 15.999)
    tolerance = 0.2 if model == "wl" else 1e-4
    assert found.predict(["C" * 40 + "O"])["prediction"].item() == pytest.approx(wanted, tolerance)


def test_several_targets_with_gaps_and_rows_that_are_skipped(caplog):
    row = pl.int_range(pl.len())
    table = molecules().with_columns(
        smiles=pl.when(row == 5).then(pl.lit("C(")).otherwise("smiles"),
        halogen=pl.when(row % 5 > 0).then("halogen"),
        ring=pl.when(row % 7 > 0).then(pl.col("smiles").str.contains("1")),
    )
    model = classifier().fit(table, ["halogen", "ring"])
    assert model.metrics_["counts"]["skipped"] == 1
    assert "row 6: the SMILES 'C(' cannot be parsed" in caplog.text
    assert model.metrics_["test"]["accuracy"] == 1
    assert model.predict()["ring_prediction"][[4, 5, 21]].to_list() == [False, None, True]
    assert not model.splits_[0, [0, 5, 35]].any()


def test_a_molecules_other_columns_count_only_when_named():
    table = molecules().with_columns(dose=np.random.default_rng(0).normal(size=144))
    table = table.with_columns(y=pl.col("dose") * 3)
    assert regressor("wl").fit(table, "y").metrics_["test"]["r2"] < 0.5
    model = regressor("gin", epochs=15).fit(table, "y", features="dose")
    assert model.metrics_["test"]["r2"] > 0.7
    with pytest.raises(ew.EdgewiseError, match="no column 'dose'"):
        model.predict(["CC"])


@pytest.mark.parametrize(
    "settings", [{}, {"folds": 3}, {"split": "scaffold"}, {"split": "scaffold", "folds": 2}]
)
def test_identical_molecules_and_scaffolds_stay_on_one_side(settings):
    table = molecules()[::2]
    spelled = table.with_columns(pl.col("smiles").str.replace_all("1", "2"))
    sizes = {"valid_size": 0.26} | ({} if "folds" in settings else {"test_size": 0.26})
    model = regressor("wl", depth=1, **settings | sizes).fit(pl.concat([table, spelled]), "weight")
    assert (model.splits_[:, :72] == model.splits_[:, 72:]).all()
    assert all(set(parts) == {TRAIN, VALIDATION, TEST} for parts in model.splits_)
    if "split" in settings:
        assert not np.ptp(model.splits_[:, :72].reshape(-1, 8, 9), axis=2).any()
    if "folds" in settings:
        assert ((model.splits_ == TEST).sum(axis=0) == 1).all()


def test_folds_are_stratified_and_each_graph_is_predicted_unseen():
    noise = np.random.default_rng(0).permutation(np.arange(60) % 3 == 0)
    model = classifier(folds=4, epochs=2).fit(SHAPES, noise)
    assert ((model.splits_ == TEST) & noise).sum(axis=1).tolist() == [5] * 4
    each = [fold["accuracy"] for fold in model.metrics_["folds"]]
    right = model.predict()["prediction"].to_numpy() == noise
    assert each == pytest.approx([right[parts == TEST].mean() for parts in model.splits_])
    assert model.metrics_["standard_error"]["accuracy"] == pytest.approx(np.std(each, ddof=1) / 2)


@pytest.mark.parametrize("model", ["mpnn", "wl"])
def test_nothing_is_learned_from_the_test_rows(model):
    table = molecules()[::2].with_columns(split=pl.Series(["train", "train", "val", "test"] * 18))
    tested = pl.col("split") == "test"
    changed = table.with_columns(
        smiles=pl.when(tested).then(pl.col("smiles") + ".[Xe]").otherwise("smiles"),
        weight=pl.when(tested).then(-1.0).otherwise("weight"),
    )
    first, second = (regressor(model).fit(t, "weight") for t in (table, changed))
    assert first.splits_[0, :4].tolist() == [TRAIN, TRAIN, VALIDATION, TEST]
    assert_frame_equal(first.predict(table), second.predict(table), check_exact=True)


def test_evaluate_leaves_out_what_was_trained_on(halogens, tmp_path):
    halogens.save(tmp_path / "run")
    scores = ew.load(tmp_path / "run").evaluate(molecules())
    assert scores["counts"]["test"] == 14
    for name, baseline in scores["baselines"].items():
        assert baseline["test"] == halogens.metrics_["baselines"][name]["test"]
    assert halogens.evaluate(["CCCCCCF", "CCCCCCO"], ["yes", "yes"])["test"]["accuracy"] == 0.5
    with pytest.raises(ew.EdgewiseError, match="only graphs that the model was trained on"):
        classifier("wl", folds=2).fit(SHAPES).evaluate(SHAPES)


def test_egnn_sees_shape_and_not_pose(write):
    path = write(xyz_text(), "a.xyz")
    model = regressor(epochs=30).fit(path, "bend")
    assert model.metrics_["model"] == "egnn"
    assert (
        model.metrics_["test"]["r2"]
        > 0.9
        > model.metrics_["baselines"]["without edges"]["test"]["r2"]
    )
    graphs = ew.read_graphs(path)
    order = np.arange(240).reshape(80, 3)[:, ::-1].ravel()
    points = Rotation.from_rotvec([1, 2, 3]).apply(graphs.node_data["positions"][order]) + 1e4
    data = {"element": graphs.node_data["element"][order], "positions": points}
    moved = model.predict(ew.GraphCollection([ew.Graph([], [], 3)] * 80, node_data=data))
    np.testing.assert_allclose(moved["prediction"], model.predict()["prediction"], atol=1e-4)
    others = (write("1\n\nHe 0 0 0\n", "b.xyz"), write(record("O", spatial=True), "c.sdf"))
    assert all(model.predict(other)["prediction"].is_finite().all() for other in others)
    with pytest.raises(ew.EdgewiseError, match="egnn needs the nodes' coordinates"):
        model.predict(["O"])


@pytest.mark.parametrize("linked", [False, True])
def test_points_in_any_unit(linked):
    lengths = np.random.default_rng(0).uniform(1e3, 2e3, 60)
    nodes = {"u": np.outer(lengths, [0, 1]).ravel(), "v": np.zeros(120)}
    graphs = ew.GraphCollection(
        [ew.complete_graph(2) if linked else ew.Graph([], [], 2)] * 60, node_data=nodes
    )
    assert (
        regressor(epochs=30).fit(graphs, lengths, positions=["u", "v"]).metrics_["test"]["r2"] > 0.9
    )


def test_shared_nodes_are_told_apart(tmp_path, command):
    signals = np.random.default_rng(0).normal(size=(200, 3))
    table = pl.DataFrame(signals, ["left", "middle", "right"])
    table.with_columns(label=pl.col("left") > pl.col("right")).write_csv(tmp_path / "graphs.csv")
    (tmp_path / "edges.csv").write_text("source,target\nleft,middle\nmiddle,right\n")
    line = "train graphs . -o ../shared-run --hidden 20 --depth 1 --epochs 20 --ensemble 1 --json"
    metrics = json.loads(command(line).out)
    assert metrics["test"]["accuracy"] >= 0.85
    assert metrics["baselines"]["without edges"]["test"]["accuracy"] >= 0.85
    (tmp_path / "edges.csv").write_text("source,target\nright,middle\nmiddle,left\n")
    model = ew.load("../shared-run")
    assert_frame_equal(model.predict("."), model.predict(), abs_tol=1e-5)


def test_the_seed_fixes_the_result_and_an_ensemble_is_its_mean():
    model = classifier(epochs=1, ensemble=2)
    first, second = (clone(model).fit(SHAPES).predict() for _ in range(2))
    assert first.equals(second)
    assert not first.equals(clone(model).set_params(ensemble=1).fit(SHAPES).predict())


def test_a_time_limit_and_ctrl_c_keep_a_model(monkeypatch):
    model = classifier(epochs=10**6, time_limit=0.5).fit(SHAPES)
    assert model.metrics_["training"]["stopped"] == "time limit"
    calls, run = iter(range(100)), graph_training.run

    def impatient(*args):
        if next(calls) == 5:
            raise KeyboardInterrupt
        return run(*args)

    monkeypatch.setattr(graph_training, "run", impatient)
    metrics = classifier(folds=3, epochs=3).fit(SHAPES).metrics_
    assert (metrics["training"]["stopped"], metrics["counts"]["test"]) == ("interrupted", 20)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"model": "gim"}, {}, "Did you mean 'gin'"),
        ({"model": "wl", "hidden": 3}, {}, "--hidden has no meaning for wl"),
        ({"readout": "median"}, {}, "one of sum, mean, max, attention"),
        ({"model": "egnn"}, {}, "needs the nodes' coordinates"),
        ({"split": "scaffold"}, {}, "needs molecules"),
        ({"folds": 61}, {}, "only 60"),
        ({"folds": 3, "test_size": 0.2}, {}, "--test-size has no effect"),
        ({"valid_size": 0}, {}, "none can be spared"),
        ({}, {"target": np.zeros(59)}, "60 graphs and 59 targets"),
        ({}, {"target": "lable"}, "Did you mean 'label'"),
        ({}, {"directed": True}, "--directed is for edge lists"),
    ],
)
def test_mistakes_are_named(settings, arguments, message):
    with pytest.raises(ew.EdgewiseError, match=message):
        ew.GraphClassifier(**settings).fit(SHAPES, **arguments)


def test_the_command_from_end_to_end(command, tmp_path):
    molecules().rename({"smiles": "drug"}).write_csv(tmp_path / "train.csv")
    line = "train graphs train.csv --smiles-column drug --target weight --hidden 20 --epochs 1"
    printed = command(line + " --ensemble 1 --folds 2 -o run").out
    assert all(word in printed for word in ("RMSE", "±", "forest", "WL features", "without edges"))
    (tmp_path / "train.csv").unlink()
    (tmp_path / "new.csv").write_text(
        "name,drug,weight\n007,CCCCCCO,102.2\nb,C(,1\nc,CCCCCCF,104\n"
    )
    command("predict run new.csv -o out.csv --vectors vectors.csv")
    out, vectors = (pl.read_csv(name, infer_schema=False) for name in ("out.csv", "vectors.csv"))
    assert out.columns == ["id", "prediction", "low", "high", "error"]
    assert (out["id"].to_list(), vectors["id"].to_list()) == (["007", "b", "c"], ["007", "c"])
    assert float(out["prediction"][0]) == pytest.approx(102.18, abs=0.1)
    assert json.loads(command("evaluate run new.csv --json").out)["counts"] == {
        "test": 2,
        "skipped": 1,
    }
    assert command("predict run").out == (tmp_path / "run" / "predictions.csv").read_text()
    assert "--nodes has no meaning" in command("predict run new.csv --nodes new.csv", 2).err
    assert json.loads(command("info new.csv --smiles-column drug --json").out)["graphs"] == 3


def test_a_prediction_does_not_depend_on_the_rest_of_the_file(halogens, write):
    alone = record("FCCO", spatial=True)
    files = (write(alone, "a.sdf"), write(alone + record("C") + record("N"), "b.sdf"))
    first, second = (halogens.predict(file)["probability_yes"][0] for file in files)
    assert first == pytest.approx(second, abs=1e-6)

    def flagged(*flags):
        graphs = [nx.path_graph(2) for _ in flags]
        for graph, flag in zip(graphs, flags, strict=True):
            graph.nodes[0]["lit"], graph.nodes[1]["lit"] = flag, False
        return graphs

    model = classifier("wl").fit(flagged(*[True, False] * 20), ["on", "off"] * 19 + [np.nan] * 2)
    assert model.predict().columns[2:4] == ["probability_off", "probability_on"]
    assert model.predict(flagged(True, False, None))[:2].equals(model.predict(flagged(True, False)))


def test_columns_of_nodes_and_edges_can_be_chosen():
    noise = np.random.default_rng(0).integers(0, 2, 60)
    copied = np.repeat(noise, np.diff(SHAPES.graph.offsets))
    graphs = ew.GraphCollection(SHAPES, graph_data={"label": noise})

    def accuracy(name, **columns):
        leaky = ew.GraphCollection(graphs, node_data={name: copied, "type": copied * 0})
        return classifier("wl", folds=2).fit(leaky, **columns).metrics_["test"]["accuracy"]

    assert accuracy("kind") == accuracy("kind", features="kind") == 1
    assert (
        accuracy("label")
        == accuracy("kind", ignore="kind")
        == accuracy("kind", features="type")
        < 0.8
    )


def test_new_edge_features_or_conditions_make_a_new_graph():
    def lengths(seed):
        values = np.random.default_rng(seed).normal(size=SHAPES.graph.num_arcs)
        return ew.GraphCollection(SHAPES, edge_data={"length": values})

    assert classifier(epochs=1).fit(lengths(0)).evaluate(lengths(1))["counts"]["test"] == 60
    table = molecules()[::4].with_columns(heat=pl.int_range(36) / 7)
    model = regressor("wl").fit(table, "weight", features="heat")
    assert model.evaluate(table.with_columns(pl.col("heat") + 1))["counts"]["test"] == 36


def test_another_kind_of_input_is_refused(halogens, write):
    with pytest.raises(ew.EdgewiseError, match=r"trained on molecules.*holds XYZ"):
        halogens.predict(write(xyz_text(1), "a.xyz"))
    with pytest.raises(ew.EdgewiseError, match=r"not molecules, but .* holds molecules"):
        classifier("wl").fit(SHAPES).predict(["CC"])
