"""The layers beyond GCN, SAGE and GAT, against PyG and against their equations."""

import math

import numpy as np
import pytest
import torch
from helpers import (
    assert_equals_peer,
    close,
    dense,
    edge_index,
    random_graph,
    randomised,
    value_and_gradients,
)
from torch_geometric import nn as pyg

import edgewise as ew
from edgewise import nn

SIMPLE, WEIGHTED = random_graph(simple=True), random_graph(simple=True, weighted=True)
REDUCERS = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax, "min": torch.amin}
each_reduce = pytest.mark.parametrize("reduce", REDUCERS)
with_edges = pytest.mark.parametrize("edges", [0, 2])


def edge_rows(width, graph=SIMPLE):
    return torch.randn(graph.num_arcs, width) if width else None


def pairs(ours, theirs):
    return list(zip(ours.parameters(), theirs.parameters(), strict=True))


def reduced(graph, messages, reduce):
    own = [messages[graph.targets == node] for node in range(graph.num_nodes)]
    return torch.stack([REDUCERS[reduce](m, 0) if len(m) else m.sum(0) for m in own])


def propagation(graph):
    a = dense(graph).float() + torch.eye(graph.num_nodes)
    scale = a.sum(1).rsqrt()
    return scale[:, None] * a * scale


@with_edges
@pytest.mark.parametrize("concat", [True, False])
def test_gatv2_equals_pyg(edges, concat):
    ours = randomised(nn.GATv2(5, 24 if concat else 6, 4, concat=concat, edge_features=edges))
    theirs = pyg.GATv2Conv(5, 6, 4, concat=concat, edge_dim=edges or None)
    theirs.lin_l.bias.data.zero_()  # Our two biases already span what this one adds.
    shared = [
        (ours.linear.weight, theirs.lin_l.weight),
        *pairs(ours.target, theirs.lin_r),
        (ours.vector, theirs.att),
        (ours.bias, theirs.bias),
        *(pairs(ours.edge_linear, theirs.lin_edge) if edges else []),
    ]
    assert_equals_peer(ours, theirs, shared, SIMPLE, 5, edge_x=edge_rows(edges))


def test_gatv2_equals_its_dense_formula():
    layer, x = randomised(nn.GATv2(3, 4)), torch.randn(23, 3)
    h = layer.linear(x)
    scores = torch.nn.functional.leaky_relu(layer.target(x)[:, None] + h, 0.2) @ layer.vector[0]
    alpha = (scores + (dense(WEIGHTED).float() + torch.eye(23)).log()).softmax(1)
    close(layer(WEIGHTED, x), alpha @ h + layer.bias)


def test_gat_with_edge_features_equals_pyg():
    ours, theirs = randomised(nn.GAT(5, 24, 4, edge_features=2)), pyg.GATConv(5, 6, 4, edge_dim=2)
    shared = [
        *pairs(ours.linear, theirs.lin),
        *pairs(ours.edge_linear, theirs.lin_edge),
        (ours.source, theirs.att_src),
        (ours.target, theirs.att_dst),
        (ours.edge, theirs.att_edge),
        (ours.bias, theirs.bias),
    ]
    assert_equals_peer(ours, theirs, shared, SIMPLE, 5, edge_x=edge_rows(2))


@with_edges
def test_gin_equals_pyg(edges):
    ours, mlp = randomised(nn.GIN(5, 7, edge_features=edges)), pyg.MLP([5, 7, 7], norm=None)
    theirs = pyg.GINEConv(mlp, 0, True, edges) if edges else pyg.GINConv(mlp, 0, True)
    shared = [*pairs(ours.mlp, mlp), (ours.eps, theirs.eps)]
    shared += pairs(ours.edge_linear, theirs.lin) if edges else []
    assert_equals_peer(ours, theirs, shared, SIMPLE, 5, edge_x=edge_rows(edges))


def test_gin_and_its_readout_equal_their_formulas():
    graph, x = ew.Graph.batch([WEIGHTED, SIMPLE]), torch.randn(46, 3)
    model, states = nn.GINStack(3, 8, depth=2, norm="none"), [x]
    for layer in randomised(model).layers:
        h = states[-1]
        states.append(layer.mlp((1 + layer.eps) * h + dense(graph).float() @ h).relu())
    close(model(graph, x), torch.cat(states, 1).view(2, 23, model.out_features).sum(1), 1e-4)
    ew.testing.assert_permutation_invariant(model, graph, x)


