"""LinkPredictor and its commands, end to end."""

import itertools
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import communities
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import edgewise as ew
from edgewise.links.scorers import best_columns, strike_known
from edgewise.tasks import link_network
from edgewise.tasks.link_learner import Learner
from edgewise.tasks.link_models import LEARNERS
from edgewise.training.networks import MODELS

EDGES, NODES = communities(nodes=150, groups=4)


def groups(seed=0, count=2400):
    """Users and items share the ids 0 to 119. A user likes the items of the same remainder by 4."""
    rng = np.random.default_rng(seed)
    user = rng.integers(120, size=count)
    item = 4 * rng.integers(30, size=count) + user % 4
    table = {"user": user, "item": item, "rating": rng.integers(1, 6, count)}
    return pl.DataFrame(table | {"when": rng.permutation(count)}).unique(
        ["user", "item"], maintain_order=True
    )


def family(seed=0):
    """Each of six groups is `above` the next, and `with` itself."""
    rng = np.random.default_rng(seed)
    head, step = rng.integers(60, size=900), rng.integers(2, size=900)
    tail = 6 * rng.integers(10, size=900) + (head + step) % 6
    frame = pl.DataFrame({"head": head, "kind": np.array(["with", "above"])[step], "tail": tail})
    return frame.unique(maintain_order=True)


KINDS = {
    "gcn": (EDGES, {"nodes": NODES, "ignore": "amount"}, {"epochs": 8}),
    "mlp decoder": (EDGES, {}, {"decoder": "mlp", "epochs": 25}),
    "dot decoder": (
        EDGES,
        {"directed": True, "nodes": NODES, "ignore": "amount"},
        {"model": "sage", "decoder": "dot", "epochs": 8},
    ),
    "node2vec": (EDGES, {}, {"model": "node2vec", "hidden": 16, "q": 0.5}),
    "ease": (groups(), {"bipartite": True, "time_column": "when"}, {"split": "latest"}),
    "lightgcn": (groups(), {"bipartite": True}, {"model": "lightgcn", "epochs": 8}),
    "two-sided gcn": (groups(), {"bipartite": True}, {"model": "gcn", "epochs": 6}),
    "complex": (family(), {"relation_column": "kind"}, {"hidden": 16, "epochs": 4}),
    "two-sided complex": (
        family(),
        {"relation_column": 2, "bipartite": True},
        {"hidden": 16, "epochs": 4},
    ),
}


@pytest.fixture(scope="module", params=KINDS)
def fitted(request):
    edges, inputs, settings = KINDS[request.param]
    return ew.LinkPredictor(**settings).fit(edges, **inputs), edges


def test_it_learns_what_popularity_cannot(fitted):
    metrics = fitted[0].metrics_
    assert metrics["test"]["roc_auc"] > 0.75
    assert metrics["test"]["mrr"] > 1.5 * metrics["baselines"]["popularity"]["test"]["mrr"]


def test_lists_are_ranked_new_and_agree_with_pair_scores(fitted):
    model, edges = fitted
    lists, space = model.recommend(5), model._known.space
    ends = lists.drop("rank", "score")
    assert not set(ends.rows()) & set(edges[:, : ends.width].rows())
    assert space.directed or not set(ends.rows()) & set(edges[:, ::-1].rows())
    assert space.two_sided or (lists["source"] != lists["target"]).all()
    assert lists["source"].n_unique() == space.shape[0]
    assert (lists["rank"].to_numpy().reshape(-1, 5) == np.arange(1, 6)).all()
    assert (np.diff(lists["score"].to_numpy().reshape(-1, 5)) <= 0).all()
    scored = model.predict(ends)
    assert scored.columns == [*ends.columns, "score", "error"]
    assert scored["score"].to_numpy() == pytest.approx(lists["score"].to_numpy(), abs=1e-4)


