import networkx as nx
import numpy as np
import pygsp
import pytest
from helpers import random_graph
from scipy.linalg import expm

import edgewise as ew
from edgewise import spectral
from edgewise.spectral import _factors, _solvers
from edgewise.spectral._laplacian import KINDS, ceiling

RNG = np.random.default_rng(0)
ARCS = random_graph(30, 70, weighted=True)
# It has loops, parallel edges and an isolated node.
GRAPH = ew.Graph.from_edges(ARCS.edges, weights=ARCS.weights, num_nodes=30)
X = RNG.normal(size=(30, 3))
each_kind = pytest.mark.parametrize("kind", KINDS)


def of(graph):
    return ew.Graph.from_networkx(graph)


def values(graph, kind="combinatorial", count=None):
    return spectral.eigenpairs(graph, count or graph.num_nodes, kind).values


def near(expected, tolerance=1e-9):
    return pytest.approx(np.asarray(expected), abs=tolerance)


def test_laplacians():
    tree = ew.Graph.from_edges(map(tuple, ["AB", "BC", "CD", "CE", "CF", "CG"]))
    assert spectral.laplacian(tree).diagonal().tolist() == [1, 2, 5, 1, 1, 1, 1]
    other = nx.from_scipy_sparse_array(GRAPH.to_scipy())
    assert spectral.laplacian(GRAPH).toarray() == near(nx.laplacian_matrix(other).toarray())
    normalized = nx.normalized_laplacian_matrix(other).toarray()
    assert spectral.laplacian(GRAPH, "normalized").toarray() == near(normalized)
    walk = GRAPH.in_degrees[:, None] * spectral.laplacian(GRAPH, "random-walk").toarray()
    assert walk == near(spectral.laplacian(GRAPH).toarray())


def test_the_quadratic_form_is_the_sum_over_edges():
    squares = GRAPH.weights @ (X[GRAPH.sources] - X[GRAPH.targets]) ** 2 / 2
    assert spectral.rayleigh_quotient(GRAPH, X) == near(squares / (X**2).sum(0))
    assert spectral.rayleigh_quotient(GRAPH, np.zeros(30)) == 0


@each_kind
def test_identities_of_the_basis(kind):
    basis, matrix = spectral.eigenpairs(GRAPH, 30, kind), spectral.laplacian(GRAPH, kind)
    assert matrix @ basis.vectors == near(basis.vectors * basis.values)
    assert spectral.rayleigh_quotient(GRAPH, basis.vectors, kind) == near(basis.values)
    assert basis.transform(basis.vectors) == near(np.eye(30))
    assert basis.inverse(basis.transform(X)) == near(X)
    assert basis.truncate(X[:, 0], 5) == near(spectral.eigenpairs(GRAPH, 5, kind).truncate(X)[:, 0])
    assert (basis.vectors.max(0) >= -basis.vectors.min(0) - 1e-5).all()


def path_values(n):
    return 2 - 2 * np.cos(np.pi * np.arange(n) / n)


def test_closed_forms():
    assert values(of(nx.path_graph(9))) == near(path_values(9))
    assert values(of(nx.cycle_graph(9))) == near(
        np.sort(2 - 2 * np.cos(2 * np.pi * np.arange(9) / 9))
    )
    assert values(ew.grid_graph(4, 5)) == near(
        np.sort(path_values(4)[:, None] + path_values(5), None)
    )
    assert values(of(nx.path_graph(4)), "normalized") == near([0, 0.5, 1.5, 2])
    square = values(of(nx.cycle_graph(4)), "normalized")
    assert square == near([0, 1, 1, 2])
    assert 0 <= square.min() <= square.max() <= 2
    assert values(ew.Graph([], [], 3)).tolist() == [0, 0, 0]


def test_a_directed_graph_is_made_symmetric_with_a_notice(caplog):
    assert values(ew.Graph([0, 1, 2], [1, 2, 0], 3)) == near([0, 1.5, 1.5])
    assert caplog.text.count("directed") == 1


def spider(legs, length):
    """Its low eigenvalues each come legs - 1 times."""
    return nx.Graph(
        ((leg, k - 1) if k else 0, (leg, k)) for leg in range(legs) for k in range(length)
    )


