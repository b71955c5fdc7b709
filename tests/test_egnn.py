import numpy as np
import pytest
import torch
from helpers import close, dense, random_graph, randomised
from scipy.spatial.distance import cdist
from torch.nn.functional import silu

import edgewise as ew
from edgewise import nn

GRAPH = random_graph(simple=True, weighted=True)


def doubles(*shape):
    return torch.randn(shape, dtype=torch.float64)


@pytest.mark.parametrize("reduce", ["mean", "sum"])
def test_equals_its_dense_formula(reduce):
    layer = randomised(nn.EGNN(4, 6, edge_features=2, reduce=reduce, velocity=True)).double()
    h, c, v, e, a = doubles(23, 4), doubles(23, 3), doubles(23, 3), doubles(23, 23, 2), dense(GRAPH)
    apart = c[:, None] - c
    first = layer.target(h)[:, None] + layer.source(h) + layer.edge_linear(e)
    m = silu(layer.message(silu(first + apart.square().sum(2, keepdim=True) * layer.distance)))
    step = (a[..., None] * apart * layer.phi_c(m)).sum(1)
    step = step / a.sum(1, keepdim=True).clamp_min(1e-9) if reduce == "mean" else step
    new_v = layer.phi_v(h) * v + step
    new_h = h + layer.phi_h(torch.cat([h, (a[..., None] * m).sum(1)], 1))
    found = layer(GRAPH, h, c, e[GRAPH.targets.copy(), GRAPH.sources.copy()], velocities=v)
    close(found, (new_h, c + new_v, new_v), 1e-9)


@pytest.mark.parametrize("dimensions", [2, 3, 5])
@pytest.mark.parametrize("velocity", [True, False])
def test_is_equivariant_to_one_part_in_a_billion(dimensions, velocity):
    layer = randomised(nn.EGNN(4, edge_features=2, velocity=velocity)).double()
    h, c, e = doubles(23, 4), doubles(23, dimensions), doubles(GRAPH.num_arcs, 2)
    v = doubles(23, dimensions) if velocity else None
    ew.testing.assert_euclidean_equivariant(layer, GRAPH, h, c, e, velocities=v, tolerance=1e-9)
    if not velocity:
        ew.testing.assert_permutation_equivariant(layer, GRAPH, h, c, edge_x=e)


@pytest.mark.parametrize(
    ("model", "change"),
    [
        (lambda graph, x, c: c.norm(dim=1), "a shift"),
        (lambda graph, x, c: c[1:] - c[0], "a rotation"),
        (lambda graph, x, c: torch.det(c[1:4] - c[0]), "a reflection"),
    ],
)
def test_the_check_names_the_broken_symmetry(model, change):
    with pytest.raises(AssertionError, match=f"After {change}"):
        ew.testing.assert_euclidean_equivariant(model, GRAPH, doubles(23, 1), doubles(23, 3))


def through(layers, graph, h, c):
    for layer in layers:
        h, c = layer(graph, h, c)
    return h, c


def test_two_nodes_at_one_point_have_finite_gradients():
    c = torch.zeros(2, 3, requires_grad=True)
    h, moved = through([nn.EGNN(4) for _ in range(3)], ew.complete_graph(2), torch.randn(2, 4), c)
    assert torch.autograd.grad(h.sum() + moved.sum(), c)[0].isfinite().all()


@pytest.mark.parametrize("reduce", ["mean", "sum"])
def test_a_deep_stack_stays_bounded(reduce):
    layers, c = [nn.EGNN(32, reduce=reduce) for _ in range(12)], torch.randn(100, 3)
    h, moved = through(layers, ew.complete_graph(100), torch.randn(100, 32), c)
    assert moved.abs().max() < 3 * c.abs().max()
    assert h.abs().max() < 100


def test_a_batch_equals_a_loop_and_a_block_its_rows():
    layer, h, c = randomised(nn.EGNN(4)), torch.randn(8, 4), torch.randn(8, 3)
    alone = [layer(ew.complete_graph(len(h[s])), h[s], c[s]) for s in (slice(3), slice(3, 8))]
    graph = ew.complete_graph([3, 5])
    whole = layer(graph, h, c)
    close(whole, tuple(map(torch.cat, zip(*alone, strict=True))))
    block, members = graph.block([6, 1])
    close(layer(block, h[members], c[members]), tuple(part[[6, 1]] for part in whole))


def test_forces_as_the_gradient_of_an_energy_can_be_trained():
    graph, layer, h = ew.complete_graph([3] * 40), nn.EGNN(16, move=False), torch.ones(120, 16)
    c = (0.6 * torch.randn(120, 3)).requires_grad_()
    springs = ew.ops.propagate(graph, lambda c_i, c_j: c_j - c_i, c.detach())

    def forces(graph, h, c):
        return -torch.autograd.grad(layer(graph, h, c)[0].sum(), c, create_graph=True)[0]

    optimizer = torch.optim.Adam(layer.parameters(), 0.01)
    for _ in range(80):
        optimizer.zero_grad()
        loss = (forces(graph, h, c) - springs).square().mean()
        loss.backward()
        optimizer.step()
    assert loss < 0.02 * springs.square().mean()
    ew.testing.assert_euclidean_equivariant(forces, graph, h, c, returns=["vectors"])


def test_mistakes_are_named():
    h, c = torch.ones(23, 4), torch.ones(23, 3)
    for message, call in {
        "positions has shape": lambda: nn.EGNN(4)(GRAPH, h, c[:, 0]),
        r"Pass positions.to\(torch.float32": lambda: nn.EGNN(4)(GRAPH, h, c.double()),
        "velocity=True": lambda: nn.EGNN(4)(GRAPH, h, c, velocities=c),
        "velocities has shape": lambda: nn.EGNN(4, velocity=True)(GRAPH, h, c, velocities=h),
        "in_features": lambda: nn.EGNN(5)(GRAPH, h, c),
        "the limit is": lambda: ew.complete_graph(10**6),
        "sizes add up to 5": lambda: ew.radius_graph(c, 1, [2, 3]),
    }.items():
        with pytest.raises((TypeError, ValueError), match=message):
            call()


def test_radius_and_complete_graphs_stay_within_each_graph():
    points, sizes = np.random.default_rng(0).normal(size=(30, 3)), [12, 0, 1, 17]
    owner = np.repeat(range(4), sizes)
    together = (owner[:, None] == owner) & ~np.eye(30, dtype=bool)
    assert (dense(ew.complete_graph(sizes)).numpy() == together).all()
    near = ew.radius_graph(points, 1.5, sizes)
    assert (dense(near).numpy() == together & (cdist(points, points) <= 1.5)).all()
    assert near.offsets.tolist() == [0, 12, 12, 13, 30]