def test_a_run_opens_whole_and_its_predictions_give_its_score(fitted, tmp_path):
    model = fitted[0]
    model.save(tmp_path / "run")
    loaded = ew.load(tmp_path / "run")
    assert_frame_equal(loaded.recommend(3), model.recommend(3))
    assert (loaded.metrics_, loaded.get_params()) == (model.metrics_, model.get_params())
    loaded.save(tmp_path / "again")
    for name in ("model.json", "predictions.csv"):
        assert (tmp_path / "again" / name).read_text() == (tmp_path / "run" / name).read_text()
    tested = pl.read_csv(tmp_path / "run" / "predictions.csv")
    assert roc_auc_score(tested["label"], tested["score"]) == pytest.approx(
        model.metrics_["test"]["roc_auc"]
    )


@pytest.mark.parametrize("kind", ["gcn", "node2vec", "ease", "lightgcn", "complex"])
def test_no_test_edge_touches_the_model_before_it_is_scored(kind):
    """With other test edges, the validation ranks and the score of a shared test edge stay."""
    edges, inputs, settings = KINDS[kind]
    edges = (
        edges.filter(pl.concat_list(pl.nth(0, 1)).list.sort().is_first_distinct())
        if edges is EDGES
        else edges
    )
    settings = {name: value for name, value in settings.items() if name != "split"}
    settings |= {"epochs": 1} if "epochs" in settings else {}
    settings |= {"weight_decay": 0.01} if kind == "complex" else {}
    train, valid, shared = edges[150:], edges[:50], edges[50:51]
    found = []
    for rest in (edges[51:100], edges[100:149]):
        model = ew.LinkPredictor(**settings).fit(
            train, valid=valid, test=pl.concat([shared, rest]), **inputs
        )
        pairs, scores = model._tested
        ends = shared.row(0)[: pairs.frame().width]
        found += [
            s for row, s in zip(pairs.frame().rows(), scores, strict=True) if set(row) == set(ends)
        ][:1]
        assert len(model._known) == len(train) + 100
    assert found[0] == pytest.approx(found[1], abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_is_learned_from_a_random_graph(kind):
    _, inputs, settings = KINDS[kind]
    rng = np.random.default_rng(0)
    ends = rng.permuted(np.argwhere(np.triu(rng.random((150, 150)) < 0.2, 1)), axis=1)
    ends = NODES["id"].to_numpy()[ends]
    columns = {"source": ends[:, 0], "kind": rng.integers(2, size=len(ends)), "target": ends[:, 1]}
    columns["when"] = rng.random(len(ends))
    settings = settings | ({"epochs": 3} if "epochs" in settings else {})
    model = ew.LinkPredictor(**settings, test_size=0.4).fit(columns, **inputs)
    assert model.metrics_["test"]["roc_auc"] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("name", [name for name in MODELS if name != "spectral"])
def test_every_encoder_trains(name):
    where = {"positions": "x"} if name == "egnn" else {}
    model = ew.LinkPredictor(name, hidden=8, epochs=3).fit(EDGES, NODES, features="label", **where)
    assert model.metrics_["test"]["roc_auc"] > 0.7


def test_the_same_seed_gives_the_same_lists():
    first, second, other = (
        ew.LinkPredictor(epochs=2, seed=seed).fit(EDGES).recommend(2) for seed in (0, 0, 1)
    )
    assert first.equals(second)
    assert not first.equals(other)


def test_the_shortlist_finds_most_of_the_exhaustive_list(monkeypatch):
    monkeypatch.setattr(link_network, "SHORTLIST", 20)
    model = ew.LinkPredictor(epochs=6).fit(*communities(nodes=300, groups=4))
    known, nodes = model._known, np.arange(300)
    scores = model._scorer.pairs(known.space.from_keys(np.arange(300**2))).reshape(300, 300)
    strike_known(scores, nodes, known, own=True)
    exact, found = best_columns(scores, 5)[0], model._scorer.best(nodes, 5, known)[0]
    assert (exact[:, :, None] == found[:, None]).any(axis=2).mean() > 0.85


def test_recent_edges_count_for_more_where_tastes_move():
    rng = np.random.default_rng(0)
    user, step = np.divmod(np.arange(200 * 30), 30)
    item = (rng.integers(300, size=200)[user] + 2 * step + rng.integers(4, size=len(user))) % 300
    edges = {"user": user, "item": item, "when": step}
    model = ew.LinkPredictor(split="latest").fit(edges, bipartite=True, time_column="when")
    rule = model.metrics_["baselines"]["item neighbours"]["test"]
    assert model._learner.settings["fading"] > 0
    assert model.metrics_["test"]["recall@10"] > rule["recall@10"] + 0.1


def test_nodes_without_history_get_the_most_linked_targets(caplog):
    listed = {"id": [*NODES["id"], "alone"]}
    model = ew.LinkPredictor(epochs=1).fit(EDGES, listed)
    caplog.clear()
    lists = model.recommend(3, sources=["new", "alone"])
    degrees = ew.read_graph(EDGES).in_degrees
    assert lists["source"].to_list() == ["new"] * 3 + ["alone"] * 3
    assert lists["score"].to_list() == pytest.approx(
        2 * [*np.sort(degrees)[:-4:-1] / degrees.sum()]
    )
    assert "most linked targets to 2 nodes with no edges" in caplog.text


def test_features_serve_a_node_without_edges_and_a_new_graph(caplog):
    nodes = pl.concat([NODES, NODES[:1].with_columns(id=pl.lit("alone"))])
    model = ew.LinkPredictor(epochs=8).fit(EDGES, nodes, features="label")
    lists = model.recommend(5, sources="alone")
    assert [int(name[1:]) % 4 for name in lists["target"]] == [0] * 5
    assert "by features alone" in caplog.text
    edges, others = communities(nodes=150, groups=4, seed=1, prefix="m")
    assert model.evaluate(edges[:100], edges[100:], others)["test"]["roc_auc"] > 0.8
    scored = model.predict([("m000", "m004"), ("m000", "n004")], edges, others)
    assert scored["error"].to_list() == [None, "unknown target"]


def test_evaluate_takes_labelled_pairs_and_leaves_out_known_edges(caplog):
    rows = groups()
    model = ew.LinkPredictor().fit(rows[200:], bipartite=True)
    wrong = rows[:200].with_columns((pl.col("item") + 1) % 120, label=0)
    pairs = pl.concat([rows[:210].with_columns(label=1), wrong])
    found, scored = model.evaluate(pairs), model.predict(pairs).with_columns(pairs["label"])
    scored = pl.concat([scored[:200], scored[210:]])
    assert found["counts"] == {"test": 200}
    assert found["test"]["roc_auc"] == pytest.approx(
        roc_auc_score(scored["label"], scored["score"])
    )
    assert "Left out 10 pairs" in caplog.text


@pytest.mark.parametrize("kind", ["gcn", "lightgcn", "complex"])
def test_ctrl_c_keeps_the_best_model(kind, monkeypatch):
    train = Learner._train

    def interrupted(self, network, optimizer, losses, validate, deadline):
        calls = itertools.count()

        def check():
            if next(calls) == 2:
                raise KeyboardInterrupt
            return validate()

        return train(self, network, optimizer, losses, validate and check, deadline)

    monkeypatch.setattr(Learner, "_train", interrupted)
    edges, inputs, settings = KINDS[kind]
    training = ew.LinkPredictor(**settings).fit(edges, **inputs).metrics_["training"]
    assert (training["stopped"], training["epochs"]) == ("interrupted", 2)


@pytest.mark.parametrize("kind", ["gcn", "ease", "lightgcn", "complex"])
def test_a_time_limit_still_gives_a_model(kind):
    edges, inputs, settings = KINDS[kind]
    model = ew.LinkPredictor(**settings, time_limit=1e-6).fit(edges, **inputs)
    assert model.metrics_["training"]["stopped"] == "time limit"
    assert model.recommend(1)["score"].is_finite().all()


@pytest.mark.parametrize(
    ("edges", "settings", "inputs", "message"),
    [
        (ew.Graph.from_edges([(0, 1), (1, 2)]), {}, {}, "too few edges"),
        (ew.Graph.from_edges([(0, 0), (1, 1)]), {}, {}, "too few edges"),
        (ew.Graph.from_edges(list(itertools.combinations(range(6), 2))), {}, {}, "linked already"),
        (list(itertools.product(range(6), repeat=2)), {}, {"bipartite": True}, "linked already"),
        (groups().with_columns(when=1), {}, {"time_column": "when"}, "more distinct times"),
        (EDGES, {"split": "time"}, {}, "--time-column"),
        (EDGES, {"split": "scaffold"}, {}, "one of random"),
        (EDGES, {"test_size": 0.97}, {}, "below 1"),
        (EDGES, {"test_size": 0.1}, {"test": EDGES[:5]}, "contradict"),
        (EDGES, {"model": "lightgcn"}, {}, "--bipartite"),
        (EDGES, {"model": "complex"}, {}, "--relation-column"),
        (EDGES, {"model": "spectral"}, {}, "cheb or poly"),
        (EDGES, {"p": 2}, {}, "--p has no meaning"),
        (EDGES, {"heads": 2}, {}, "--heads has no meaning"),
        (EDGES, {}, {"features": "x"}, "need --nodes"),
        (ew.read_graph(EDGES), {}, {"bipartite": True}, "directed=True"),
        (ew.read_graph(EDGES), {}, {"time_column": 3}, "read already"),
        (groups(), {}, {"bipartite": True, "nodes": NODES}, "edges alone"),
    ],
)
def test_mistakes_are_named(edges, settings, inputs, message):
    with pytest.raises(ew.EdgewiseError, match=message):
        ew.LinkPredictor(**settings).fit(edges, **inputs)


@pytest.mark.parametrize(("given", "waits"), [(None, 60), (2, 2)])
def test_a_small_graph_waits_out_a_long_stall(monkeypatch, given, waits):
    monkeypatch.setattr("edgewise.tasks.link_encoder.Encoded._losses", lambda *_: [])
    path = ew.Graph.from_edges([(node, node + 1) for node in range(20)])
    training = ew.LinkPredictor(patience=given).fit(path).metrics_["training"]
    assert (training["best_epoch"], training["epochs"]) == (1, 1 + waits)


def test_three_edges_are_enough():
    model = ew.LinkPredictor(epochs=2).fit(ew.Graph.from_edges([(0, 1), (1, 2), (2, 3)]))
    lists = model.recommend(10)
    assert set(lists["source", "target"].rows()) == {(0, 2), (0, 3), (1, 3), (2, 0), (3, 0), (3, 1)}


def test_the_command_on_a_plain_graph(command):
    edges, nodes = communities(nodes=100, prefix="")
    edges.write_csv("edges.csv"), nodes.write_csv("nodes.csv")
    printed = command("train links edges.csv --nodes nodes.csv --epochs 3 -o run")
    assert all(name in printed.out for name in ("ROC AUC", "Adamic-Adar", "resource allocation"))
    for name in ("edges.csv", "nodes.csv"):
        Path(name).unlink()
    lines = command("recommend run --top 2 --for 007").out.splitlines()
    assert (lines[0], len(lines), lines[1][:4]) == ("source,target,rank,score", 3, "007,")
    Path("pairs.csv").write_text("007,010\n7,010\n010,007\n001,\n")
    command("predict run --pairs pairs.csv -o scores.csv")
    scores = pl.read_csv("scores.csv", schema_overrides={"source": pl.String})
    assert scores["source"].to_list() == ["007", "7", "010", "001"]
    assert scores["error"].to_list() == [None, "unknown source", None, "the target is empty"]
    assert scores["score"][0] == pytest.approx(scores["score"][2], abs=1e-6)
    assert "--pairs" in command("predict run", status=2).err
    assert "is a run" in command("info run", status=2).err
    assert "top" in command("recommend run --top 0", status=2).err


@pytest.mark.parametrize("header", [True, False])
def test_a_rating_is_a_weight_only_when_asked(command, header):
    groups().write_csv("ratings.csv", include_header=header)
    groups()[:, :3].write_csv("three.csv", include_header=header)
    command("train links three.csv --bipartite -o plain")
    command("train links ratings.csv --bipartite --time-column 4 --weight-column 3 -o weighted")
    assert ew.load("plain")._known.weights is None
    assert ew.load("weighted")._known.weights.sum() == groups()["rating"].sum()
    assert ew.load("weighted").metrics_["split"] == "time"
    groups(seed=1)[:, :2].write_csv("later.csv", include_header=header)
    found = json.loads(command("evaluate weighted --pairs later.csv --json").out)
    assert found["test"]["recall@20"] > 0.9
    assert set(found["baselines"]) == {"popularity", "item neighbours"}


def test_the_command_on_triples_with_files_for_each_part(command):
    triples = family().with_columns(pl.format("e{}", name).alias(name) for name in ("head", "tail"))
    for name, part in {
        "train": triples[100:],
        "valid": triples[:50],
        "test": triples[50:103],
    }.items():
        part.write_csv(f"{name}.tsv", separator="\t", include_header=False)
    assert "--relation-column 2" in command("train links train.tsv --epochs 1 -o run").err
    line = "train links train.tsv --relation-column 2 --valid valid.tsv --test test.tsv"
    printed = command(f"{line} --hidden 16 --epochs 4 --json -o run")
    assert json.loads(printed.out)["counts"] == {
        "train": len(triples) - 100,
        "validation": 50,
        "test": 50,
    }
    assert "Not scoring 3 test edges" in printed.err
    command("recommend run --for e0 --relation above --top 1 -o lists.csv")
    source, relation, target, *_ = pl.read_csv("lists.csv").row(0)
    assert (source, relation, int(target[1:]) % 6) == ("e0", "above", 1)
    Path("pairs.csv").write_text("target,source,relation\ne1,e0,above\ne0,e1,above\ne1,e0,under\n")
    scores = pl.read_csv(command("predict run --pairs pairs.csv").out.encode())
    assert scores["score"][0] > scores["score"][1]
    assert scores["error"][2] == "unknown relation"
    assert "Did you mean 'above'" in command("recommend run --relation abve", status=2).err
    assert "--relation" in command("recommend run --for nobody", status=2).err


def test_the_manual_names_every_model():
    text = (Path(__file__).parents[1] / "docs" / "links.md").read_text()
    assert all(f"`{name}`" in text for name in LEARNERS.keys() - set(MODELS))


@pytest.mark.parametrize("bipartite", [False, True])
def test_a_node_known_only_by_a_held_out_edge_does_not_give_it_away(bipartite):
    ends = np.random.default_rng(0).integers(4000, size=(4000, 2))
    model = ew.LinkPredictor("gcn", epochs=4, test_size=0.3).fit(ends, bipartite=bipartite)
    for scores in (model.metrics_, model.metrics_["baselines"]["popularity"]):
        assert scores["test"]["roc_auc"] == pytest.approx(0.5, abs=0.04)


def test_newcomers_are_reported_and_left_out_of_pair_scores(caplog):
    rows = groups().with_columns(when=pl.col("when") + 10_000 * (pl.col("user") < 6))
    model = ew.LinkPredictor().fit(rows, bipartite=True, time_column="when")
    assert model._tested[0].frame()["source"].min() >= 6
    assert model.metrics_["test"]["roc_auc"] > 0.9
    assert "nodes with no earlier edge" in caplog.text


def test_later_files_are_read_by_the_headers_of_the_first():
    rows, options = groups(), {"bipartite": True, "time_column": "when"}
    clean, turned = (
        ew.LinkPredictor().fit(rows[200:], test=test, **options)
        for test in (rows[:200], rows[:200].select("item", "user"))
    )
    assert turned.metrics_["test"] == clean.metrics_["test"]
    expected = turned.predict(zip([1, 2], [5, 7], strict=True))
    assert_frame_equal(turned.predict({"item": [5, 7], "who": [1, 2]}), expected)
    assert turned.recommend(1, sources=(5, 7))["source"].to_list() == [5, 7]
    with pytest.raises(TypeError, match="colour"):
        turned.predict([(1, 5)], colour=1)


def test_the_relation_is_never_an_end():
    triples = family().rows()
    model = ew.LinkPredictor(hidden=2, epochs=1).fit(triples, relation_column=2)
    pairs = {"head": [0], "tail": [1], "how": ["above"]}
    assert_frame_equal(model.predict(pairs), model.predict([(0, "above", 1)]))
    with pytest.raises(ew.EdgewiseError, match="an end of the edges"):
        ew.read_graph(pairs, relation_column=2)