def test_max_pooling_sage_equals_pyg_and_its_formula():
    ours, theirs = randomised(nn.SAGE(5, 7, "max")), pyg.SAGEConv(5, 7, "max", project=True)
    shared = [
        *pairs(ours.pool, theirs.lin),
        (ours.root.weight, theirs.lin_r.weight),
        (ours.root.bias, theirs.lin_l.bias),
        (ours.neighbors.weight, theirs.lin_l.weight),
    ]
    assert_equals_peer(ours, theirs, shared, SIMPLE, 5)
    x = torch.randn(23, 5)
    largest = ((dense(SIMPLE) > 0)[..., None] * ours.pool(x).relu()).amax(1)
    close(ours(SIMPLE, x), ours.root(x) + ours.neighbors(largest))


class TestLstm:
    def test_equals_pyg_on_the_same_order(self, monkeypatch):
        monkeypatch.setattr("edgewise.nn._sage.CHUNK", 20)
        ours, theirs = randomised(nn.SAGE(5, 7, "lstm")).eval(), pyg.SAGEConv(5, 7, "lstm")
        graph = ew.Graph(ours.lstm._shuffled(SIMPLE), np.sort(SIMPLE.targets), 23)
        # PyG reads on through its padding, so it is given one node's neighbours at a time.
        lstm = theirs.aggr_module.lstm
        theirs.aggr_module.forward = lambda rows, index, **_: torch.stack(
            [lstm(own)[0][-1] if len(own := rows[index == n]) else own.sum(0) for n in range(23)]
        )
        shared = [
            *pairs(ours.lstm.cell, lstm),
            (ours.root.weight, theirs.lin_r.weight),
            (ours.root.bias, theirs.lin_l.bias),
            (ours.neighbors.weight, theirs.lin_l.weight),
        ]
        assert_equals_peer(ours, theirs, shared, graph, 5)

    def test_order_is_seeded_in_training_and_fixed_in_evaluation(self):
        layer, x, results = nn.SAGE(3, 4, "lstm"), torch.randn(23, 3), []
        for seed in (1, 1, 2):
            torch.manual_seed(seed)
            results.append(layer(SIMPLE, x))
        assert [torch.equal(results[0], other) for other in results] == [True, True, False]
        layer.eval()
        batch = ew.Graph.batch([random_graph(23, 400), SIMPLE, ew.Graph([], [], 23)])
        close(layer(batch, x.repeat(3, 1))[23:], torch.cat([layer(SIMPLE, x), layer.root(x)]))

    def test_is_the_exception_to_equivariance(self):
        with pytest.raises(AssertionError, match="After renumbering the nodes"):
            ew.testing.assert_permutation_equivariant(
                nn.SAGE(3, 4, "lstm"), SIMPLE, torch.randn(23, 3)
            )


def test_appnp_equals_pyg_and_tends_to_pagerank():
    weights = torch.tensor(WEIGHTED.weights).float()
    assert_equals_peer(nn.APPNP(7, 0.2), pyg.APPNP(7, 0.2), [], WEIGHTED, 4, weights)
    x = torch.randn(23, 4)
    limit = 0.2 * torch.linalg.solve(torch.eye(23) - 0.8 * propagation(WEIGHTED), x)
    close(nn.APPNP(100, 0.2)(WEIGHTED, x), limit)
    ew.testing.assert_permutation_equivariant(nn.APPNP(), WEIGHTED, x)


def test_gcnii_equals_pyg():
    ours, theirs = nn.GCNII(4, alpha=0.2, beta=math.log(1.25)), pyg.GCN2Conv(4, 0.2, 0.5, 2)
    theirs.weight1.data = ours.linear.weight.data.T.clone()
    x, x0 = (torch.randn(23, 4, requires_grad=True) for _ in range(2))
    *found, grad = value_and_gradients(ours, (SIMPLE, x, x0), [x, x0, ours.linear.weight])
    expected = value_and_gradients(theirs, (x, x0, edge_index(SIMPLE)), [x, x0, theirs.weight1])
    close([*found, grad.T], expected)


def test_gcnii_stack_equals_its_formula():
    model, x = randomised(nn.GCNIIStack(3, 8, 2, depth=3)), torch.randn(23, 3)
    h = first = model.encoder(x).relu()
    for k, layer in enumerate(model.layers, 1):
        s, beta = 0.9 * propagation(WEIGHTED) @ h + 0.1 * first, math.log(1 + 0.5 / k)
        h = ((1 - beta) * s + beta * layer.linear(s)).relu()
    close(model(WEIGHTED, x), model.decoder(h))
    ew.testing.assert_permutation_equivariant(model, WEIGHTED, x)


