import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import close, random_graph, weighted_arcs
from scipy import sparse
from torch_geometric.data import Batch, Data

import edgewise as ew
from edgewise import Graph


def test_arrays_keep_their_order_and_parallel_arcs():
    graph = Graph([2, 0, 0], [1, 1, 1], 4, weights=[1, 2, 3])
    assert graph.edges.tolist() == [[2, 1], [0, 1], [0, 1]]
    assert graph.in_degrees.tolist() == [0, 6, 0, 0]
    assert graph.out_degrees.tolist() == [5, 0, 1, 0]


def test_a_graph_cannot_be_changed():
    sources = np.array([0, 1], np.int32)
    graph = Graph(sources, [1, 0], 2)
    sources[0] = 99
    assert graph.sources.tolist() == [0, 1]
    with pytest.raises(AttributeError):
        graph.num_nodes = 1
    for array in (graph.sources, graph.edges, pickle.loads(pickle.dumps(graph)).targets):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 5


@pytest.mark.parametrize(
    ("edges", "ids"),
    [
        ([(30, 10), (10, 20)], [10, 20, 30]),
        (np.array([[30, 10], [10, 20]]), [10, 20, 30]),
        (pd.DataFrame({"a": ["x", "y"], "b": ["y", "007"]}), ["x", "y", "007"]),
        ([((0, 1), 5), (5, "b")], [(0, 1), 5, "b"]),
    ],
)
def test_ids_from_python_keep_their_type(edges, ids):
    graph = Graph.from_edges(edges)
    assert graph.ids.tolist() == ids
    assert (graph.num_edges, graph.num_arcs) == (2, 4)


def test_a_symmetric_list_is_not_doubled():
    assert Graph.from_edges([(0, 1), (1, 0), (1, 1)]).edges.tolist() == [[0, 1], [1, 0], [1, 1]]
    assert Graph.from_edges([(0, 1)], directed=True, num_nodes=5).in_degrees.tolist()[:2] == [0, 1]


def test_conversions():
    other = nx.MultiGraph([("a", "b", {"weight": 2}), ("a", "b"), ("c", "c")])
    other.add_node("d")
    graph = Graph.from_networkx(other)
    assert weighted_arcs(graph) == {("a", "b"): 3, ("b", "a"): 3, ("c", "c"): 1}
    assert (graph.num_nodes, graph.num_edges, graph.directed) == (4, 3, False)
    matrix = sparse.csr_array([[0, 2.5], [0, 0]])
    assert weighted_arcs(Graph.from_scipy(matrix)) == {(0, 1): 2.5}
    assert Graph.from_scipy(matrix).directed
    assert not Graph.from_scipy(matrix + matrix.T).directed
    data = Data(edge_index=torch.tensor([[1, 0], [0, 1]]), num_nodes=3)
    batch = Graph.from_pyg(Batch.from_data_list([data, data]))
    assert batch.edges.tolist() == [[1, 0], [0, 1], [4, 3], [3, 4]]
    assert batch.offsets.tolist() == [0, 3, 6]


def test_hiding_arcs_equals_building_without_them():
    graph, x = random_graph(weighted=True), torch.randn(23, 3, requires_grad=True)
    ew.ops.aggregate(graph, x)
    hidden = np.random.default_rng(0).random(graph.num_arcs) < 0.3
    fewer = graph.without_arcs(hidden)
    fresh = Graph(*graph.edges[~hidden].T, 23, weights=graph.weights[~hidden])
    for side in ("_incoming", "_outgoing"):
        assert all(map(np.array_equal, getattr(fewer, side), getattr(fresh, side)))
    close(ew.ops.aggregate(fewer, x), ew.ops.aggregate(fresh, x))


def test_hiding_one_direction_makes_a_graph_directed():
    path = Graph.from_edges([(0, 1), (1, 2)])
    assert path.without_arcs([True, False, False, False]).directed
    assert not path.without_arcs([True, False, True, False]).directed


def test_knn_graph():
    assert ew.knn_graph([[0], [1], [5]], 1).edges.tolist() == [[1, 0], [0, 1], [1, 2]]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Graph([0], [2], 2), "targets holds node 2"),
        (lambda: Graph([-1], [0], 2), "sources holds node -1"),
        (lambda: Graph([0.5], [0], 2), "node numbers"),
        (lambda: Graph([0, 1], [0], 2), "2 sources and 1 targets"),
        (lambda: Graph([0], [1], 2, weights=[np.nan]), r"weights\[0\] is nan"),
        (lambda: Graph([0], [1], 2, ids=["a", "a"]), "Two nodes have the id 'a'"),
        (lambda: Graph.from_edges(np.zeros((2, 5), int)), "Transpose"),
        (lambda: Graph.from_edges([("a", None)]), "missing value"),
        (lambda: Graph.from_edges([("a", "b")], ids=["a"]), "'b', which is not in ids"),
        (lambda: Graph.from_scipy(np.ones((2, 3))), "must be square"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(ew.EdgewiseError, match=message):
        make()
