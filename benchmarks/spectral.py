"""Filters against PyGSP, eigenpairs against SciPy's best call, and the spectral embedding.

Arguments narrow the run: `heat`, `eigenpairs`, `embedding`.
"""

import logging

import numpy as np

from benchmarks.common import dataset, header, isolated, median_seconds, node_table, row, timed

ORDER, SIGNALS, SCALE = 30, 16, 10
COUNT, RESIDUAL = 32, 2e-8


def heat():
    """Both have their Laplacian and its bound already. PyGSP's scale is a share of that bound."""
    import pygsp

    import edgewise as ew

    graph = ew.read_graph(dataset("cnr_2000") / "edges.csv.gz")
    x = np.random.default_rng(0).normal(size=(graph.num_nodes, SIGNALS))
    other = pygsp.graphs.Graph(graph.to_scipy())
    other.estimate_lmax()
    bank, response = pygsp.filters.Heat(other, SCALE), ew.spectral.heat(SCALE / other.lmax)
    calls = (
        lambda: ew.spectral.apply_filter(graph, x, response, order=ORDER),
        lambda: bank.filter(x, order=ORDER),
    )
    ours, theirs = (median_seconds(call, 5, warm_up=1) for call in calls)
    print(
        f"Heat filter in float64: {ours:.2f} s, PyGSP {theirs:.2f} s, {theirs / ours:.1f}x. "
        f"They differ by {np.abs(calls[0]() - calls[1]()).max():.0e} at most."
    )


def _scipy(call, matrix):
    from scipy import sparse
    from scipy.sparse.linalg import LinearOperator, eigsh, splu

    identity, settings = sparse.eye_array(matrix.shape[0]), {"tol": RESIDUAL / 2}
    if call == "eigsh, smallest":
        return eigsh(matrix, COUNT, which="SA", **settings)
    if call == "eigsh, largest of 2 I - L":
        values, vectors = eigsh(2 * identity - matrix, COUNT, which="LA", **settings)
        return 2 - values, vectors
    if call == "eigsh, shift-invert with symmetric factors":
        shifted, options = (matrix + 1e-8 * identity).tocsc(), {"SymmetricMode": True}
        factors = splu(shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)
        settings["OPinv"] = LinearOperator(matrix.shape, factors.solve, dtype=float)
    return eigsh(matrix.tocsc(), COUNT, sigma=-1e-8, **settings)


def solve(name, call):
    """Seconds and the largest residual. SciPy is given the Laplacian, and we build ours."""
    import edgewise as ew

    def graph():
        return (
            ew.grid_graph(1000, 300)
            if name == "grid"
            else ew.read_graph(dataset(name) / "edges.csv")
        )

    matrix, runs = ew.spectral.laplacian(graph(), "normalized"), []
    if call == "Edgewise":
        ew.spectral.eigenpairs(ew.read_graph(dataset("cora") / "edges.csv"), 3, "regularized")
    for fresh in [graph() for _ in range(1 if name == "grid" else 5)]:
        if call == "Edgewise":
            seconds, found = timed(lambda: ew.spectral.eigenpairs(fresh, COUNT, "normalized"))  # noqa: B023
            values, vectors = found.values, found.vectors
        else:
            seconds, (values, vectors) = timed(lambda: _scipy(call, matrix))
        runs.append(seconds)
    residual = np.linalg.norm(matrix @ vectors - vectors * values, axis=0).max()
    return np.median(runs), residual, values.max()


def eigenpairs():
    # Factors are costly on pubmed, and plain Lanczos is slow on the grid's crowded eigenvalues.
    calls = {
        "pubmed": ["eigsh, smallest", "eigsh, largest of 2 I - L"],
        "grid": ["eigsh, shift-invert", "eigsh, shift-invert with symmetric factors"],
    }
    for name, peers in calls.items():
        header(name, "Seconds", "Peak GB", "Residual", f"Eigenvalue {COUNT}")
        for call in ("Edgewise", *peers):
            (seconds, residual, last), peak = isolated(solve, name, call)
            row(call, f"{seconds:.2f}", f"{peak:.2f}", f"{residual:.0e}", f"{last:.8g}")


def embedding():
    import polars as pl
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import ShuffleSplit, cross_val_score

    import edgewise as ew

    model = ew.SpectralEmbedding().fit(dataset("cora") / "edges.csv")
    labels = pl.read_csv(node_table("cora"))["label"].to_numpy()[model.ids_.astype(int)]
    halves = ShuffleSplit(10, test_size=0.5, random_state=0)
    found = 100 * cross_val_score(LogisticRegression(), model.vectors_, labels, cv=halves)
    print(
        f"\nLogistic regression on cora's spectral vectors: {found.mean():.1f} ± {found.std():.1f}"
    )


def main(*only):
    logging.getLogger("edgewise").setLevel(logging.ERROR)
    for part in (heat, eigenpairs, embedding):
        if not only or part.__name__ in only:
            part()