@pytest.mark.parametrize(("ours", "theirs"), [("concat", "cat"), ("max", "max")])
def test_jumping_knowledge_equals_pyg(ours, theirs):
    model, x = nn.Stack(nn.GCN, 3, 8, 2, depth=3, jumping=ours), torch.randn(23, 3)
    states = [x]
    for layer in model.layers:
        states.append(layer(SIMPLE, states[-1]).relu())
    close(model(SIMPLE, x), model.decoder(pyg.JumpingKnowledge(theirs)(states[1:])))
    ew.testing.assert_permutation_equivariant(model, SIMPLE, x)


@each_reduce
def test_convolutional_form(reduce):
    psi, phi, x = nn.MLP(3, 4), nn.Concat(nn.MLP(7, 2)), torch.randn(23, 3)
    sources, targets = edge_index(WEIGHTED)
    degrees = dense(WEIGHTED).sum(1)
    c = (torch.tensor(WEIGHTED.weights) / (degrees[sources] * degrees[targets]).sqrt()).float()
    c = c.nan_to_num(posinf=0)
    expected = phi(x, reduced(WEIGHTED, c[:, None] * psi(x[sources]), reduce))
    close(nn.Convolutional(psi, phi, reduce=reduce, symmetric=True)(WEIGHTED, x), expected)
    close(nn.Convolutional(psi, phi, reduce=reduce)(WEIGHTED, x, c), expected)


@each_reduce
@pytest.mark.parametrize("loops", [True, False])
def test_attentional_form(reduce, loops):
    psi, x = nn.MLP(3, 4), torch.randn(23, 3)
    layer = nn.Attentional(lambda a, b: (a * b).sum(1), psi, reduce=reduce, self_loops=loops)
    a = (x @ x.T + (dense(SIMPLE).float() + loops * torch.eye(23)).log()).softmax(1)
    graph = SIMPLE.with_self_loops() if loops else SIMPLE
    sources, targets = edge_index(graph)
    close(layer(SIMPLE, x), reduced(graph, a[targets, sources, None] * psi(x[sources]), reduce))


@each_reduce
def test_message_passing_forms(reduce):
    x, e, (sources, targets) = torch.randn(23, 3), edge_rows(2), edge_index(SIMPLE)
    psi, phi = nn.Concat(nn.MLP(8, 5, 4)), nn.Concat(nn.MLP(7, 2))
    general = nn.MessagePassing(psi, phi, reduce=reduce)
    close(general(SIMPLE, x, e), phi(x, reduced(SIMPLE, psi(x[targets], x[sources], e), reduce)))
    layer = randomised(nn.MPNN(3, 4, edge_features=2, reduce=reduce))
    messages = (layer.target(x[targets]) + layer.source(x[sources]) + layer.edge_linear(e)).relu()
    close(layer(SIMPLE, x, e), layer.root(x) + layer.neighbors(reduced(SIMPLE, messages, reduce)))
    ew.testing.assert_permutation_equivariant(general, SIMPLE, x, edge_x=e)


@pytest.mark.parametrize("kind", [nn.GAT, nn.GATv2, nn.GIN, nn.MPNN])
def test_edge_features_are_checked_and_follow_their_arcs(kind):
    layer, x, e = kind(3, 4, edge_features=2), torch.randn(23, 3), edge_rows(2)
    ew.testing.assert_permutation_equivariant(layer, WEIGHTED, x, edge_x=e)
    block, members = WEIGHTED.block([5, 22, 0])
    own = e[np.isin(WEIGHTED.targets, [5, 22, 0])]
    close(layer(block, x[members], own), layer(WEIGHTED, x, e)[[5, 22, 0]])
    mistakes = {
        "pass edge_x of shape": None,
        "one for each row of graph.edges": e[1:],
        "Set the layer's edge_features": e[:, :1],
        r"Pass edge_x.to\(torch.float32\)": e.double(),
        "edge_x is on meta": e.to("meta"),
    }
    for message, wrong in mistakes.items():
        with pytest.raises((TypeError, ValueError), match=message):
            layer(SIMPLE, x, wrong)
    with pytest.raises(ValueError, match="the layer takes none"):
        kind(3, 4)(SIMPLE, x, e)


@pytest.mark.parametrize("module", [torch.nn.Linear(6, 2), nn.Linear(6, 2), torch.nn.Sequential()])
def test_a_module_of_one_argument_is_pointed_to_concat(module):
    with pytest.raises(TypeError, match=r"psi\(x_i, x_j\).*Concat"):
        nn.MessagePassing(module)
