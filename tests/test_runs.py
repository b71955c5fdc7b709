import json
import shutil
from pathlib import Path

import pytest
from helpers import communities
from polars.testing import assert_frame_equal

import edgewise as ew
from edgewise.runs import folder


@pytest.fixture(scope="module")
def model():
    return ew.NodeClassifier(epochs=3, norm="batch").fit(*communities(), "label")


@pytest.fixture
def run(model, tmp_path):
    model.save(tmp_path / "run")
    return tmp_path / "run"


def test_a_run_opens_as_it_was_saved(model, run):
    loaded = ew.load(run)
    assert_frame_equal(loaded.predict(), model.predict(), check_exact=True)
    assert (loaded.metrics_, loaded.get_params()) == (model.metrics_, model.get_params())


def test_saving_again_keeps_the_users_own_files(model, run):
    (run / "notes.txt").write_text("mine")
    model.save(run)
    assert (run / "notes.txt").read_text() == "mine"
    assert [path.name for path in run.parent.iterdir()] == ["run"]


def test_only_a_run_is_replaced(model, tmp_path):
    (tmp_path / "model.json").write_text("{}")
    for place in (tmp_path, tmp_path / "model.json"):
        with pytest.raises(ew.EdgewiseError, match="is not a run"):
            model.save(place)
    assert (tmp_path / "model.json").read_text() == "{}"


@pytest.mark.parametrize("step", ["writing", "renaming"])
def test_a_failed_save_leaves_the_earlier_run(model, run, monkeypatch, step):
    rename = Path.rename

    def full(*_):
        raise OSError("No space left on device")

    def fails_at_the_last_moment(path, target):
        return rename(path, target) if target != run or "replaced" in path.name else full()

    if step == "writing":
        monkeypatch.setattr(folder, "save_file", full)
    else:
        monkeypatch.setattr(Path, "rename", fails_at_the_last_moment)
    with pytest.raises(ew.EdgewiseError, match="No space left"):
        model.save(run)
    assert ew.load(run).metrics_ == model.metrics_
    assert [path.name for path in run.parent.iterdir()] == ["run"]


def test_a_kill_between_the_two_renames_loses_nothing(model, run):
    run.rename(run.with_name(".run.replaced"))
    assert ew.load(run).metrics_ == model.metrics_
    model.save(run)
    assert [path.name for path in run.parent.iterdir()] == ["run"]


@pytest.mark.parametrize(
    "name", ["model.json", "metrics.json", "model.safetensors", "data.safetensors"]
)
@pytest.mark.parametrize("harm", ["removed", "cut short"])
def test_damage_is_named(run, name, harm):
    if harm == "removed":
        (run / name).unlink()
    else:
        (run / name).write_bytes((run / name).read_bytes()[:-20])
    with pytest.raises(ew.EdgewiseError, match=f"is damaged: {name}"):
        ew.load(run)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "Upgrade Edgewise"),
        ({"recipe": {"model": "sage"}}, "is damaged"),
        ({"features": {"columns": [{}], "sparse_features": [], "structure": []}}, "is damaged"),
        ({"kind": "os"}, "is damaged"),
    ],
)
def test_an_edited_description(run, change, message):
    path = run / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ew.EdgewiseError, match=message):
        ew.load(run)


def test_no_run(run):
    with pytest.raises(ew.EdgewiseError, match="is not a run"):
        ew.load(run.parent)
    shutil.rmtree(run)
    with pytest.raises(ew.EdgewiseError, match="does not exist"):
        ew.load(run)
