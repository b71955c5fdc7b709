import pytest
import torch
from helpers import close, dense, random_graph, randomised, value_and_gradients
from torch_geometric import nn as pyg

import edgewise as ew
from edgewise import nn

GRAPH = random_graph(weighted=True)


def first_level():
    return randomised(nn.DiffPool(nn.SAGE(3, 6), nn.SAGE(3, 4)))


def flat(*results):
    return torch.cat([result.flatten() for result in results])


def graph_level(pooled):
    return pooled.x, pooled.adjacency, pooled.link_loss, pooled.entropy_loss


def test_sparse_level_equals_pyg():
    layer, x = first_level().double(), torch.randn(23, 3, dtype=torch.float64, requires_grad=True)

    def theirs(x):
        z, s = layer.embed(GRAPH, x), layer.assign(GRAPH, x)
        return flat(*pyg.dense_diff_pool(z, dense(GRAPH).T, s))

    leaves = [x, *layer.parameters()]
    found = value_and_gradients(lambda x: flat(*graph_level(layer(GRAPH, x))), [x], leaves)
    close(found, value_and_gradients(theirs, [x], leaves), 1e-8)
    close(layer(GRAPH, x).assignments, layer.assign(GRAPH, x).softmax(1))


def test_dense_level_equals_pyg():
    layer = randomised(nn.DiffPool(nn.DenseSAGE(3, 6), nn.DenseSAGE(3, 2)))
    peers = [pyg.DenseSAGEConv(3, width) for width in (6, 2)]
    for ours, peer in zip((layer.embed, layer.assign), peers, strict=True):
        peer.lin_rel.weight, peer.lin_root = ours.neighbors.weight, ours.root
    a, x = torch.rand(1, 5, 5, requires_grad=True), torch.randn(1, 5, 3, requires_grad=True)

    def theirs(a, x):
        return flat(*pyg.dense_diff_pool(peers[0](x, a.mT), a, peers[1](x, a.mT)))

    found = value_and_gradients(lambda a, x: flat(*graph_level(layer(a, x))), [a, x])
    close(found, value_and_gradients(theirs, [a, x]))


def test_two_levels_are_the_same_alone_and_in_a_batch():
    graphs = [random_graph(5, 9), random_graph(60, 200), ew.Graph([], [], 1), GRAPH]
    xs, first = [torch.randn(graph.num_nodes, 3) for graph in graphs], first_level()
    second = nn.DiffPool(nn.Stack(nn.DenseSAGE, 6, 8, 6, norm="batch"), nn.DenseSAGE(6, 2)).eval()

    def both(graph, x):
        pooled = first(graph, x)
        return *graph_level(pooled), *graph_level(second(pooled.adjacency, pooled.x))

    batch, x = ew.Graph.batch(graphs), torch.cat(xs)
    alone = zip(*map(both, graphs, xs), strict=True)
    close(both(batch, x), tuple(map(torch.cat, alone)), 1e-4)
    ew.testing.assert_permutation_invariant(both, batch, x)


def test_a_large_graph_is_never_made_dense():
    nodes = 200_000
    graph = ew.Graph.batch([ew.Graph(range(1, nodes), range(nodes - 1), nodes), *[GRAPH] * 500])
    pooled = first_level()(graph, torch.ones(graph.num_nodes, 3))
    close(pooled.adjacency[0].sum(), torch.tensor(nodes - 1.0), 1e-4)


def test_dense_layer_names_its_mistakes():
    with pytest.raises(TypeError, match="tensor that DiffPool gives"):
        nn.DenseSAGE(3, 2)(GRAPH, torch.ones(23, 3))
    with pytest.raises(ew.EdgewiseError, match=r"\(graphs, nodes, nodes\)"):
        nn.DenseSAGE(3, 2)(torch.ones(4, 4), torch.ones(4, 3))
