import json
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
import torch
from helpers import close
from polars.testing import assert_frame_equal
from sklearn.base import clone

import edgewise as ew
from edgewise.features.seasons import Season, best_season
from edgewise.training.forecast_networks import _Diffusion

IDS = ["a", "b", "c", "d", "e", "f"]
CHAIN = ew.Graph.from_edges(list(pairwise(IDS)), directed=True)


def forecaster(horizon=1, **settings):
    return ew.Forecaster(horizon, **{"window": 4, "hidden": 16, "epochs": 2} | settings)


def flowing(steps=400):
    """Noise that moves one node down the chain at each step, so only the graph foretells it."""
    noise = np.random.default_rng(0).normal(50, 10, steps + 6)
    return pl.DataFrame({name: noise[6 - k : steps + 6 - k] for k, name in enumerate(IDS)})


def daily(steps=480):
    hours = np.arange(steps)
    waves = 20 + 10 * np.sign(np.sin(2 * np.pi * (hours[:, None] + 0.5 + np.arange(6)) / 24))
    noisy = waves + np.random.default_rng(0).normal(0, 1, waves.shape)
    times = pl.Series(hours * 3_600_000).cast(pl.Datetime("ms")).dt.strftime("%d/%m/%Y %H:%M")
    return pl.DataFrame(noisy, IDS).insert_column(0, times.alias("when"))


@pytest.fixture(scope="module")
def hourly():
    return forecaster(3).fit(CHAIN, daily())


def rmse(metrics, name=None):
    return (metrics["baselines"][name] if name else metrics)["test"]["rmse"]


@pytest.mark.parametrize(("model", "against"), [("diffusion", 0), ("diffusion", 1), ("cheb", 0)])
def test_the_graph_is_used_both_ways(model, against):
    graph = ew.Graph(CHAIN.targets, CHAIN.sources, 6, ids=IDS) if against else CHAIN
    metrics = forecaster(model=model, epochs=15, learning_rate=0.02).fit(graph, flowing()).metrics_
    assert rmse(metrics) < 6.5 < 9 < min(rmse(metrics, name) for name in metrics["baselines"])


def test_diffusion_equals_its_formula_for_each_window():
    graph = ew.Graph([0, 1, 1, 2], [1, 2, 3, 3], 4, weights=[1, 2, 3, 4])
    layer, x = _Diffusion(5, 2, directed=True), torch.randn(4, 3, 5)
    matrix, wanted = torch.tensor(graph.to_scipy().toarray()).float(), layer.root(x)
    for arcs, linears in zip((matrix.T, matrix), layer.ways, strict=True):
        step = arcs / arcs.sum(1, keepdim=True).clamp_min(1e-9)
        for k, linear in enumerate(linears, 1):
            wanted = wanted + linear(torch.einsum("ij,jbw->ibw", step.matrix_power(k), x))
    close(layer(graph, x), wanted)


def test_scores_of_the_last_value_with_gaps():
    values = flowing().to_numpy().copy()
    values[np.random.default_rng(1).random(values.shape) < 0.1] = 0
    metrics = forecaster(2, missing=0, window=12).fit(CHAIN, pl.DataFrame(values, IDS)).metrics_
    values[values == 0] = np.nan
    last = pl.DataFrame(values).fill_nan(None).fill_null(strategy="forward").to_numpy()[319:398]
    errors = np.abs([values[320:399] - last, values[321:400] - last])
    found = metrics["baselines"]["last value"]["test"]
    assert metrics["counts"] == {"train": 267, "validation": 39, "test": 79}
    assert found["rmse"] == pytest.approx(np.sqrt(np.nanmean(errors**2)), 1e-5)
    assert [step["mae"] for step in found["steps"]] == pytest.approx(
        np.nanmean(errors, (1, 2)), 1e-5
    )


def test_the_test_period_changes_no_weight(tmp_path):
    series = daily()
    changed = series.with_columns(
        pl.when(pl.int_range(480) < 384).then(pl.col(IDS)).otherwise(-7.0)
    )
    scores = []
    for name, table in (("one", series), ("two", changed)):
        scores.append(rmse((model := forecaster(3).fit(CHAIN, table)).metrics_))
        model.save(tmp_path / name)
    first, second = (tmp_path / name / "model.safetensors" for name in ("one", "two"))
    assert first.read_bytes() == second.read_bytes()
    assert scores[0] != scores[1]


def test_a_training_step_is_not_in_its_own_season():
    values = np.arange(12.0)[:, None] ** 2
    season = Season.fit(values, np.zeros(1), period=4, blur=0)
    assert season.at(np.array([1, 5, 13]))[:, 0] == pytest.approx([53, 41, (1 + 25 + 81) / 3])


@pytest.mark.parametrize("alike", [True, False])
def test_a_season_is_shared_just_where_the_nodes_have_one_shape(alike):
    rng = np.random.default_rng(0)
    shapes = rng.normal(size=(10, 1 if alike else 40)) * np.ones(40)
    values = np.tile(shapes, (5, 1)) + rng.normal(size=(50, 40))
    season = best_season(values, 40, (np.zeros(40), np.ones(40)), [10], lag=1)
    # A node's own four cycles leave an error of 0.5.
    assert np.std(season.at(np.arange(40, 50)) - shapes) < (0.2 if alike else 0.55)


