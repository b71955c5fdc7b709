import json
import os
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from helpers import communities

import edgewise as ew
from edgewise.training.networks import MODELS

TRAIN = "train nodes edges.csv --nodes nodes.csv --epochs 30 -o run"


@pytest.fixture(autouse=True)
def files(tmp_path):
    for prefix, seed in (("", 0), ("new_", 1)):
        edges, nodes = communities(seed=seed, prefix=prefix)
        edges.write_csv(tmp_path / f"{prefix}edges.csv")
        nodes.write_csv(tmp_path / f"{prefix}nodes.csv")


def test_train_predict_and_evaluate(command):
    printed = command(f"{TRAIN} --target label --ignore amount")
    assert "without the graph" in printed.out
    for name in ("edges.csv", "nodes.csv"):
        os.remove(name)
    assert command("predict run").out == Path("run/predictions.csv").read_text()
    assert command("predict run").out.splitlines()[8].startswith("007,")

    command("predict run new_edges.csv --nodes new_nodes.csv -o out/new.parquet")
    right = (
        pl.read_parquet("out/new.parquet")["prediction"] == pl.read_csv("new_nodes.csv")["label"]
    )
    scores = json.loads(command("evaluate run new_edges.csv --nodes new_nodes.csv --json").out)
    assert scores["test"]["accuracy"] == pytest.approx(right.mean())
    assert right.mean() > 0.85


def test_a_number_as_the_target_and_quiet(command):
    printed = command(f"{TRAIN} --target amount --features x --model sage --json --quiet")
    assert json.loads(printed.out) == json.loads(Path("run/metrics.json").read_text())
    assert json.loads(printed.out)["task"] == "regression"
    assert printed.err == ""


def test_the_run_remembers_how_to_read_edges(command):
    pl.read_csv("edges.csv", infer_schema=False).select(
        n=pl.int_range(pl.len()) % 3 + 1, b="target", a="source"
    ).write_csv("edges.csv")
    reading = "--directed --edge-columns a b --weight-column n --repeats first"
    command(f"{TRAIN} --target label {reading}")
    assert command("predict run edges.csv --nodes nodes.csv").out == command("predict run").out


def test_no_header_serves_bare_edges_beside_a_named_table(command):
    Path("edges.csv").write_text(Path("edges.csv").read_text().partition("\n")[2])
    command(f"{TRAIN} --target label --no-header")
    assert ew.load("run").graph_.num_nodes == 240


def test_info(command):
    Path("small.txt").write_text("a b 2\nb a 2\nc c 1\n")
    facts = json.loads(command("info small.txt --json").out)
    expected = {"nodes": 3, "edges": 2, "directed": False, "weighted": True, "components": 2}
    assert expected.items() <= facts.items()
    assert "self loops" in command("info small.txt").out


def test_demo(command):
    scores = json.loads(command("demo --json").out)
    assert scores["test"]["accuracy"] > scores["baseline"]["test"]["accuracy"] + 0.03
    Path("edgewise-demo/edges.csv").write_text("mine")
    assert "not the demo's own" in command("demo", status=2).err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("info edge.csv", "edge.csv does not exist. Did you mean 'edges.csv'?"),
        (f"{TRAIN} --target lable", "Did you mean 'label'?"),
        (f"{TRAIN} --target label --target amount", "'amount' looks like numbers"),
        (f"{TRAIN} --target amount --class-weight none", "--class-weight is for classes"),
        (f"{TRAIN} --target label --threads 0", "threads is 0"),
        (f"{TRAIN} --target label -o nodes.csv", "is not a run"),
        ("predict nowhere", "nowhere does not exist"),
        ("predict run -o out.xyz", "the extension picks the format"),
        ("predict run edges.csv -o edges.csv", "is one of the inputs"),
    ],
)
def test_a_mistake_is_one_line_and_status_two(command, line, message):
    printed = command(f"{line} --quiet", status=2)
    assert message in printed.err
    assert printed.err.count("\n") == 1


def test_help_imports_nothing_heavy():
    code = (
        "import atexit, sys; from edgewise.cli import main;"
        "atexit.register(lambda: print({'torch', 'numba', 'numpy', 'polars'} & set(sys.modules)));"
        "main(['train', 'nodes', '--help'])"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "--target" in printed
    assert printed.endswith("set()\n")


def test_compiling_is_announced_once_and_then_cached(tmp_path):
    code = "import edgewise as ew; ew.Graph([0], [1], 2)._incoming"
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    runs = [
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=env)
        for _ in range(2)
    ]
    assert [run.stderr.count("Compiling") for run in runs] == [1, 0]


def test_printed_ids_survive_an_ascii_terminal(write):
    path = write("id,v0,v1\na,1,0\n\u6771\u4eac,1,1\n")
    line = [sys.executable, "-m", "edgewise", "similar", path, "a"]
    done = subprocess.run(line, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "\u6771\u4eac" in done.stdout.decode()


def test_help_lists_every_model(command):
    listed = command("train nodes --help").out.split("--model")[1].split("[")[0]
    assert set(re.findall(r"[\w-]+", listed)) - {"NAME", "or"} == set(MODELS)
