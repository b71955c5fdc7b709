from functools import partial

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

LAYERS = {
    "gcn": nn.GCN,
    "gcn without loops": partial(nn.GCN, self_loops=False),
    "gcn mean": partial(nn.GCN, normalize="mean"),
    "sage": nn.SAGE,
    "gat": partial(nn.GAT, heads=4),
    "gat averaged": partial(nn.GAT, heads=4, concat=False, self_loops=False),
    "gatv2": partial(nn.GATv2, heads=4),
    "sage max": partial(nn.SAGE, aggregator="max"),
    "gin": nn.GIN,
    "mpnn": nn.MPNN,
    "convolutional": lambda a, b: nn.Convolutional(nn.MLP(a, 4), nn.Concat(nn.MLP(a + 4, b))),
    "attentional": lambda a, b: nn.Attentional(
        nn.Concat(nn.MLP(2 * a, 4, 2)), nn.Linear(a, b), self_loops=True
    ),
    "message passing": lambda a, b: nn.MessagePassing(
        nn.Concat(nn.MLP(2 * a, 8, 4)), nn.Concat(nn.MLP(a + 4, b)), reduce="mean"
    ),
}
each_layer = pytest.mark.parametrize("make", LAYERS.values(), ids=LAYERS)
each_order = pytest.mark.parametrize("widths", [(3, 16), (16, 4)])


@each_order
@pytest.mark.parametrize("loops", [True, False])
def test_gcn_equals_pyg(widths, loops):
    graph = random_graph(weighted=True, simple=True)
    ours = randomised(nn.GCN(*widths, self_loops=loops))
    theirs = pyg.GCNConv(*widths, add_self_loops=loops)
    shared = [(ours.linear.weight, theirs.lin.weight), (ours.linear.bias, theirs.bias)]
    assert_equals_peer(ours, theirs, shared, graph, widths[0], torch.tensor(graph.weights).float())


@each_order
def test_sage_equals_pyg(widths):
    ours, theirs = randomised(nn.SAGE(*widths)), pyg.SAGEConv(*widths)
    shared = [
        (ours.root.weight, theirs.lin_r.weight),
        (ours.root.bias, theirs.lin_l.bias),
        (ours.neighbors.weight, theirs.lin_l.weight),
    ]
    assert_equals_peer(ours, theirs, shared, random_graph(), widths[0])


@pytest.mark.parametrize("concat", [True, False])
@pytest.mark.parametrize("loops", [True, False])
def test_gat_equals_pyg(concat, loops):
    graph, x = random_graph(simple=True), torch.randn(23, 5)
    ours = randomised(nn.GAT(5, 64 if concat else 16, 4, concat=concat, self_loops=loops))
    theirs = pyg.GATConv(5, 16, 4, concat=concat, add_self_loops=loops)
    shared = [
        (ours.linear.weight, theirs.lin.weight),
        (ours.source, theirs.att_src),
        (ours.target, theirs.att_dst),
        (ours.bias, theirs.bias),
    ]
    assert_equals_peer(ours, theirs, shared, graph, 5)
    attended, alpha = ours.attention_weights(graph, x)
    _, expected = theirs(x, edge_index(graph), return_attention_weights=True)
    close((edge_index(attended), alpha), expected)


def test_gcn_mean_is_over_a_node_and_its_neighbours():
    graph, layer = random_graph(simple=True), randomised(nn.GCN(3, 4, normalize="mean"))
    a, x = dense(graph).float() + torch.eye(23), torch.randn(23, 3)
    close(layer(graph, x), layer.linear(a / a.sum(1, keepdim=True) @ x))


def test_gcn_adds_only_missing_loops():
    layer = nn.GCN(2, 2)
    torch.nn.init.eye_(layer.linear.weight)
    graph = ew.Graph.from_edges([("a", "b"), ("a", "a")])
    close(layer(graph, torch.eye(2)), torch.full((2, 2), 0.5))


@each_layer
def test_a_weight_of_two_is_two_arcs(make):
    layer, x = randomised(make(3, 16)), torch.randn(3, 3)
    weighted = ew.Graph([0, 1, 2], [2, 2, 0], 3, weights=[2, 1, 1])
    close(layer(weighted, x), layer(ew.Graph([0, 0, 1, 2], [2, 2, 2, 0], 3), x))


@pytest.mark.parametrize("name", [name for name in LAYERS if name != "attentional"])
def test_order_of_arcs_changes_no_bit(name):
    """A user's score sees the arcs in the caller's order, and BLAS rounds a row by its place."""
    graph, layer, x = random_graph(simple=True), LAYERS[name](3, 16), torch.randn(23, 3)
    shuffled = ew.Graph(*np.random.default_rng(0).permutation(graph.edges).T, 23)
    assert torch.equal(layer(graph, x), layer(shuffled, x))


@each_layer
def test_batch_equals_a_loop(make):
    graphs = [random_graph(7, 12), random_graph(9, 20, weighted=True), ew.Graph([], [], 2)]
    layer, xs = randomised(make(3, 16)), [torch.randn(g.num_nodes, 3) for g in graphs]
    close(layer(ew.Graph.batch(graphs), torch.cat(xs)), torch.cat(list(map(layer, graphs, xs))))


@each_layer
def test_block_gives_the_rows_of_the_whole_graph(make):
    graph, layer, x = random_graph(weighted=True), randomised(make(3, 16)), torch.randn(23, 3)
    block, members = graph.block([5, 22, 0])
    close(layer(block, x[members]), layer(graph, x)[[5, 22, 0]])


