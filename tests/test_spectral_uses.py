"""Spectral vectors, clusters and encodings, and the commands."""

import io
import json
import runpy
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from helpers import communities, random_graph
from sklearn.metrics import adjusted_rand_score

import edgewise as ew
from edgewise.features import encodings

EDGES, NODES = communities()
# The lowest eigenvectors of a plain Laplacian would only mark these.
CRUMBS = pl.DataFrame(
    {"source": [f"a{n}" for n in range(80)], "target": [f"b{n}" for n in range(80)]}
)


def test_vectors_and_clusters_find_communities_among_many_components(command):
    pl.concat([EDGES, CRUMBS]).write_csv("edges.csv")
    NODES.write_csv("nodes.csv")
    line = "embed edges.csv --method spectral --dimensions 8 --labels nodes.csv --json --save run"
    assert json.loads(command(line).out)["test"]["micro_f1"] > 0.95
    assert ew.load("run").most_similar("a7", 1)["id"].to_list() == ["b7"]
    command("cluster edges.csv --method spectral -o clusters.csv")
    found = pl.read_csv("clusters.csv").join(NODES, on="id")
    assert adjusted_rand_score(found["label"], found["cluster"]) > 0.95


def test_a_new_node_is_folded_in_among_its_neighbours():
    model = ew.SpectralEmbedding(3).fit(EDGES)
    new = {"source": ["new", "new", "far"], "target": ["n000", "n003", "new"]}
    vectors = model.transform(new)
    assert (vectors @ vectors[1]).min() > 0.95


def test_the_default_dimensions_suit_a_small_graph():
    assert ew.SpectralEmbedding().fit(ew.grid_graph(20)).vectors_.shape == (20, 5)
    with pytest.raises(ew.EdgewiseError, match="20 or fewer"):
        ew.SpectralEmbedding(21).fit(ew.grid_graph(20))


def test_the_laplacian_encoding_is_each_components_own():
    path, batch = (
        ew.grid_graph(6),
        ew.Graph.batch([ew.grid_graph(2), ew.grid_graph(6), ew.grid_graph(1)]),
    )
    alone = ew.spectral.eigenpairs(path, 4, "normalized").vectors[:, 1:] * 6**0.5
    expected = np.vstack([[1, 0, 0], [-1, 0, 0], alone, [0, 0, 0]])
    assert ew.laplacian_encoding(batch, 3) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("work", "tolerance"), [(5e10, 1e-6), (500, 0.15)])
def test_the_random_walk_encoding_is_the_diagonal_of_the_walks_powers(
    work, tolerance, monkeypatch, caplog
):
    monkeypatch.setattr(encodings, "_MOST_EXACT_WORK", work)
    ring = ew.Graph.from_networkx(nx.cycle_graph(70))
    graph = ew.Graph.batch([random_graph(30, 50, weighted=True), ring, ew.grid_graph(3)])
    walk = graph.to_scipy().toarray() / np.maximum(graph.out_degrees, 1e-9)[:, None]
    expected = np.stack([np.linalg.matrix_power(walk, k).diagonal() for k in range(1, 7)], axis=1)
    assert ew.random_walk_encoding(graph, 6) == pytest.approx(expected, abs=tolerance)
    assert ("counted from" in caplog.text) == (work == 500)


def test_encodings_as_features_serve_new_nodes_too(command):
    old = EDGES.filter(pl.max_horizontal("source", "target") < "n230")
    old.write_csv("old.csv")
    EDGES.write_csv("edges.csv")
    NODES[:230].write_csv("old_nodes.csv")
    NODES[230:].write_csv("new_nodes.csv")
    line = "train nodes old.csv --nodes old_nodes.csv --target label --features shop --model mlp"
    command(f"{line} --epochs 50 --graph-features laplacian --graph-features random-walk -o run")
    scores = json.loads(command("evaluate run edges.csv --nodes new_nodes.csv --json").out)
    assert scores["test"]["accuracy"] >= 0.9


class TestCommands:
    FILTER = "filter edges.csv --nodes nodes.csv --column speed"

    @pytest.fixture(autouse=True)
    def files(self, command):
        Path("edges.csv").write_text("source,target\n007,7\n7,b\nb,c\n")
        Path("nodes.csv").write_text("id,speed,flow\nc,8,\n7,,1\nb,6,1\n007,2,1\nalone,5,\n")

    def test_spectrum(self, command):
        command("spectrum edges.csv --laplacian normalized -o s.csv --vectors v.csv --plot s.png")
        table = pl.read_csv("s.csv")
        assert table.columns == ["index", "eigenvalue"]
        assert table["eigenvalue"].to_list() == pytest.approx([0, 0.5, 1.5, 2])
        assert pl.read_csv("v.csv", infer_schema=False)["id"].to_list() == ["007", "7", "b", "c"]
        assert Path("s.png").read_bytes().startswith(b"\x89PNG")
        assert "mark connected components" in command("spectrum edges.csv --nodes nodes.csv").err

    @pytest.mark.parametrize(
        ("option", "expected"),
        [
            ("--fill", [8, 4, 6, 2, 5]),
            ("--keep 5", [8, 4, 6, 2, 5]),
            ("--keep 2", [5] * 5),
            ("--heat 100", [5] * 5),
            ("--low-pass 0.3", [5] * 5),
            ("--high-pass 0.3", [3, -1, 1, -3, 0]),
            ("--band-pass 0.3 9", [3, -1, 1, -3, 0]),
            ("--denoise 1", [48 / 7, 30 / 7, 40 / 7, 22 / 7, 5]),
            ("--polynomial 1,-0.5", [7, 4, 6, 3, 5]),
        ],
    )
    def test_filters(self, command, option, expected):
        printed = command(f"{self.FILTER} --column flow {option}")
        table = pl.read_csv(io.StringIO(printed.out), schema_overrides={"id": pl.String})
        assert table["id"].to_list() == ["c", "7", "b", "007", "alone"]
        assert table["speed"].to_list() == pytest.approx(expected, abs=1e-6)
        assert table["flow"].is_null().to_list() == [False] * 4 + [True]
        assert "before" in printed.err
        assert "no edge names 1 node ('alone')" in printed.err

    def test_smoothness_is_printed(self, command):
        assert "0.083" in command(f"{self.FILTER} --heat 2 -o smooth.csv").out
        found = json.loads(command(f"{self.FILTER} --heat 2 --json").out)["rayleigh_quotient"][
            "speed"
        ]
        assert found["after"] < found["before"] == pytest.approx(12 / 145)

    @pytest.mark.parametrize(
        ("option", "message"),
        [
            ("", "Choose one filter"),
            ("--heat 1 --keep 2", "Choose one filter"),
            ("--heat -1", "--heat is -1.0"),
            ("--keep 9", "5 or fewer"),
            ("--keep 2 --order 5", "--order has no meaning"),
            ("--band-pass 2 1", "must rise"),
            ("--polynomial 1,x", "must be like"),
            ("--fill --laplacian normalised", "Did you mean 'normalized'"),
            ("--fill --column sped", "Did you mean 'speed'"),
        ],
    )
    def test_mistakes(self, command, option, message):
        assert message in command(f"{self.FILTER} {option}", 2).err


def test_the_image_is_rebuilt_better_and_better(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example", str(tmp_path / "image.png")])
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "image_spectrum.py"))
    errors = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    assert errors == sorted(errors, reverse=True)
    assert errors[0] > errors[-1] == 0