LARGE = {
    "square grid": lambda: nx.grid_2d_graph(28, 28),
    "cycle": lambda: nx.cycle_graph(700),
    "hypercube": lambda: nx.hypercube_graph(10),
    "star": lambda: nx.star_graph(700),
    "spider": lambda: spider(200, 4),
    "thin spider": lambda: spider(15, 50),
    "power law": lambda: nx.barabasi_albert_graph(900, 2, 0),
    "pieces": lambda: nx.disjoint_union_all(
        [
            nx.gnp_random_graph(700, 0.004, 0).subgraph(range(690)),
            nx.path_graph(600),
            nx.path_graph(600),
        ]
    ),
}


@pytest.mark.parametrize("name", LARGE)
@pytest.mark.parametrize("kind", ["combinatorial", "normalized", "regularized"])
def test_sparse_methods_miss_no_repeated_eigenvalue(name, kind):
    graph, count = of(LARGE[name]()), 70 if name == "pieces" else 24
    matrix, found = spectral.laplacian(graph, kind), spectral.eigenpairs(graph, count, kind)
    exact = np.linalg.eigvalsh(matrix.toarray())
    assert found.values == near(exact[:count], 1e-7)
    assert found.vectors.T @ found.vectors == near(np.eye(count), 1e-7)
    assert matrix @ found.vectors == near(found.vectors * found.values, 1e-7 * exact[-1])
    assert exact[-1] - 1e-9 <= spectral.largest_eigenvalue(graph, kind) <= 1.02 * exact[-1]


def test_the_same_graph_gives_the_same_vectors():
    first, second = (spectral.eigenpairs(of(LARGE["power law"]()), 5).vectors for _ in range(2))
    assert np.array_equal(first, second)


@pytest.mark.parametrize("setting", [("RESIDUAL", 1e-30), ("_MOST_STEPS", -290)])
def test_a_result_that_did_not_converge_is_refused(monkeypatch, setting):
    monkeypatch.setattr(_solvers, *setting)
    with pytest.raises(ew.EdgewiseError, match="did not converge"):
        spectral.eigenpairs(of(LARGE["power law"]()), 5)


def test_too_many_eigenvectors_are_refused_with_the_way_out():
    with pytest.raises(ew.EdgewiseError, match="Ask for 30 or fewer"):
        spectral.eigenpairs(GRAPH, 31)
    with pytest.raises(ew.EdgewiseError, match="Ask for at most"):
        spectral.eigenpairs(ew.grid_graph(700, 700), 400_000)


def test_largest_eigenvalues():
    triangle, star = of(nx.cycle_graph(3)), of(nx.star_graph(3))
    found = [spectral.largest_eigenvalue(g, k) for k in KINDS[:2] for g in (triangle, star)]
    assert found == near([3, 4, 1.5, 2])
    for seed in range(50):
        graph = random_graph(3 + seed, 2 * seed, seed, weighted=True)
        exact = np.linalg.eigvalsh(spectral.laplacian(graph).toarray())[-1]
        assert exact <= ceiling(graph, "combinatorial") * (1 + 1e-12)


@pytest.mark.kernels
@each_kind
@pytest.mark.parametrize("basis", ["monomial", "chebyshev"])
def test_a_polynomial_filter_acts_on_the_eigenvalues(kind, basis):
    weights, found = [0.5, -1, 0.25, 0.125], spectral.eigenpairs(GRAPH, 30, kind)
    gains = np.polynomial.Polynomial(weights)(found.values)
    if basis == "chebyshev":
        gains = np.polynomial.Chebyshev(weights, [0, found.values[-1]])(found.values)
    expected = found.inverse(gains[:, None] * found.transform(X))
    assert spectral.polynomial_filter(GRAPH, X, weights, kind, basis=basis) == near(expected, 1e-8)