@each_layer
def test_sparse_features_equal_dense_ones(make):
    graph, layer = random_graph(), randomised(make(30, 16))
    x = torch.randn(23, 30) * (torch.rand(23, 30) < 0.2)
    leaves = list(layer.parameters())
    found = value_and_gradients(layer, (graph, ew.ops.SparseFeatures(x.numpy())), leaves)
    close(found, value_and_gradients(layer, (graph, x), leaves), 1e-4)


@each_layer
def test_result_can_be_changed_in_place(make):
    graph, layer, x = random_graph(), make(3, 16), torch.randn(23, 3, requires_grad=True)
    close(
        value_and_gradients(lambda x: layer(graph, x).relu_(), [x]),
        value_and_gradients(lambda x: layer(graph, x).relu(), [x]),
    )


@each_layer
def test_autocast(make):
    graph, model, x = random_graph(), nn.Stack(make, 3, 16, 4), torch.randn(23, 3)
    with torch.autocast("cpu"):
        out = model(graph, x)
    out.sum().backward()
    close(out, model(graph, x), 0.1)


def test_attention_dropout_acts_in_training_only():
    graph, layer, x = random_graph(), nn.GAT(3, 16, 4, dropout=0.5), torch.randn(23, 3)
    mean = torch.stack([layer(graph, x) for _ in range(400)]).mean(0)
    assert not torch.equal(layer(graph, x), layer(graph, x))
    close(mean, layer.eval()(graph, x), 0.25)


def test_stacks_follow_their_formulas():
    graph, x = random_graph(), torch.randn(23, 3)
    plain = nn.Stack(nn.GCN, 3, 16, 4, depth=2, dropout=0.5, norm="layer").eval()
    hidden = plain.norms[0](plain.layers[0](graph, x)).relu()
    close(plain(graph, x), plain.layers[1](graph, hidden))
    deep = nn.Stack(nn.SAGE, 3, 16, 4, depth=3, residual=True)
    h = deep.encoder(x).relu()
    for layer in deep.layers:
        h = h + layer(graph, h).relu()
    close(deep(graph, x), deep.decoder(h))


@pytest.mark.parametrize("name", ["gcn", "sage", "gat", "gatv2", "gin", "sage max"])
def test_compile(name):
    torch.compiler.reset()
    model, x = nn.Stack(LAYERS[name], 3, 16, 4), torch.randn(23, 3, requires_grad=True)
    compiled = torch.compile(model, backend="aot_eager")
    for seed in (1, 2):  # The compiled model meets each graph first, with nothing cached.
        graph = random_graph(seed=seed)
        close(
            value_and_gradients(compiled, (graph, x), [x]),
            value_and_gradients(model, (graph, x), [x]),
        )
    whole = torch.compile(model, backend="aot_eager", fullgraph=True)
    close(whole(graph, x), model(graph, x))


@each_layer
def test_every_layer_is_permutation_equivariant(make):
    graph = ew.Graph.batch([random_graph(weighted=True), random_graph(9, 20)])
    model = nn.Stack(make, 3, 16, 4, dropout=0.5).double()
    ew.testing.assert_permutation_equivariant(model, graph, torch.randn(32, 3).double())
    assert model.training


@each_layer
def test_no_arcs(make):
    layer, x = make(3, 16), torch.randn(4, 3, requires_grad=True)
    assert all(
        t.isfinite().all() for t in value_and_gradients(layer, (ew.Graph([], [], 4), x), [x])
    )


@each_layer
@pytest.mark.parametrize(
    ("x", "message"),
    [
        (torch.ones(22, 3), "x has shape .* needs 23 rows"),
        (torch.ones(23, 3).long(), r"Pass x.float\(\)"),
        (torch.ones(23, 3).double(), r"Pass x.to\(torch.float32\)"),
        (np.ones((23, 3)), "x must be a torch tensor"),
        (torch.ones(23, 3, device="meta"), "x is on meta"),
        (torch.ones(23, 5), "Set the layer's in_features"),
    ],
)
def test_a_wrong_x_is_named(make, x, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make(3, 16)(random_graph(), x)


def test_compile_steps_around_chunks():
    model, x = nn.Stack(nn.MPNN, 3, 16, 4), torch.randn(23, 3, requires_grad=True)
    both = (torch.compile(model, backend="aot_eager"), model)
    close(*(value_and_gradients(each, (random_graph(), x), [x]) for each in both))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.Stack(nn.GCN(3, 4), 3, 4, 2), "must make a layer"),
        (lambda: nn.Stack(nn.EGNN, 3, 4, 2), "must make a layer"),
        (lambda: nn.Stack(nn.GCN, 3, 4, 2, last=nn.SAGE, residual=True), "last is for a plain"),
        (lambda: nn.Stack(nn.GCN, 3, 4, 2)(random_graph().block([0])[0], None), "whole graph"),
        (lambda: nn.SAGE(3, 4, summary_features=8), "summary_features is for"),
        (lambda: nn.GIN(3, 4, hidden=0), "at least 1"),
        (lambda: nn.DiffPool(nn.SAGE, nn.SAGE), "not classes"),
        (lambda: nn.GAT(3, 4)(random_graph(), torch.ones(23, 1, 3)), "3 dimensions"),
        (lambda: nn.GCN(3, 4)(ew.GraphCollection(random_graph()), None), r"batch\.graph"),
    ],
)
def test_other_mistakes_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@each_layer
def test_swapped_arguments_are_named(make):
    with pytest.raises(TypeError, match="The graph comes first"):
        make(3, 16)(torch.ones(23, 3), random_graph())


def test_the_check_of_symmetry_sees_small_results():
    with pytest.raises(AssertionError):
        ew.testing.assert_permutation_equivariant(
            lambda graph, x: x.cumsum(0) * 1e-9, random_graph(), torch.randn(23, 3)
        )
