import numpy as np
import polars as pl
import torch

import edgewise as ew


def random_graph(nodes=23, arcs=90, seed=0, weighted=False, simple=False):
    """Directed, with an isolated last node. Unless `simple`, it has loops and parallel arcs."""
    rng = np.random.default_rng(seed)
    pairs = rng.integers(0, nodes - 1, (arcs, 2))
    if simple:
        pairs = rng.permutation(np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0))
    weights = rng.uniform(0.2, 3, len(pairs)) if weighted else None
    return ew.Graph(pairs[:, 0], pairs[:, 1], nodes, weights=weights)


def dense(graph):
    """A[i, j] is the weight from j to i, so that A @ x aggregates."""
    return torch.tensor(graph.to_scipy().toarray().T)


def edge_index(graph):
    return torch.tensor(graph.edges.T).long()


def close(actual, expected, tolerance=2e-5):
    torch.testing.assert_close(
        actual, expected, rtol=tolerance, atol=tolerance, check_dtype=False, equal_nan=True
    )


def value_and_gradients(function, inputs, leaves=None):
    out = function(*inputs)
    probe = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).to(out.dtype)
    return out, *torch.autograd.grad(out, leaves or inputs, probe)


def weighted_arcs(graph):
    """{(source id, target id): total weight}"""
    entries = graph.to_scipy().tocoo()
    ends = zip(graph.ids[entries.row].tolist(), graph.ids[entries.col].tolist(), strict=True)
    return dict(zip(ends, entries.data.tolist(), strict=True))


def communities(nodes=240, groups=3, seed=0, prefix="n"):
    """Edges and a node table. Neighbours mostly share a label, which `x` tells only weakly."""
    rng = np.random.default_rng(seed)
    group = np.arange(nodes) % groups
    a, b = rng.integers(0, nodes, (2, 14 * nodes))
    keep = (a != b) & ((group[a] == group[b]) | (rng.random(len(a)) < 0.03))
    ids = np.array([f"{prefix}{index:03}" for index in range(nodes)])
    table = {
        "id": ids,
        "label": np.array(["red", "green", "blue", "grey"])[group],
        "amount": 1000.0 * group + rng.normal(5000, 100, nodes),
        "x": group + rng.normal(0, 0.8, nodes),
        "shop": rng.choice(["north", "south"], nodes),
    }
    return pl.DataFrame({"source": ids[a[keep]], "target": ids[b[keep]]}), pl.DataFrame(table)


def randomised(layer):
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return layer


def assert_equals_peer(ours, theirs, shared, graph, width, *extra, edge_x=None):
    """`shared` pairs each of our parameters with the peer's. Only the peer is given `extra`."""
    for mine, other in shared:
        other.data.copy_(mine.data.view_as(other))
    x, edges = torch.randn(graph.num_nodes, width), [] if edge_x is None else [edge_x]
    inputs = [tensor.requires_grad_() for tensor in (x, *edges)]
    mine, others = [pair[0] for pair in shared], [pair[1] for pair in shared]
    assert len(mine) == len(list(ours.parameters()))
    found = value_and_gradients(ours, (graph, *inputs), [*inputs, *mine])
    expected = value_and_gradients(
        theirs, (x, edge_index(graph), *edges, *extra), [*inputs, *others]
    )
    close([t.flatten() for t in found], [t.flatten() for t in expected], 1e-4)


def molecules():
    """Chains and rings with one group each. `weight` adds up over the atoms."""
    from rdkit.Chem import Descriptors, MolFromSmiles

    rings = ["", "c1ccccc1", "C1CCCCC1", "c1ccncc1", "C1CCOC1", "C1CC1", "C1CCC1", "c1ccsc1"]
    groups = ["O", "N", "F", "Cl", "C(=O)O", "C#N"]
    smiles = [ring + "C" * n + group for ring in rings for n in (1, 2, 4) for group in groups]
    return pl.DataFrame(
        {
            "name": [f"m{index:03}" for index in range(len(smiles))],
            "smiles": smiles,
            "weight": [Descriptors.MolWt(MolFromSmiles(text)) for text in smiles],
            "halogen": ["yes" if text[-1] in "Fl" else "no" for text in smiles],
        }
    )


def cycles_and_stars(count=60):
    """Their sizes are alike, so that only the edges tell them apart."""
    graphs = []
    for index in range(count):
        ends = np.arange(size := 5 + index // 2 % 7)
        pairs = (ends, (ends + 1) % size) if index % 2 else (ends[1:], ends[1:] * 0)
        graphs.append(ew.Graph.from_edges(np.column_stack(pairs), num_nodes=size))
    return ew.GraphCollection(graphs, graph_data={"label": np.arange(count) % 2})


def xyz_text(count=80, seed=0):
    """Three atoms whose `bend` depends on their places alone."""
    rng, frames = np.random.default_rng(seed), []
    for index, angle in enumerate(rng.uniform(1.3, 3, count)):
        atoms = f"O 0 0 0\nH 1 0 0\nH {np.cos(angle):.6f} {np.sin(angle):.6f} 0\n"
        frames.append(f"3\nid={index:03} bend={angle:.6f}\n{atoms}")
    return "".join(frames)
