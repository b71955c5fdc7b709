import gc

import numpy as np
import pytest
import torch
from helpers import close, dense, edge_index, random_graph, value_and_gradients
from scipy import sparse

import edgewise as ew
from edgewise import ops
from edgewise._kernels.threads import limit_threads
from edgewise.ops import _buffers
from edgewise.ops._wiring import wiring

pytestmark = pytest.mark.kernels

GRAPH = random_graph(weighted=True)
N, E = GRAPH.num_nodes, GRAPH.num_arcs
REDUCTIONS = ["sum", "mean", "max", "min"]


def cases(graph, heads, width):
    """Each operation, with the shapes of its inputs."""
    n, e = graph.num_nodes, graph.num_arcs
    x, per_node, per_arc, bias = (n, heads, width), (n, heads), (e, heads), (heads, width)
    found = {
        "scores": (lambda a, b: ops.edge_scores(graph, a, b), [x, x]),
        "softmax": (lambda s: ops.edge_softmax(graph, s), [per_arc]),
        "attention": (
            lambda x, s, t, b: ops.attention(graph, x, s, t, dropout=0.3, bias=b),
            [x, per_node, per_node, bias],
        ),
        "additive": (lambda a, b, v: ops.additive_scores(graph, a, b, v), [x, x, bias]),
        "terms": (
            lambda x, b, own, add: ops.aggregate(graph, x, bias=b, own=own, add=add),
            [x, bias, (), x],
        ),
        "of arcs": (lambda rows: ops.aggregate_edges(graph, rows, "mean"), [(e, width)]),
        "shared scores": (lambda x, s: ops.attention(graph, x, s, s), [x, per_node]),
    }
    for r in REDUCTIONS:
        found[f"weighted {r}"] = (
            lambda x, w, b, r=r: ops.aggregate(graph, x, r, weight=w, bias=b),
            [x, per_arc, bias],
        )
        found[r] = (lambda x, r=r: ops.aggregate(graph, x, r), [(n, width)])
    for name in ("relu", "elu", "identity"):
        found[name] = (lambda x, name=name: ops.activate(x, name, 0.4), [x])
    return found


NAMES = list(cases(GRAPH, 1, 1))


def evaluate(function, tensors, dtype):
    torch.manual_seed(5)
    return value_and_gradients(function, [t.to(dtype).requires_grad_() for t in tensors])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("heads", "width"), [(1, 3), (4, 16), (4, 10), (19, 3), (1, 150)])
def test_kernels_equal_their_twins(name, heads, width):
    function, shapes = cases(GRAPH, heads, width)[name]
    tensors = [torch.randn(shape) for shape in shapes]
    close(evaluate(function, tensors, torch.float32), evaluate(function, tensors, torch.float64))


@pytest.mark.parametrize("name", NAMES)
def test_twins_pass_gradcheck(name):
    function, shapes = cases(random_graph(6, 11, weighted=True, simple=True), 2, 2)[name]

    def repeatable(*inputs):
        torch.manual_seed(3)
        return function(*inputs)

    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    assert torch.autograd.gradcheck(repeatable, inputs, fast_mode=True)


@pytest.mark.parametrize("name", NAMES)
def test_second_derivatives(name):
    function, shapes = cases(GRAPH, 4, 16)[name]

    def first_derivatives(*inputs):
        grads = torch.autograd.grad(function(*inputs).sin().sum(), inputs, create_graph=True)
        return torch.cat([grad.flatten() for grad in grads])

    tensors = [torch.randn(shape) for shape in shapes]
    single, double = (
        evaluate(first_derivatives, tensors, dtype) for dtype in (torch.float32, torch.float64)
    )
    close(single, double, 1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_same_bits_for_any_thread_count(name):
    function, shapes = cases(random_graph(16_000, 70_000), 4, 16)[name]
    tensors = [torch.randn(shape) for shape in shapes]
    results = []
    for threads in (1, 3):
        with limit_threads(threads):
            torch.set_num_threads(1)  # Torch's own sums do depend on it.
            results.append(evaluate(function, [t.clone() for t in tensors], torch.float32))
    assert all(map(torch.equal, *results))


@pytest.mark.parametrize("name", NAMES)
def test_no_arcs_gives_finite_values_and_gradients(name):
    function, shapes = cases(ew.Graph([], [], 3), 4, 16)[name]
    results = evaluate(function, [torch.randn(shape) for shape in shapes], torch.float32)
    assert all(result.isfinite().all() for result in results)
    if name in REDUCTIONS:
        assert not results[0].any()


def test_sum_and_mean_equal_the_dense_formula():
    x, a = torch.randn(N, 3), dense(GRAPH).float()
    close(ops.aggregate(GRAPH, x), a @ x)
    close(ops.aggregate(GRAPH, x, "mean"), (a / a.sum(1, keepdim=True)).nan_to_num() @ x)


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_given_weights_equal_a_loop(reduce):
    x, weight, out = torch.randn(N, 3), torch.randn(E), torch.zeros(N, 3)
    source, target = edge_index(GRAPH)
    combine = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax, "min": torch.amin}[reduce]
    for node in target.unique():
        out[node] = combine((weight[:, None] * x[source])[target == node], 0)
    close(ops.aggregate(GRAPH, x, reduce, weight=weight), out)


