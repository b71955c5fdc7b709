"""A full training step, and the aggregation alone, against DGL and PyG.

Arguments narrow the run: `layers GCN GAT`, `layers kernel`, `layers Edgewise`.
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import header, isolated, median_seconds, power_law_arcs, row, timed

GRAPHS = [(170_000, 2_300_000), (40_000, 4_000_000)]
MODELS = ["GCN", "SAGE", "GAT"]
ON_THE_FIRST_GRAPH = ["GIN", "SAGE-max", "GATv2"]
LIBRARIES = ["Edgewise", "DGL", "PyG"]


def step_seconds(library, name, form, path, nodes):
    import torch

    from benchmarks.models import MAKERS, WIDTHS

    torch.manual_seed(0)
    model, forward = MAKERS[library](name, np.load(path), nodes, form)
    x, y = torch.randn(nodes, WIDTHS[0]), torch.randint(WIDTHS[-1], (nodes,))
    optimizer = torch.optim.Adam(model.parameters(), 0.01)

    def step():
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(forward(x), y).backward()
        optimizer.step()

    step()
    return median_seconds(step, 3 if timed(step)[0] > 5 else 9, warm_up=0)


def kernel_seconds(library, path, nodes):
    import torch

    from benchmarks.models import dgl_graph, pyg_adjacency

    arcs, x = np.load(path), torch.randn(nodes, 128)
    if library == "Edgewise":
        import edgewise as ew

        graph = ew.Graph(*arcs, nodes)
        return median_seconds(lambda: ew.ops.aggregate(graph, x), 21)
    if library == "DGL":
        import dgl

        graph = dgl_graph(arcs, nodes, loops=False)
        return median_seconds(lambda: dgl.ops.copy_u_sum(graph, x), 21)
    adjacency = pyg_adjacency(arcs, nodes)
    return median_seconds(lambda: torch.sparse.mm(adjacency, x), 21)


def report(title, results):
    """`results` holds (seconds, gigabytes) for each library."""
    peers = [seconds for library, (seconds, _) in results.items() if library != "Edgewise"]
    cells = [f"{seconds * 1000:,.0f} ms, {peak:.2f} GB" for seconds, peak in results.values()]
    row(title, *cells, f"{min(peers) / results['Edgewise'][0]:.1f}x" if peers else "")


def main(*only):
    from benchmarks.models import forms

    libraries = [name for name in LIBRARIES if name in only] or LIBRARIES
    every = [*MODELS, *ON_THE_FIRST_GRAPH, "kernel"]
    chosen = [name for name in every if name in only] or every
    for nodes, arcs in GRAPHS:
        first = (nodes, arcs) == GRAPHS[0]
        if not (jobs := [job for job in chosen if first or job not in ON_THE_FIRST_GRAPH]):
            continue
        header(f"{nodes:,} nodes, {arcs:,} arcs", *libraries, "Against the faster peer")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "arcs.npy"
            np.save(path, power_law_arcs(nodes, arcs))
            for job in jobs:
                results = {}
                for library in libraries:
                    if job == "kernel":
                        results[library] = isolated(kernel_seconds, library, path, nodes)
                    else:
                        results[library] = min(
                            isolated(step_seconds, library, job, form, path, nodes)
                            for form in forms(library, job)
                        )
                report("Sum of neighbours alone" if job == "kernel" else job, results)