def test_dates_bring_the_season_and_the_intervals_hold(hourly):
    metrics = hourly.metrics_
    assert (
        max(rmse(metrics), rmse(metrics, "seasonal mean")) < 1.2 < 5 < rmse(metrics, "last value")
    )
    assert 0.85 < metrics["test"]["coverage"] < 0.95
    wide, long = hourly.predict(), hourly.predict(long=True)
    assert wide["when"].to_list() == [f"21/01/1970 0{hour}:00" for hour in range(3)]
    assert long.columns == ["when", "id", "prediction", "low", "high"]
    assert_frame_equal(long.pivot("id", index="when", values="prediction"), wide)
    assert (long["high"] - long["low"]).is_between(2, 5).all()


def test_predict_matches_columns_by_name_and_takes_the_season_from_the_times(hourly, caplog):
    later = daily(600)
    found = hourly.predict(later[500:514].select("when", *IDS[::-1]).reverse())
    assert found.columns == ["when", *IDS[::-1]]
    assert found["when"].equals(later["when"][514:517])
    np.testing.assert_allclose(found[IDS], later[514:517][IDS], atol=4)
    assert hourly.predict(later[510:514].unpivot(index="when", variable_name="id"))[IDS].equals(
        found[IDS]
    )
    assert hourly.predict(later[510:514].drop("c"))["c"].is_finite().all()
    assert "lacks 'c'" in caplog.text


def test_a_period_without_times(caplog):
    series = daily(600).drop("when")
    model = forecaster(2, period=24).fit(CHAIN, series[:480])
    assert model.predict().columns == ["step", *IDS]
    for start, stop in ((470, 490), (100, 107), (480, 491)):
        assert "right after" not in caplog.text
        np.testing.assert_allclose(
            model.predict(series[start:stop])[IDS], series[stop : stop + 2], atol=4
        )
    assert "right after" in caplog.text


def test_evaluate_scores_only_later_steps(hourly, tmp_path):
    hourly.save(tmp_path / "run")
    loaded = ew.load(tmp_path / "run")
    assert loaded.evaluate(daily())["test"] == hourly.metrics_["test"]
    assert loaded.predict(long=True).equals(hourly.predict(long=True))
    assert clone(loaded).fit(CHAIN, daily()).predict().equals(hourly.predict())
    with pytest.raises(ew.EdgewiseError, match="nothing to score"):
        loaded.evaluate(daily(300))


def test_a_corrected_value_does_not_make_old_steps_new():
    model, series = forecaster().fit(CHAIN, flowing()), flowing()
    series[-1, "a"] = 0
    assert model.evaluate(series)["counts"] == {"test": 80}


def test_the_same_moments_in_another_zone(hourly):
    def zoned(hours):
        times = pl.col("when").str.to_datetime("%d/%m/%Y %H:%M").dt.offset_by(f"{hours}h")
        return daily().with_columns(times.dt.strftime(f"%F %R+0{hours}:00"))

    model = forecaster(3).fit(CHAIN, zoned(0))
    assert model.predict(zoned(5)[-9:])[IDS].equals(hourly.predict()[IDS])


def test_constant_silent_and_huge_nodes():
    values = flowing().to_numpy() * [1, 0, np.nan, 1e9, 1e-6, 1] + [0, 5, 0, 0, 0, 1e9]
    found = forecaster().fit(np.zeros((6, 6)), values).predict(long=True)
    assert found["prediction"].gather([1, 5]).to_list() == pytest.approx([5, 1e9 + 50], abs=5)
    assert (found["low"] <= found["high"]).all()
    assert found["high"].is_finite().all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t[-3:], "has 3 steps, but the model needs a window of 4"),
        (lambda t: t.with_columns(z=1), "no node for: 'z'"),
        (lambda t: t[::2], "2 hours apart, but the model was trained on steps of 1 hour"),
    ],
)
def test_a_new_series_that_does_not_fit(hourly, change, message):
    with pytest.raises(ew.EdgewiseError, match=message):
        hourly.predict(change(daily()))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"window": 300}, "400 steps, which leaves 280 for training, but a window of 300"),
        ({"period": 200}, "fit twice"),
        ({"horizon": 0}, "horizon is 0"),
        ({"model": "lstm"}, "one of diffusion, cheb"),
    ],
)
def test_settings_that_do_not_fit(settings, message):
    with pytest.raises(ew.EdgewiseError, match=message):
        forecaster(**settings).fit(CHAIN, flowing())


def test_a_time_limit():
    model = forecaster(epochs=10**6, time_limit=0.5).fit(CHAIN, flowing())
    assert model.metrics_["training"]["stopped"] == "time limit"


def test_the_command_from_end_to_end(command, tmp_path):
    np.savetxt(tmp_path / "roads.csv", CHAIN.to_scipy().toarray() * 250, delimiter=",")
    daily().with_columns(note=pl.lit("x")).write_csv(tmp_path / "speeds.csv")
    daily(520)[-40:].with_columns(note=pl.lit("x")).write_csv(tmp_path / "latest.csv")
    line = "train forecast roads.csv --series speeds.csv --horizon 2 --epochs 1 --distances -o run"
    assert "line 2: note is 'x'" in command(line, 2).err
    printed = command(line + " --ignore note").out
    assert all(word in printed for word in ("RMSE", "step 2", "ridge", "without the graph"))
    (tmp_path / "speeds.csv").unlink()
    assert command("predict run").out == (tmp_path / "run" / "predictions.csv").read_text()
    command("predict run --series latest.csv --long -o next.csv")
    assert pl.read_csv("next.csv").row(0)[:2] == ("22/01/1970 16:00", "a")
    assert (
        json.loads(command("evaluate run --series latest.csv --json").out)["counts"]["test"] == 27
    )
    assert "--series" in command("predict run latest.csv", 2).err
    assert "train graphs" in command("predict run --vectors v.csv", 2).err
