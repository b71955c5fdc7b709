import pytest
import torch
from helpers import assert_equals_peer, close, communities, random_graph, randomised
from torch_geometric import nn as pyg

import edgewise as ew
from edgewise import nn, spectral

ARCS = random_graph(weighted=True)
GRAPH = ew.Graph.from_edges(ARCS.edges, weights=ARCS.weights, num_nodes=23)
BASIS = spectral.eigenpairs(GRAPH, 6, "normalized")


@pytest.mark.parametrize("widths", [(3, 8), (8, 3)])
@pytest.mark.parametrize("degree", [0, 1, 4])
def test_cheb_equals_pyg(widths, degree):
    ours, theirs = randomised(nn.Cheb(*widths, degree)), pyg.ChebConv(*widths, degree + 1)
    shared = [(a.weight, b.weight) for a, b in zip(ours.linears, theirs.lins, strict=True)]
    shared.append((ours.linears[0].bias, theirs.bias))
    assert_equals_peer(ours, theirs, shared, GRAPH, widths[0], torch.tensor(GRAPH.weights).float())


@pytest.mark.parametrize("basis", ["monomial", "chebyshev"])
@pytest.mark.parametrize("kind", ["combinatorial", "normalized", "random-walk"])
def test_the_learned_polynomial_equals_the_fixed_one(basis, kind):
    layer, x = (
        nn.PolynomialFilter(3, 2, basis=basis, laplacian=kind).double(),
        torch.randn(23, 2).double(),
    )
    close(layer(GRAPH, x), x)
    options = {"basis": basis, "largest": None if kind == "combinatorial" else 2}
    expected = [
        torch.tensor(spectral.polynomial_filter(GRAPH, x[:, c], weights, kind, **options))
        for c, weights in enumerate(randomised(layer).weight.T)
    ]
    close(layer(GRAPH, x), torch.stack(expected, 1), 1e-9)
    assert torch.autograd.gradcheck(
        lambda x, _: layer(GRAPH, x), (x.requires_grad_(), layer.weight)
    )


@pytest.mark.parametrize("layer", [nn.Cheb(3, 4), nn.PolynomialFilter(4)], ids=["cheb", "poly"])
def test_batches_symmetry_and_no_edges(layer):
    graphs, x = [GRAPH, ew.Graph([], [], 23), ARCS], torch.randn(23, 3)
    batch = ew.Graph.batch(graphs)
    close(randomised(layer)(batch, x.repeat(3, 1)), torch.cat([layer(g, x) for g in graphs]))
    ew.testing.assert_permutation_equivariant(layer, batch, x.repeat(3, 1))
    with pytest.raises(ew.EdgewiseError, match="whole graph"):
        layer(GRAPH.block([0])[0], x)


def test_spectral_convolution_equals_its_formulas():
    u, x = torch.tensor(BASIS.vectors).float(), torch.randn(23, 3)
    one = randomised(nn.SpectralConv(BASIS, activation="relu"))
    assert [p.shape for p in one.parameters()] == [(6,)]
    close(one(GRAPH, x), (u @ one.weight.diag() @ u.T @ x).relu())
    close(one(GRAPH, x[:, 0]), one(GRAPH, x)[:, 0])
    many = randomised(nn.SpectralConv(BASIS, 3, 2))
    columns = [
        sum(u @ (many.weight[:, i, o] * (u.T @ x[:, i])) for i in range(3)) for o in range(2)
    ]
    close(many(GRAPH, x), torch.stack(columns, 1))


def test_spectral_convolution_takes_its_own_graph_alone():
    layer, x = nn.SpectralConv(BASIS), torch.randn(23, 3)
    again = ew.Graph(GRAPH.sources[::-1], GRAPH.targets[::-1], 23, weights=GRAPH.weights[::-1])
    close(layer(again, x), layer(GRAPH, x))
    for other in (GRAPH.with_weights(None), ew.grid_graph(23), ew.grid_graph(5)):
        with pytest.raises(ew.EdgewiseError, match="belongs to one graph"):
            layer(other, x)


def test_a_spectral_run_takes_its_graph_in_any_order_and_no_other():
    edges, nodes = communities()
    model = ew.NodeClassifier("spectral", epochs=5, eigenvectors=8).fit(edges, nodes, "label")
    assert model.predict(edges.reverse(), nodes.reverse()).reverse().equals(model.predict())
    with pytest.raises(ew.EdgewiseError, match="use --model cheb or poly"):
        model.predict(edges[50:], nodes)
