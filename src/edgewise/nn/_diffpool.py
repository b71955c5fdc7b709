"""Differentiable pooling (Ying et al., 2018), and a layer for the dense graphs that it makes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from edgewise._feedback import EdgewiseError
from edgewise.graph import Graph
from edgewise.graph.derive import graph_numbers
from edgewise.nn._linear import Features, Linear
from edgewise.ops import aggregate, pool
from edgewise.ops._checks import require_floats, require_whole_graph


class Pooled(NamedTuple):
    """What `DiffPool` gives for G graphs and K clusters.

    Attributes:
        adjacency: (G, K, K), where entry (g, a, b) is the weight from cluster a to cluster b.
        x: (G, K, width).
        assignments: S, with each node's shares: (nodes, K), or (G, nodes, K) on dense input.
        link_loss: (G,), the Frobenius norm of A - S S^T over the square of the number of nodes.
        entropy_loss: (G,), the mean entropy of a node's shares.
    """

    adjacency: Tensor
    x: Tensor
    assignments: Tensor
    link_loss: Tensor
    entropy_loss: Tensor


def _check_dense(adjacency: Tensor, x: Tensor) -> None:
    if isinstance(adjacency, Graph):
        raise TypeError(
            "adjacency is a Graph, but this layer takes the tensor that DiffPool gives."
        )
    require_floats("x", x)
    require_floats("adjacency", adjacency, x)
    if adjacency.dtype != x.dtype and not torch.is_autocast_enabled(x.device.type):
        raise TypeError(f"adjacency is {adjacency.dtype}. Pass adjacency.to({x.dtype}), as x is.")
    if x.ndim != 3 or adjacency.shape != (*x.shape[:2], x.shape[1]):
        raise EdgewiseError(
            f"adjacency has shape {tuple(adjacency.shape)} and x {tuple(x.shape)}, but they must "
            "be (graphs, nodes, nodes) and (graphs, nodes, width)."
        )


class DenseSAGE(nn.Module):
    """`SAGE` on a (graphs, nodes, nodes) tensor of weights, which may have a gradient.

        out[i] = root(x[i]) + neighbors(sum of A[j, i] * x[j] / max(1, sum of A[j, i]))

    The floor of 1 keeps a cluster that is all but unlinked from hearing others at full strength.
    """

    def __init__(self, in_features: int, out_features: int, *, bias: bool = True) -> None:
        super().__init__()
        self.root = Linear(in_features, out_features, bias)
        self.neighbors = Linear(in_features, out_features, bias=False)

    def forward(self, adjacency: Tensor, x: Tensor) -> Tensor:
        _check_dense(adjacency, x)
        mean = adjacency.mT @ x / adjacency.sum(1).clamp_min(1)[..., None]
        return self.root(x, add=self.neighbors(mean))


class _Tiles:
    """A batch's rows cut into tiles of the mean graph's size.

    Padding every graph to the largest could take graphs x largest rows. This takes twice the nodes.
    """

    def __init__(self, graph: Graph) -> None:
        self.sizes, owners = np.diff(graph.offsets), graph_numbers(graph)
        self.height = max(1, -(-graph.num_nodes // graph.num_graphs))
        counts = -(-self.sizes // self.height)
        self.owners = np.repeat(np.arange(graph.num_graphs), counts)
        shifts = (np.cumsum(counts) - counts) * self.height - graph.offsets[:-1]
        self.places = np.arange(graph.num_nodes) + shifts[owners]
        squares = graph.to_scipy().power(2).sum(axis=1)
        self.squared_norms = np.bincount(owners, squares, graph.num_graphs)

    def products(self, s: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
        """S^T Y over each graph's nodes, for each Y."""
        places, owners = (torch.tensor(a, device=s.device) for a in (self.places, self.owners))
        rows = torch.cat([s, *others], dim=1)
        tiles = rows.new_zeros(len(owners) * self.height, rows.shape[1]).index_copy(0, places, rows)
        left, right = tiles.unflatten(0, (-1, self.height)).tensor_split([s.shape[1]], dim=2)
        each = left.mT @ right
        totals = each.new_zeros(len(self.sizes), *each.shape[1:]).index_add(0, owners, each)
        return totals.split([other.shape[1] for other in others], dim=2)


class DiffPool(nn.Module):
    """Pools each graph into K soft clusters.

        Z = embed(A, X),  S = softmax over clusters of assign(A, X)
        X' = S^T Z,  A' = S^T A S

    On a `Graph` nothing of size nodes x nodes is made. To stack it, call the next level on
    `pooled.adjacency` and `pooled.x`, with its two networks built of `DenseSAGE`.

    Args:
        embed, assign: networks called as `network(graph, x)`. The width of `assign` is K.

    >>> from edgewise.nn import SAGE
    >>> pooled = DiffPool(SAGE(8, 16), SAGE(8, 3))(Graph([0, 1], [1, 4], 5), torch.ones(5, 8))
    >>> DiffPool(DenseSAGE(16, 16), DenseSAGE(16, 2))(pooled.adjacency, pooled.x).x.shape
    torch.Size([1, 2, 16])
    """

    def __init__(self, embed: nn.Module, assign: nn.Module) -> None:
        super().__init__()
        if isinstance(embed, type) or isinstance(assign, type):
            raise TypeError("embed and assign must be networks, such as SAGE(8, 16), not classes.")
        self.embed, self.assign = embed, assign

    def forward(self, graph: Graph | Tensor, x: Features, *extra: Tensor) -> Pooled:
        if isinstance(graph, Tensor):
            _check_dense(graph, x)  # type: ignore[arg-type]
        else:
            require_whole_graph(graph, "DiffPool")
        z, log_s = self.embed(graph, x, *extra), self.assign(graph, x, *extra).log_softmax(-1)
        s = log_s.exp()
        entropy = -(s * log_s).sum(-1)
        if isinstance(graph, Tensor):
            link = torch.linalg.matrix_norm(graph - s @ s.mT) / s.shape[1] ** 2
            return Pooled(s.mT @ graph @ s, s.mT @ z, s, link, entropy.mean(1))

        tiles = graph._cached("tiles", lambda: _Tiles(graph))
        pooled, reverse, overlap = tiles.products(s, z, aggregate(graph, s), s)
        # |A - S S^T|^2 = |A|^2 - 2 tr(S^T A S) + |S^T S|^2
        traces = reverse.diagonal(dim1=1, dim2=2).sum(1)
        squares = s.new_tensor(tiles.squared_norms) - 2 * traces + overlap.square().sum((1, 2))
        link = squares.clamp_min(1e-20).sqrt() / s.new_tensor(tiles.sizes).clamp_min(1) ** 2
        return Pooled(reverse.mT, pooled, s, link, pool(graph, entropy, "mean"))
