import gzip
import json

import networkx as nx
import numpy as np
import pytest
import torch
from helpers import random_graph

import edgewise as ew

pytestmark = pytest.mark.kernels

GRAPHS = [random_graph(4 + n, 3 * n, n, weighted=True) for n in range(9)] + [ew.Graph([], [], 0)]
WHOLE = ew.Graph.batch(GRAPHS)
COLLECTION = ew.GraphCollection(
    GRAPHS,
    node_data={"degree": WHOLE.in_degrees},
    edge_data={"weight": WHOLE.weights},
    graph_data={"number": np.arange(10)},
)


@pytest.mark.parametrize("key", [[7, 9, 0, 7, 3], slice(2, 8, 3), -2, np.arange(10) % 3 == 0])
def test_a_batch_equals_the_graphs_put_together(key):
    batch, picks = COLLECTION[key], np.atleast_1d(np.arange(10)[key])
    expected = ew.Graph.batch([GRAPHS[pick] for pick in picks])
    for name in ("edges", "weights", "offsets"):
        assert np.array_equal(getattr(batch.graph, name), getattr(expected, name))
    for name in ("_incoming", "_outgoing"):
        assert all(map(np.array_equal, getattr(batch.graph, name), getattr(expected, name)))
    assert np.array_equal(batch.node_data["degree"], expected.in_degrees)
    assert np.array_equal(batch.edge_data["weight"], expected.weights)
    assert np.array_equal(batch.graph_data["number"], picks)
    assert np.array_equal(batch[0].graph.edges, GRAPHS[picks[0]].edges)


def test_batches_give_every_graph_once():
    def numbers(**options):
        return [batch.graph_data["number"].tolist() for batch in COLLECTION.batches(4, **options)]

    assert numbers() == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]
    assert numbers(seed=1) == numbers(seed=1) != numbers()
    assert sorted(np.concatenate(numbers(seed=1))) == list(range(10))
    assert len(COLLECTION[[]]) == 0


def test_mistakes_are_named():
    with pytest.raises(IndexError, match="0 to 9"):
        COLLECTION[[10]]
    with pytest.raises(ew.EdgewiseError, match=r"node_data\['x'\] has shape \(3,\)"):
        ew.GraphCollection(GRAPHS, node_data={"x": [1, 2, 3]})
    with pytest.raises(TypeError, match="from_networkx"):
        ew.GraphCollection([nx.path_graph(3)])


def test_graph6_equals_networkx(write):
    graphs = [nx.gnp_random_graph(n, 0.3, n) for n in (1, 2, 5, 62, 63, 300)]
    text = b"".join(map(nx.to_graph6_bytes, graphs))
    saved = gzip.compress(b"\xef\xbb\xbf" + text.replace(b"\n", b" \r\n\r\n"))
    for path in (write(text, "a.g6"), write(saved, "b.G6.gz")):
        for ours, theirs in zip(ew.read_graphs(path), graphs, strict=True):
            assert (ours.graph.to_scipy() != nx.to_scipy_sparse_array(theirs)).nnz == 0
            assert not ours.graph.directed


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A_\nD?\n", "line 2 has 2 characters, but graph6 takes 3 for 5 nodes"),
        ("~~~~~~~~", "but graph6 takes"),
        ("1,2\n", "line 1 is not graph6"),
        (":Fa@x^\n", "sparse6"),
        (">>sparse6<<", "sparse6"),
        ("\n", "is empty"),
    ],
)
def test_bad_graph6(write, text, message):
    with pytest.raises(ew.EdgewiseError, match=message):
        ew.read_graphs(write(text, "bad.g6"))


TU = {
    "A": "1, 3\n3, 1\n2, 4\n4, 2\n2, 4\n",
    "graph_indicator": "2\n1\n2\n1\n1\n",
    "graph_labels": "-1\n1\n",
    "node_labels": "10\n20\n30\n40\n50\n",
    "node_attributes": "".join(f"{n}.5, 0.125\n" for n in range(5)),
    "edge_labels": "7\n7\n8\n8\n8\n",
}


@pytest.fixture
def folder(write):
    def folder(**changes):
        return [write(text, f"X_{part}.txt") for part, text in (TU | changes).items()][0].parent  # noqa: RUF015

    return folder


@pytest.mark.parametrize(
    "saved", [str, lambda text: "\ufeff" + text.replace(" ", "").replace("\n", "\r\n")]
)
def test_tu_folder(folder, saved, caplog):
    graphs = ew.read_graphs(folder(**{part: saved(text) for part, text in TU.items()}))
    assert graphs.graph.offsets.tolist() == [0, 3, 5]
    assert graphs.graph.edges.tolist() == [[0, 1], [1, 0], [3, 4], [4, 3]]
    assert graphs.node_data["label"].tolist() == [20, 40, 50, 10, 30]
    assert graphs.node_data["attributes"][0].tolist() == [1.5, 0.125]
    assert graphs.edge_data["label"].tolist() == [8, 8, 7, 7]
    assert graphs.graph_data["label"].tolist() == [-1, 1]
    assert not graphs.graph.directed
    assert "merged 5 rows into 4 arcs" in caplog.text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": "1, 3\n0, 1\n"}, "line 2: nodes must be whole numbers from 1 to 5"),
        ({"A": "1, 3\n1, 2\n"}, "line 2: the edge joins two graphs"),
        ({"graph_labels": "1\n"}, "has 1 row, but needs 2"),
        ({"graph_indicator": "1\n1\n1\n1\n99999999999\n"}, "line 5: graphs must be"),
        ({"node_labels": "1\n2\nC\n4\n5\n"}, "line 3"),
    ],
)
def test_bad_tu_folder(folder, changes, message):
    with pytest.raises(ew.EdgewiseError, match=message):
        ew.read_graphs(folder(**changes))


def test_other_files_in_a_tu_folder_are_left_alone(folder, command):
    path = folder()
    for name in ("edges.csv", "example.sdf"):
        (path / name).write_text("a,b\n")
    assert len(ew.read_graphs(path)) == 2
    assert "--header is for tables" in command(f"info {path} --header", 2).err


def test_a_tu_folder_without_edges(folder):
    assert ew.read_graphs(folder(A="", edge_labels="\n")).graph.num_arcs == 0


def test_info_reads_a_collection(folder, command):
    assert "no file NAME_A.txt" in command("info .", 2).err
    facts = json.loads(command(f"info {folder()} --json").out)
    assert (facts["graphs"], facts["nodes"], facts["edges"]) == (2, 5, 2)


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("MUTAG", (188, 3371, 3721)),
        ("ENZYMES", (600, 19580, 37282)),
        ("IMDB-BINARY", (1000, 19773, 96531)),
    ],
)
def test_real_tu_folders(data, name, counts):
    graphs = ew.read_graphs(data / name)
    assert (len(graphs), graphs.graph.num_nodes, graphs.graph.num_edges) == counts


def test_a_collection_collates_a_data_loaders_items():
    batch = next(iter(torch.utils.data.DataLoader(COLLECTION, 4, collate_fn=ew.GraphCollection)))
    assert np.array_equal(batch.graph.edges, COLLECTION[:4].graph.edges)
    assert np.array_equal(batch.edge_data["weight"], COLLECTION[:4].edge_data["weight"])