@pytest.mark.kernels
@pytest.mark.parametrize("shape", [(30,), (30, 16), (30, 5, 15)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_heat_is_the_matrix_exponential_for_any_shape(shape, dtype):
    x = RNG.normal(size=shape).astype(dtype)
    found = spectral.apply_filter(GRAPH, x, spectral.heat(2))
    assert found.dtype == dtype
    expected = np.tensordot(expm(-2 * spectral.laplacian(GRAPH).toarray()), x, 1)
    assert found == near(expected, 1e-4 if dtype == np.float32 else 1e-7)


@pytest.mark.parametrize("degree", range(4))
@pytest.mark.parametrize("basis", ["monomial", "chebyshev"])
def test_a_filter_reaches_as_many_hops_as_its_degree(degree, basis):
    out = spectral.polynomial_filter(
        ew.grid_graph(9), np.eye(9)[0], [0.3] * degree + [1], basis=basis
    )
    assert np.flatnonzero(out).max() == degree


@pytest.mark.parametrize("kind", ["combinatorial", "normalized"])
def test_filters_agree_with_pygsp(kind):
    other = pygsp.graphs.Sensor(60, seed=0, lap_type=kind)
    other.compute_fourier_basis()
    graph, x = ew.Graph.from_scipy(other.W), RNG.normal(size=(60, 3))
    heat = pygsp.filters.Heat(other, 5).filter(x, order=30)
    assert spectral.apply_filter(graph, x, spectral.heat(5 / other.lmax), kind, order=30) == near(
        heat
    )
    for response in (spectral.tikhonov(3), spectral.high_pass(0.7), spectral.band_pass(0.3, 1.2)):
        exact = pygsp.filters.Filter(other, response).filter(x, method="exact")
        assert spectral.apply_filter(graph, x, response, kind) == near(exact, 1e-6)


def test_passes_keep_and_remove_what_they_say():
    basis = spectral.eigenpairs(ew.grid_graph(8), 8)
    for response, kept in [
        (spectral.low_pass(0.9), [0, 1, 2]),
        (spectral.high_pass(0.9), [3, 4, 5, 6, 7]),
        (spectral.band_pass(0.3, 1.6), [2, 3]),
    ]:
        gains = basis.transform(spectral.apply_filter(basis.graph, basis.vectors.sum(1), response))
        assert gains == near(np.isin(range(8), kept) * 1.0, 1e-6)


def test_a_series_that_cannot_follow_the_response_says_so(caplog):
    spectral.apply_filter(GRAPH, X, spectral.heat(100), order=3)
    assert "At order 3" in caplog.text
    with pytest.raises(ew.EdgewiseError, match="too sharp"):
        spectral.apply_filter(GRAPH, X, spectral.heat(1e12))


@pytest.mark.parametrize("name", ["square grid", "power law"])
def test_a_filled_value_is_the_mean_of_its_neighbours(name):
    graph = of(LARGE[name]())
    x = RNG.normal(size=(graph.num_nodes, 3))
    gaps = RNG.random(x.shape) < [0.9, 0, 0.5]
    filled = spectral.fill_missing(graph, np.where(gaps, np.nan, x))
    assert np.array_equal(filled[~gaps], x[~gaps])
    assert (spectral.laplacian(graph) @ filled)[gaps] == near(np.zeros(gaps.sum()), 1e-8)


def test_a_gap_with_no_path_to_a_value_stays(caplog):
    graph = ew.Graph.from_edges(map(tuple, ["ab", "bc", "de"]), weights=[1, 3, 1])
    filled = spectral.fill_missing(graph, [0, np.nan, 4, np.nan, np.nan])
    assert np.array_equal(filled, [0, 3, 4, np.nan, np.nan], equal_nan=True)
    assert "Left 2 nodes empty" in caplog.text


@pytest.mark.kernels
def test_factors_are_made_only_where_they_are_cheap(monkeypatch):
    monkeypatch.setattr(_factors, "_MOST_WORK", 1e5)
    tree, dense = (
        spectral.laplacian(of(LARGE[name]()), "regularized") for name in ("spider", "hypercube")
    )
    side = RNG.normal(size=tree.shape[0])
    assert tree @ _factors.solver_if_cheap(tree)(side) == near(side)
    assert _factors.solver_if_cheap(dense) is None
