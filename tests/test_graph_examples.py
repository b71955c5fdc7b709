import re
import runpy
import sys
from pathlib import Path

import polars as pl
import pytest
from helpers import molecules


@pytest.fixture
def example(monkeypatch, capsys, tmp_path):
    """Runs one for a second, and returns its scores by model, and all that it printed."""

    def example(name, table=None):
        if table is not None:
            table.write_csv(tmp_path / "table.csv")
        files = [] if table is None else [str(tmp_path / "table.csv")]
        monkeypatch.setattr(sys, "argv", [name, *files, "1"])
        runpy.run_path(str(Path(__file__).parents[1] / "examples" / name))
        printed = capsys.readouterr().out
        scores = re.findall(r"(?m)^(.{14}) .* ([\d.]+)$", printed)
        return {model.strip(): float(score) for model, score in scores}, printed

    return example


def test_solubility(example):
    table = molecules().rename({"weight": "measured log solubility in mols per litre"})
    scores, printed = example("solubility.py", table)
    assert scores["network"] < 1
    assert "naphthalene" in printed


def test_toxicity(example):
    assays = {f"NR-{k}": pl.col("smiles").str.contains(k).cast(int) for k in ("F", "N")}
    scores, printed = example("toxicity.py", molecules().with_columns(**assays))
    assert scores["forest"] > 0.9
    assert "bisphenol A: likeliest to be active in NR-" in printed


def test_images(example):
    scores, _ = example("images_as_graphs.py")
    assert scores["without edges"] > 0.9 > 0.2 > scores["WL features"]
