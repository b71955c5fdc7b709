import copy

import pytest
import torch
from helpers import close, edge_index, random_graph, randomised, value_and_gradients

import edgewise as ew
from edgewise import ops

GRAPH = random_graph(weighted=True)
SOURCES, TARGETS = edge_index(GRAPH)


def inputs(dtype=torch.float32):
    shapes = [(23, 3), (GRAPH.num_arcs, 3), (3, 3)]
    return [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]


def message(w):
    return lambda x_i, x_j, e: ((x_i * e - x_j) @ w).tanh()


@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min"])
@pytest.mark.parametrize("chunk", [1, 17, 1000])
def test_chunks_change_no_value_and_no_gradient(reduce, chunk):
    def chunked(x, e, w):
        return ops.propagate(GRAPH, message(w), x, e, reduce=reduce, chunk=chunk)

    def whole(x, e, w):
        return ops.aggregate_edges(GRAPH, message(w)(x[TARGETS], x[SOURCES], e), reduce)

    tensors = inputs()
    close(value_and_gradients(chunked, tensors), value_and_gradients(whole, tensors))


def test_map_edges_follows_the_callers_order_and_takes_tuples():
    x, y = torch.randn(23, 2), torch.randn(23)
    found = ops.map_edges(GRAPH, lambda i, j: (i[0] - j, i[1]), (x, y), source=2 * x, chunk=7)
    close(found, (x[TARGETS] - 2 * x[SOURCES], y[TARGETS]))


def test_first_and_second_derivatives():
    def function(x, e, w):
        return ops.propagate(GRAPH, message(w), x, e, chunk=30)

    assert torch.autograd.gradcheck(function, inputs(torch.float64), fast_mode=True)
    assert torch.autograd.gradgradcheck(function, inputs(torch.float64), fast_mode=True)


def test_dropout_is_the_same_on_the_way_back():
    x = torch.ones(23, 8, requires_grad=True)
    out = ops.propagate(GRAPH, lambda _, x_j: ops.activate(x_j, dropout=0.5), x, chunk=10)
    close(torch.autograd.grad(out.sum(), x)[0].sum(0), out.sum(0))


def test_nothing_of_size_arcs_by_width_is_kept():
    graph, x, kept = random_graph(200, 60_000), torch.randn(200, 16, requires_grad=True), []
    pair = ew.nn.Concat(ew.nn.MLP(32, 64, 1))
    layers = [
        ew.nn.MessagePassing(ew.nn.Concat(ew.nn.MLP(32, 64, 16))),
        ew.nn.Attentional(pair, ew.nn.MLP(16, 16)),
        ew.nn.Convolutional(ew.nn.MLP(16, 16), reduce="max"),
        ew.nn.GATv2(16, 16),
    ]
    with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t) or t, lambda t: t):
        for layer in layers:
            layer(graph, x)
    assert sum(t.numel() for t in kept if t.is_floating_point()) < 8 * graph.num_arcs


def test_a_changed_input_is_refused_on_the_way_back():
    x = torch.randn(23, 3, requires_grad=True) * 2
    out = ops.propagate(GRAPH, torch.mul, x, chunk=10)
    x += 1
    with pytest.raises(RuntimeError, match="changed in place"):
        out.sum().backward()


def test_inference_mode_then_training():
    graph, x = random_graph(seed=4), torch.randn(23, 3, requires_grad=True)
    with torch.inference_mode():
        expected = ops.propagate(graph, torch.mul, x + 0, chunk=10)
    close(
        value_and_gradients(lambda x: ops.propagate(graph, torch.mul, x, chunk=10), [x])[0],
        expected,
    )


def test_a_result_without_a_row_for_each_arc_is_named():
    with pytest.raises(ew.EdgewiseError, match="a row for each arc"):
        ops.propagate(GRAPH, lambda x_i, x_j: x_j.sum(0), torch.ones(23, 3))


def test_a_function_that_changes_before_the_way_back_is_refused():
    h = torch.randn(23, 3, requires_grad=True)
    for layer in [torch.nn.Linear(3, 3) for _ in range(2)]:
        h = ops.propagate(GRAPH, lambda x_i, x_j: layer(x_j - x_i).tanh(), h, chunk=20)  # noqa: B023
    with pytest.raises(RuntimeError, match="layer=layer"):
        h.sum().backward()


@pytest.mark.parametrize("name", ["MPNN", "GIN", "GATv2", "lstm", "dropout"])
def test_a_module_is_run_again_as_it_was(name):
    graph, x, e = random_graph(200, 20_000), torch.randn(200, 3), [torch.randn(20_000, 2)]
    if name == "lstm":
        layer, e = ew.nn.SAGE(3, 4, "lstm"), []
    elif name == "dropout":
        layer = ew.nn.MessagePassing(ew.nn.Concat(ew.nn.MLP(8, 8, 4, dropout=0.5)))
    else:
        layer = getattr(ew.nn, name)(3, 4, edge_features=2)
    other = copy.deepcopy(layer)
    weights = dict(randomised(other).named_parameters())

    def swapped(*inputs):
        torch.manual_seed(1)
        out = torch.func.functional_call(layer, weights, inputs)
        layer.eval()
        return out

    found = value_and_gradients(swapped, (graph, x, *e), list(weights.values()))
    torch.manual_seed(1)
    close(found, value_and_gradients(other, (graph, x, *e), list(weights.values())))
