import runpy
from pathlib import Path

import pytest
import torch
from helpers import close, communities, dense, random_graph

import edgewise as ew
from edgewise import nn, smoothing

GRAPH = ew.Graph.from_edges(random_graph(simple=True).edges, num_nodes=23)


def test_energy_is_the_laplacians_quadratic_form():
    x, a = torch.randn(23, 4).double(), dense(GRAPH)
    laplacian, scale = a.sum(1).diag() - a, (a.sum(1) + 1).rsqrt()[:, None]
    close(smoothing.dirichlet_energy(GRAPH, x, normalized=False), (x.T @ laplacian @ x).trace())
    close(smoothing.dirichlet_energy(GRAPH, x), ((scale * x).T @ laplacian @ (scale * x)).trace())
    close(smoothing.dirichlet_energy(GRAPH, 1 / scale), torch.tensor(0.0), 1e-12)


def test_mean_distance():
    assert smoothing.mean_distance(torch.tensor([[0.0, 0], [3, 4], [6, 8]])) == pytest.approx(
        20 / 3
    )
    assert smoothing.mean_distance(torch.ones(1, 2)) == 0


def test_a_deep_gcn_collapses_and_gcnii_does_not():
    graph, x = ew.read_graph(communities(groups=1)[0]), torch.randn(240, 16)
    plain, cured = (
        smoothing.by_layer(graph, model.states(graph, x))["dirichlet_energy"]
        for model in (nn.Stack(nn.GCN, 16, 16, 16, 32), nn.GCNIIStack(16, 16, 16, 32))
    )
    assert len(plain) == len(cured) == 32
    assert plain[-1] < 1e-4 * plain[0]
    assert cured[-1] > 0.1 * cured[0]


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_receptive_field_is_where_the_gradient_reaches(depth):
    graph, x = random_graph(arcs=40), torch.randn(23, 2, requires_grad=True)
    out = nn.Stack(nn.GCN, 2, 8, 2, depth, activation="elu")(graph, x)
    reached = torch.autograd.grad(out[3].sum(), x)[0].any(1).nonzero()[:, 0]
    assert smoothing.receptive_field(graph, 3, depth).tolist() == reached.tolist()


def test_the_example_of_an_own_layer_learns(capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "own_layer.py"))
    assert float(capsys.readouterr().out.split()[-1]) > 0.9
