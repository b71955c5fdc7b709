"""What the WL test and a random GIN tell apart, and WL's speed against GraKeL and NetworkX.

Each library is timed from its own graphs in memory.
"""

from collections import Counter

import numpy as np

from benchmarks.common import dataset, header, median_seconds, row

ROUNDS = 3
GIN_DEPTH = 8


def pairs(keys):
    return sum(count * (count - 1) // 2 for count in Counter(keys).values())


def gin_pairs(graphs):
    """The pairs of graphs to which a random float64 GIN gives the same read-out."""
    import torch
    from scipy.spatial import KDTree

    import edgewise as ew

    torch.manual_seed(0)
    model = ew.nn.GINStack(1, 32, GIN_DEPTH, norm="none").double()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    with torch.no_grad():
        rows = model(graphs.graph, torch.ones(graphs.graph.num_nodes, 1).double())
    return KDTree((rows / rows.amax(0).clamp_min(1)).numpy()).query_pairs(1e-12, p=np.inf)


def hard_sets():
    import edgewise as ew

    header("Pairs not told apart", "WL", "Random GIN", "The same pairs")
    for name in ("graph8c", "sr251256"):
        graphs = ew.read_graphs(dataset("wl_hard") / f"{name}.g6")
        hashes, alike = ew.wl.graph_hash(graphs), gin_pairs(graphs)
        same = len(alike) == pairs(hashes) and all(hashes[a] == hashes[b] for a, b in alike)
        row(name, pairs(hashes), len(alike), "yes" if same else "no")


def speed():
    import grakel
    import networkx as nx

    import edgewise as ew

    graphs, others = ew.read_graphs(dataset("NCI1")), []
    for one in graphs:
        others.append(nx.from_scipy_sparse_array(one.graph.to_scipy()))
        nx.set_node_attributes(
            others[-1], dict(enumerate(one.node_data["label"].tolist())), "label"
        )
    listed = list(grakel.graph_from_networkx(others, "label", as_Graph=True))

    def kernel():
        return grakel.WeisfeilerLehman(n_iter=ROUNDS, base_graph_kernel=grakel.VertexHistogram)

    x = ew.wl.SubtreeFeatures(ROUNDS).fit_transform(graphs[:300])
    assert np.array_equal((x @ x.T).toarray(), kernel().fit_transform(listed[:300]))

    def networkx_hashes():
        return [nx.weisfeiler_lehman_graph_hash(g, None, "label", ROUNDS) for g in others]

    assert pairs(ew.wl.graph_hash(graphs, rounds=ROUNDS)) == pairs(networkx_hashes())
    header(f"NCI1, {ROUNDS} rounds", "Edgewise", "Peer", "Ratio")
    jobs = {
        # GraKeL's fit makes the features, and leaves out the kernel matrix.
        "Subtree features, GraKeL": (
            lambda: ew.wl.SubtreeFeatures(ROUNDS).fit_transform(graphs),
            lambda: kernel().fit(listed),
        ),
        "Hashes, NetworkX": (lambda: ew.wl.graph_hash(graphs, rounds=ROUNDS), networkx_hashes),
    }
    for title, functions in jobs.items():
        ours, theirs = (median_seconds(function, 5, warm_up=1) for function in functions)
        row(title, f"{ours * 1000:.0f} ms", f"{theirs * 1000:,.0f} ms", f"{theirs / ours:.0f}x")
    print(
        f"\nHashes to stability: {1000 * median_seconds(lambda: ew.wl.graph_hash(graphs)):.0f} ms"
    )


def main():
    hard_sets()
    speed()