def test_per_arc_results_follow_the_callers_order():
    a, b, scores = torch.randn(N, 3), torch.randn(N, 3), torch.randn(E)
    source, target = edge_index(GRAPH)
    close(ops.edge_scores(GRAPH, a, b), (a[source] * b[target]).sum(1))
    terms = scores.exp() * torch.tensor(GRAPH.weights)
    mass = torch.zeros(N, dtype=terms.dtype).index_add(0, target, terms)
    close(ops.edge_softmax(GRAPH, scores), terms / mass[target])


def test_softmax_of_extreme_scores():
    graph = ew.Graph([0, 1, 2, 0, 1], [3, 3, 3, 2, 2], 4)
    scores = torch.tensor([1e4, 1e4, -1e4, -torch.inf, -torch.inf])
    for dtype in (torch.float32, torch.float64):
        assert ops.edge_softmax(graph, scores.to(dtype)).tolist() == [0.5, 0.5, 0, 0, 0]


def test_attention_is_its_weights_then_a_sum():
    x, source, target = torch.randn(N, 4, 16), torch.randn(N, 4), torch.randn(N, 4)
    weight = ops.attention_weights(GRAPH, source, target)
    close(ops.attention(GRAPH, x, source, target), ops.aggregate(GRAPH, x, weight=weight))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_ties_share_the_gradient_and_nan_spreads(dtype):
    graph = ew.Graph([0, 1, 2], [3, 3, 3], 4)
    x = torch.tensor([0.0, 0.0, -1.0, 5.0], dtype=dtype, requires_grad=True)
    ops.aggregate(graph, x, "max").sum().backward()
    assert x.grad.tolist() == [0.5, 0.5, 0, 0]
    x = torch.tensor([1.0, torch.nan, 2.0, 0.0], dtype=dtype)
    assert all(ops.aggregate(graph, x, reduce)[3].isnan() for reduce in REDUCTIONS)
    assert ops.activate(x)[1].isnan()


def test_dropout_is_unbiased_and_uncorrelated():
    x = torch.ones(400, 500)
    first, second = (ops.activate(x, "identity", 0.25) for _ in range(2))
    assert first.unique().tolist() == pytest.approx([0, 4 / 3])
    assert first.mean() == pytest.approx(1, abs=0.005)
    for other in (second, first.roll(1, 0), first.roll(1, 1)):
        assert abs(np.corrcoef(first.flatten(), other.flatten())[0, 1]) < 0.01
    assert torch.equal(ops.activate(x, "identity", 0.25, training=False), x)


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_pool(reduce):
    batch = ew.Graph.batch([ew.Graph([0], [1], 3), *[ew.Graph([], [], 0)] * 4, ew.Graph([], [], 1)])
    first = {"sum": 9, "mean": 3, "max": 6, "min": 1}[reduce]
    pooled = ops.pool(batch, torch.tensor([1.0, 2.0, 6.0, -4.0]), reduce)
    close(pooled, torch.tensor([first, 0, 0, 0, 0, -4.0]))


def test_linear_on_large_and_on_sparse_input():
    matrix = sparse.random(5000, 60, 0.05, rng=0, dtype=np.float32)
    x, features = torch.tensor(matrix.toarray()), ops.SparseFeatures(matrix)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((16, 60), (16,), (5000, 16))]
    expected = value_and_gradients(lambda w, b, add: x @ w.T + b + add, inputs)
    for given in (x, features):
        found = value_and_gradients(lambda w, b, a, x=given: ops.linear(x, w, b, add=a), inputs)
        close(found, expected, 1e-4)
    assert torch.equal(features.to_dense(), x)


