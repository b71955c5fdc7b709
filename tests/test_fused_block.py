import copy

import numpy as np
import pytest
import torch
from helpers import close, random_graph

import edgewise as ew
from edgewise._kernels.threads import limit_threads, run_each
from edgewise.nn._gin import normalized_layers

pytestmark = pytest.mark.kernels


def batch(weighted=False, count=50):
    graphs = [random_graph(5 + seed, 40, seed, weighted) for seed in range(count)]
    return ew.Graph.batch([*graphs, ew.Graph([], [], 0), ew.Graph([], [], 1)])


def unfused(model):
    """A hook must see each call, so it switches the fusion off."""
    model = copy.deepcopy(model)
    for module in model.modules():
        module.register_forward_hook(lambda *_: None)
    return model


def steps(node):
    found = [node]
    for step in found:
        found += [before for before, _ in step.next_functions if before and before not in found]
    return {type(step).__name__ for step in found}


def alike(found, expected):
    scale = max(float(tensor.detach().abs().max()) for tensor in expected)
    close([tensor / scale for tensor in found], [tensor / scale for tensor in expected], 1e-4)


def results(model, graph, x, *extra):
    torch.manual_seed(1)
    out = model(graph, x, *extra)
    return out, torch.autograd.grad(out, [x, *model.parameters()], torch.randn(out.shape))


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(("hidden", "edges", "readout"), [(64, 0, "sum"), (20, 3, "mean")])
def test_the_fused_stack_equals_its_layers_one_by_one(hidden, edges, readout, training):
    graph = batch(weighted=not edges)
    model = ew.nn.GINStack(7, hidden, 3, dropout=0.2, edge_features=edges, readout=readout)
    x = torch.randn(graph.num_nodes, 7, requires_grad=True)
    extra = [torch.randn(graph.num_arcs, edges)] * bool(edges)
    for _ in range(20):
        model(graph, x, *extra)
    plain = unfused(model.train(training))
    (out, grads), (wanted, wanted_grads) = (results(m, graph, x, *extra) for m in (model, plain))
    assert "_StackBackward" in steps(out.grad_fn) - steps(wanted.grad_fn)
    alike([out], [wanted])
    alike(grads, wanted_grads)
    close(model.state_dict(), plain.state_dict(), 1e-4)


@pytest.mark.parametrize("order", [1, 2])
def test_a_skip_and_second_derivatives(order):
    graph, parts = batch(count=4), ew.nn.GINStack(20, 20, 2)
    x, found = torch.randn(graph.num_nodes, 20, requires_grad=True), []
    for modules in (parts, unfused(parts)):
        h, _ = normalized_layers(modules.layers, modules.norms, graph, x, None, 0.0, residual=True)
        leaves = [x, *modules.parameters()]
        grads = torch.autograd.grad(h.square().sum(), leaves, create_graph=order == 2)
        found.append(torch.autograd.grad(grads[0].square().sum(), leaves) if order == 2 else grads)
    alike(*found)


def test_the_result_does_not_depend_on_the_threads():
    graph, model, found = batch(count=90), ew.nn.GINStack(64, 64, 1), []
    x = torch.randn(graph.num_nodes, 64, requires_grad=True)
    for threads in (1, 3):
        with limit_threads(threads):
            found.append(results(model, graph, x))
    close(*found, 0)


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
def test_a_failure_on_a_borrowed_thread_is_raised_and_ends_the_work(failure):
    done = np.zeros(10_000, bool)

    def task(item):
        if item == 5:
            raise failure
        done[item] = True

    with limit_threads(2), pytest.raises(failure):
        run_each(task, range(len(done)))
    assert done[:4].all()
    assert not done.all()


def test_a_stack_with_layers_of_the_users_own():
    graph, model = batch(count=3), ew.nn.GINStack(5, 20, 3)
    model.layers[0].mlp.first.bias = None
    model.layers[2], model.norms[2] = ew.nn.GIN(20, 9), torch.nn.BatchNorm1d(9)
    x = torch.randn(graph.num_nodes, 5)
    alike(
        [model(graph, x)],
        [torch.cat([ew.ops.pool(graph, h) for h in unfused(model).states(graph, x)], 1)],
    )
