"""GraphSAGE, and its three ways to sum up a neighbourhood."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from edgewise._feedback import EdgewiseError, require_choice
from edgewise.graph import Graph
from edgewise.nn._linear import Features, Linear, linear_of_aggregate
from edgewise.ops import activate, aggregate, linear
from edgewise.ops._checks import receivers, require_graph, require_node_rows
from edgewise.ops._recompute import CHUNK, recomputed, row_bounds
from edgewise.ops._rows import Rows


class SAGE(nn.Module):
    """Mix each node with a summary of its in-neighbours (Hamilton et al., 2017).

        out[i] = root(x[i]) + neighbors(summary of x[j] over arcs j -> i)

        mean:  their mean, weighted on a weighted graph
        max:   the largest of relu(pool(x[j]))
        lstm:  the last state of an LSTM that reads them in a random order

    "max" and "lstm" cannot use weights. A node that no arc reaches keeps only the first term.

    Args:
        summary_features: the width of the "max" or "lstm" summary. That of x unless given.
        seed: fixes the LSTM's order in evaluation. In training it comes from torch's generator.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        aggregator: str = "mean",
        *,
        summary_features: int | None = None,
        seed: int = 0,
        bias: bool = True,
    ) -> None:
        super().__init__()
        require_choice("aggregator", aggregator, ("mean", "max", "lstm"))
        if summary_features is not None and aggregator == "mean":
            raise EdgewiseError('summary_features is for the "max" and "lstm" aggregators.')
        self.aggregator = aggregator
        width = in_features if summary_features is None else summary_features
        self.root = Linear(in_features, out_features, bias)
        self.neighbors = Linear(width, out_features, bias=False)
        if aggregator == "max":
            self.pool = Linear(in_features, width)
        elif aggregator == "lstm":
            self.lstm = _NeighborLSTM(in_features, width, seed)

    def forward(self, graph: Graph, x: Features) -> Tensor:
        require_graph(graph)
        if self.aggregator == "mean":
            around = linear_of_aggregate(self.neighbors, graph, x, "mean")
        elif self.aggregator == "max":
            around = self.neighbors(aggregate(graph, activate(self.pool(x)), "max"))
        else:
            around = self.neighbors(self.lstm(graph, x))
        return self.root(receivers(graph, x), add=around)


class _NeighborLSTM(nn.Module):
    """Step t reads the t-th neighbour of every node that has one, so nothing is padded.

    Torch's own packed LSTM makes a gradient for all arcs at every step, which hubs make quadratic.
    """

    def __init__(self, in_features: int, width: int, seed: int) -> None:
        super().__init__()
        self.cell, self.seed = nn.LSTMCell(in_features, width), seed

    def _shuffled(self, graph: Graph) -> np.ndarray:
        """Each row of the CSR in a new order, which in evaluation depends on its length alone."""
        indptr, indices, _ = graph._incoming
        rows = np.repeat(np.arange(graph.num_targets), np.diff(indptr))
        if self.training:
            keys = torch.rand(len(rows), device="cpu").numpy()
        else:
            places = np.arange(len(rows)) - indptr[rows]
            keys = np.random.default_rng(self.seed).random(places.max(initial=0) + 1)[places]
        return indices[np.argsort(rows + keys / 2)]

    @torch.compiler.disable
    def forward(self, graph: Graph, x: Features) -> Tensor:
        cell = self.cell
        inputs = linear(x, cell.weight_ih, cell.bias_ih + cell.bias_hh)
        require_node_rows(graph, "x", inputs)
        rows, neighbors, indptr = Rows(inputs), self._shuffled(graph), graph._incoming.indptr
        degrees = np.diff(indptr)
        busiest_first = np.argsort(-degrees, kind="stable")

        def read(nodes: np.ndarray) -> Tensor:
            h = c = inputs.new_zeros(len(nodes), cell.hidden_size)
            steps = np.arange(degrees[nodes].max(initial=0))
            finished = []
            for step, count in enumerate(np.searchsorted(-degrees[nodes], -steps).tolist()):
                finished.append(h[count:])
                index = torch.from_numpy(neighbors[indptr[nodes[:count]] + step]).to(h.device)
                gates = torch.addmm(rows[index.long()], h[:count], cell.weight_hh.T)
                enter, keep, new, leave = gates.chunk(4, dim=1)
                c = keep.sigmoid() * c[:count] + enter.sigmoid() * new.tanh()
                h = leave.sigmoid() * c.tanh()
            return torch.cat([h, *reversed(finished)])

        bounds = row_bounds(np.append(0, degrees[busiest_first].cumsum()), CHUNK)
        states = recomputed(read, [busiest_first[a:b] for a, b in pairwise(bounds)], self)
        return states[torch.from_numpy(busiest_first.argsort()).to(states.device)]