@pytest.mark.parametrize(("a", "b"), [(128, 128), (70, 40), (3, 130), (64, 5)])
def test_our_own_product_equals_torchs_on_any_thread_count(a, b, monkeypatch):
    monkeypatch.setattr("edgewise.ops._linear._OWN_PRODUCT", True)
    tensors = [torch.randn(shape) / 8 for shape in ((9001, a), (b, a), (b,), (9001, b))]

    def function(x, weight, bias, add):
        return ops.linear(x, weight, bias, add=add)

    found = evaluate(function, tensors, torch.float32)
    close(found, evaluate(function, tensors, torch.float64), 2e-4)
    with limit_threads(1):
        assert all(map(torch.equal, found[:3], evaluate(function, tensors, torch.float32)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_summed_in_float32(dtype):
    star = ew.Graph(np.arange(1, 5001), np.zeros(5000, int), 5001)
    out = ops.aggregate(star, torch.ones(5001, 3, dtype=dtype))
    assert out.dtype == dtype
    assert out[0, 0] == torch.tensor(5000.0).to(dtype)


def test_buffers_are_reused_only_once_free():
    first = _buffers.empty(600, 600).fill_(1)
    address, view = first.data_ptr(), first[3:]
    del first
    gc.collect()
    other = _buffers.empty(600, 600).fill_(2)
    assert other.data_ptr() != address
    assert (view == 1).all()
    del view
    assert _buffers.empty(600, 600).data_ptr() == address
    assert address % 64 == 0


def test_two_forward_passes_then_a_backward_pass():
    graph = random_graph(20_000, 40_000)

    def twice(a, b):
        return ops.activate(ops.aggregate(graph, a)) * ops.activate(ops.aggregate(graph, b), "elu")

    tensors = [torch.randn(20_000, 16) for _ in range(2)]
    close(evaluate(twice, tensors, torch.float32), evaluate(twice, tensors, torch.float64), 1e-4)


def test_a_graph_first_used_in_inference_mode_still_trains():
    graph, x = random_graph(), torch.randn(N, 3, requires_grad=True)
    with torch.inference_mode():
        ops.aggregate(graph, x)
    ops.aggregate(graph, x).sum().backward()
    close(x.grad[:, 0], torch.tensor(graph.out_degrees))


def test_operators_pass_opcheck():
    def t(*shape):
        return torch.randn(shape, requires_grad=True)

    x, seed, op = t(N, 4, 16), torch.tensor(7), torch.ops.edgewise
    arcs = wiring(GRAPH, "log", x)
    for operator, args in [
        (op.weighted_sum, (x, t(E, 4), t(64), t(), t(N, 4, 16), *arcs)),
        (op.additive_scores, (x, t(N, 4, 16), t(4, 16), 0.2, *arcs)),
        (op.arc_dot, (x, t(N, 4, 16), *arcs)),
        (op.extreme, (x, t(E, 4), -1, *arcs)),
        (op.softmax, (t(E, 4), *arcs)),
        (op.attend, (x, t(N, 4), t(N, 4), t(64), 0.2, 0.5, seed, *arcs)),
        (op.activate, (x, 2, 0.5, seed)),
        (op.affine, (t(N, 5), t(3, 5), t(3), t(N, 3))),
    ]:
        assert set(torch.library.opcheck(operator, args).values()) == {"SUCCESS"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ops.aggregate(x, GRAPH), "The graph comes first"),
        (lambda x: ops.aggregate(GRAPH, x[1:]), f"x has shape .* needs {N} rows"),
        (lambda x: ops.aggregate(GRAPH, x.long()), r"Pass x.float\(\)"),
        (lambda x: ops.aggregate(GRAPH, x.numpy()), "x must be a torch tensor"),
        (lambda x: ops.aggregate(GRAPH, x, "avg"), "one of sum, mean, max, min"),
        (lambda x: ops.aggregate(GRAPH, x, weight=torch.ones(3)), f"weight .* needs {E} rows"),
        (lambda x: ops.aggregate(GRAPH, x, weight=torch.ones(E, 2)), "weight has shape"),
        (lambda x: ops.aggregate(GRAPH, x, weight=torch.ones(E, device="meta")), "weight is on"),
        (lambda x: ops.aggregate(GRAPH, x, bias=torch.ones(2)), "bias has shape"),
        (lambda x: ops.edge_scores(GRAPH, x, x[:, :2]), "both must be"),
        (lambda x: ops.edge_scores(GRAPH, x, x[:5]), "target has shape"),
        (lambda x: ops.attention(GRAPH, x, x, x), "to match the heads"),
        (lambda x: ops.activate(x, dropout=1), "dropout is 1"),
        (lambda x: ops.linear(x, torch.ones(2, 9)), "in_features"),
        (lambda x: ops.linear(x.double(), torch.ones(2, 3)), "x is torch.float64"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((ew.EdgewiseError, TypeError), match=message):
        call(torch.ones(N, 3))
