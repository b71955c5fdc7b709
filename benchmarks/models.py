"""The same three-layer models in each library. Each maker returns (module, forward)."""

import warnings
from functools import partial
from itertools import pairwise

import torch
from torch.nn import functional

WIDTHS = (128, 128, 128, 40)
HEADS = 4


def _stacked(make, call):
    layers = torch.nn.ModuleList(make(*pair) for pair in pairwise(WIDTHS))

    def forward(x):
        for layer in layers[:-1]:
            x = functional.dropout(call(layer, x).relu_(), 0.5)
        return call(layers[-1], x)

    return layers, forward


def _mlp(a, b):
    return torch.nn.Sequential(torch.nn.Linear(a, b), torch.nn.ReLU(True), torch.nn.Linear(b, b))


def edgewise_model(name, arcs, nodes, form):
    import edgewise as ew

    layer = {
        "GCN": ew.nn.GCN,
        "SAGE": ew.nn.SAGE,
        "GAT": partial(ew.nn.GAT, heads=HEADS),
        "GIN": ew.nn.GIN,
        "SAGE-max": partial(ew.nn.SAGE, aggregator="max"),
        "GATv2": partial(ew.nn.GATv2, heads=HEADS),
    }[name]
    model = ew.nn.Stack(layer, WIDTHS[0], WIDTHS[1], WIDTHS[-1], depth=3, dropout=0.5)
    return model, partial(model, ew.Graph(*arcs, nodes))


def dgl_graph(arcs, nodes, loops):
    import dgl

    graph = dgl.graph(tuple(torch.from_numpy(arcs).int()), num_nodes=nodes)
    return dgl.add_self_loop(graph) if loops else graph


def dgl_model(name, arcs, nodes, form):
    from dgl import nn

    graph, extra = dgl_graph(arcs, nodes, loops=name in ("GCN", "GAT", "GATv2")), {}
    if form == "cached weights":
        extra = {"edge_weight": nn.EdgeWeightNorm("both")(graph, torch.ones(graph.num_edges()))}
    make = {
        "GCN": partial(nn.GraphConv, norm="none" if extra else "both"),
        "SAGE": partial(nn.SAGEConv, aggregator_type="mean"),
        "GAT": lambda a, b: nn.GATConv(a, b // HEADS, HEADS),
        "GIN": lambda a, b: nn.GINConv(_mlp(a, b), learn_eps=True),
        "SAGE-max": partial(nn.SAGEConv, aggregator_type="pool"),
        "GATv2": lambda a, b: nn.GATv2Conv(a, b // HEADS, HEADS),
    }[name]
    return _stacked(make, lambda layer, x: layer(graph, x, **extra).flatten(1))


def pyg_adjacency(arcs, nodes):
    from torch_geometric.utils import to_torch_csr_tensor

    warnings.filterwarnings("ignore", "Sparse")
    return to_torch_csr_tensor(torch.from_numpy(arcs).flip(0), size=(nodes, nodes))


def pyg_model(name, arcs, nodes, form):
    from torch_geometric import nn
    from torch_geometric.utils import add_self_loops, sort_edge_index

    if form == "CSR":
        graph = pyg_adjacency(arcs, nodes)
    else:
        graph = torch.from_numpy(arcs)
        graph = add_self_loops(graph, num_nodes=nodes)[0] if "GAT" in name else graph
        graph = sort_edge_index(graph, sort_by_row=False)
    make = {
        "GCN": partial(nn.GCNConv, cached=True),
        "SAGE": nn.SAGEConv,
        "GAT": lambda a, b: nn.GATConv(a, b // HEADS, HEADS, add_self_loops=False),
        "GIN": lambda a, b: nn.GINConv(_mlp(a, b), train_eps=True),
        "SAGE-max": partial(nn.SAGEConv, aggr="max", project=True),
        "GATv2": lambda a, b: nn.GATv2Conv(a, b // HEADS, HEADS, add_self_loops=False),
    }[name]
    return _stacked(make, lambda layer, x: layer(x, graph))


MAKERS = {"Edgewise": edgewise_model, "DGL": dgl_model, "PyG": pyg_model}


def forms(library, name):
    """The ways of writing a model that are worth timing. The fastest counts."""
    if library == "DGL" and name == "GCN":
        return ["plain", "cached weights"]
    if library == "PyG" and name in ("GCN", "SAGE", "GIN", "SAGE-max"):
        return ["CSR"]
    return ["plain"]
