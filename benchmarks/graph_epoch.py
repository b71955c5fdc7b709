"""One training epoch of GIN on NCI1, batching included: 5 layers of 64, in batches of 128."""

import numpy as np

from benchmarks.common import dataset, header, isolated, median_seconds, row

DEPTH, HIDDEN, BATCH = 5, 64, 128


def edgewise_epoch(graphs, x, y):
    import torch

    import edgewise as ew

    graphs = ew.GraphCollection(graphs.graph, node_data={"x": x}, graph_data={"y": y})
    stack = ew.nn.GINStack(x.shape[1], HIDDEN, DEPTH)
    head, rng = torch.nn.Linear(stack.out_features, 2), np.random.default_rng(0)

    def outputs():
        for batch in graphs.batches(BATCH, seed=rng):
            vectors = stack(batch.graph, torch.from_numpy(batch.node_data["x"]))
            yield head(vectors), torch.from_numpy(batch.graph_data["y"])

    return torch.nn.ModuleList([stack, head]), outputs


def pyg_epoch(graphs, x, y, sparse):
    """The same network: each layer's sums over the nodes are read out side by side."""
    import warnings

    import torch
    from torch import nn
    from torch_geometric.data import Data
    from torch_geometric.loader import DataLoader
    from torch_geometric.nn import GINConv, global_add_pool
    from torch_geometric.utils import to_torch_csr_tensor

    warnings.filterwarnings("ignore", "Sparse")
    rows = np.split(x, graphs.graph.offsets[1:-1])
    items = [
        Data(torch.tensor(own), torch.tensor(one.graph.edges.T).long(), y=torch.tensor([label]))
        for one, own, label in zip(graphs, rows, y, strict=True)
    ]
    loader, widths = DataLoader(items, BATCH, shuffle=True), [x.shape[1], *[HIDDEN] * DEPTH]
    layers = nn.ModuleList(
        GINConv(nn.Sequential(nn.Linear(w, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN)), 0, True)
        for w in widths[:-1]
    )
    norms = nn.ModuleList(nn.BatchNorm1d(HIDDEN) for _ in layers)
    head = nn.Linear(sum(widths), 2)

    def outputs():
        for batch in loader:
            edges, states = batch.edge_index, [batch.x]
            if sparse:
                edges = to_torch_csr_tensor(edges, size=batch.num_nodes)
            for layer, norm in zip(layers, norms, strict=True):
                states.append(norm(layer(states[-1], edges)).relu())
            sums = [global_add_pool(h, batch.batch, batch.num_graphs) for h in states]
            yield head(torch.cat(sums, 1)), batch.y

    return nn.ModuleList([layers, norms, head]), outputs


def make_epoch(make, *form):
    import torch

    import edgewise as ew

    graphs = ew.read_graphs(dataset("NCI1"))
    labels = graphs.node_data["label"] - 1
    x = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    model, outputs = make(graphs, x, graphs.graph_data["label"], *form)
    optimizer = torch.optim.Adam(model.parameters(), 0.01, fused=True)

    def epoch():
        for output, y in outputs():
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(output, y).backward()
            optimizer.step()

    return epoch


def epoch_seconds(make, *form):
    return median_seconds(make_epoch(make, *form))


def main():
    """The libraries take turns, so that a busy spell of the machine falls on all alike."""
    forms = [(edgewise_epoch,), (pyg_epoch, False), (pyg_epoch, True)]
    rounds = [[isolated(epoch_seconds, *form)[0] for form in forms] for _ in range(3)]
    ours, *others = np.median(rounds, axis=0)
    header("Library", "Epoch", "Edgewise is faster by")
    row("Edgewise", f"{ours:.2f} s", "")
    for title, theirs in zip(("PyG, edge_index", "PyG, sparse matrix"), others, strict=True):
        row(title, f"{theirs:.2f} s", f"{theirs / ours:.1f}x")
