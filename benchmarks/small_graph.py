"""One training epoch of the GCN paper's model on cora: 16 wide, dropout on the input too."""

import numpy as np

from benchmarks.common import dataset, header, isolated, median_seconds, node_table, row


def edgewise_forward(edges, x):
    import edgewise as ew

    model = ew.nn.Stack(ew.nn.GCN, x.shape[1], 16, 7, dropout=0.5, input_dropout=0.5)
    graph, features = ew.Graph(*edges, len(x)), ew.ops.SparseFeatures(x)
    return model, lambda: model(graph, features)


def pyg_forward(edges, x, sparse_input, sparse_graph):
    import warnings

    import torch
    from torch.nn.functional import dropout
    from torch_geometric.nn import GCNConv

    from benchmarks.models import pyg_adjacency

    warnings.filterwarnings("ignore", "Sparse")
    first, second = GCNConv(x.shape[1], 16, cached=True), GCNConv(16, 7, cached=True)
    graph = pyg_adjacency(edges, len(x)) if sparse_graph else torch.from_numpy(edges)
    dense = torch.from_numpy(x)
    rows = dense.to_sparse_csr()

    def forward():
        if sparse_input:
            parts = (rows.crow_indices(), rows.col_indices(), dropout(rows.values(), 0.5))
            dropped = torch.sparse_csr_tensor(*parts, rows.shape, check_invariants=False)
        else:
            dropped = dropout(dense, 0.5)
        return second(dropout(first(dropped, graph).relu(), 0.5), graph)

    return torch.nn.ModuleList([first, second]), forward


def epoch_seconds(make, *form):
    import polars as pl
    import torch

    table = pl.read_csv(node_table("cora"))
    x = table.drop("id", "label", "split").to_numpy().astype(np.float32, order="C")
    pairs = pl.read_csv(dataset("cora") / "edges.csv").to_numpy().T
    model, forward = make(np.hstack([pairs, pairs[::-1]]), x / x.sum(1, keepdims=True), *form)
    train = torch.tensor((table["split"] == "train").arg_true().to_list())
    y = torch.tensor(table["label"].to_list())[train]
    optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4, fused=True)

    def epoch():
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(forward()[train], y).backward()
        optimizer.step()

    return median_seconds(epoch, 200, warm_up=20)


def main():
    ours = isolated(epoch_seconds, edgewise_forward)[0]
    header("Library", "Epoch", "Edgewise is faster by")
    row("Edgewise", f"{ours * 1000:.1f} ms", "")
    for title, sparse_input in (("PyG, sparse dropout by hand", True), ("PyG, dense", False)):
        best = min(isolated(epoch_seconds, pyg_forward, sparse_input, csr)[0] for csr in (0, 1))
        row(title, f"{best * 1000:.1f} ms", f"{best / ours:.1f}x")
