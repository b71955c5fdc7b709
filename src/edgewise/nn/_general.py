"""The three general forms of a graph layer (Bronstein et al., 2021), over your own modules."""

from __future__ import annotations

import inspect
from collections.abc import Callable

import torch
from torch import Tensor, nn

from edgewise._feedback import EdgewiseError, require_choice
from edgewise.graph import Graph
from edgewise.graph.normalize import symmetric
from edgewise.nn._attention import with_loops
from edgewise.nn._linear import Features, Linear, check_edge_x, dense, edge_map
from edgewise.ops import aggregate, edge_softmax, map_edges, propagate
from edgewise.ops._aggregate import REDUCTIONS
from edgewise.ops._checks import receivers, require_graph, require_node_rows
from edgewise.ops._wiring import arc_weights

Function = Callable[..., Tensor]


def _checked(name: str, function: Function, *calls: str) -> Function:
    """Refuses a module that cannot take the arguments of any of the `calls`."""
    if isinstance(function, type) or not callable(function):
        raise TypeError(f"{name} must be a module or a function, not {function!r}.")
    if not isinstance(function, nn.Module):
        return function
    for call in calls:
        try:
            inspect.signature(function.forward).bind(*call.split(","))
        except TypeError:
            continue
        # Our Linear's second argument is added to its result, which nobody means here.
        if "," not in call or not isinstance(function, Linear):
            return function
    hint = " To join them into one, pass ew.nn.Concat(module)." * ("," in calls[0])
    raise TypeError(
        f"{name} is called as {name}({calls[0]}), but a {type(function).__name__} does not take "
        f"those arguments.{hint}"
    )


class _Form(nn.Module):
    def __init__(self, psi: Function, phi: Function | None, reduce: str) -> None:
        super().__init__()
        require_choice("reduce", reduce, REDUCTIONS)
        self.psi, self.reduce = psi, reduce
        self.phi = None if phi is None else _checked("phi", phi, "x_i, m_i")

    def _update(self, graph: Graph, x: Tensor, around: Tensor) -> Tensor:
        return around if self.phi is None else self.phi(receivers(graph, x), around)


class Convolutional(_Form):
    """out[i] = phi(x[i], reduce of c[j -> i] * psi(x[j]))

    Args:
        phi: without it, the reduction is the result.
        reduce: "sum", "mean", "max" or "min".
        symmetric: c is the weight over sqrt(d[i] d[j]), where d holds the in-degrees. Otherwise c
            is 1, and an arc of weight 2 counts as two arcs. `weight`, with a row for each arc,
            takes the place of either, and may be learned.
    """

    def __init__(
        self,
        psi: Function,
        phi: Function | None = None,
        *,
        reduce: str = "sum",
        symmetric: bool = False,
    ) -> None:
        super().__init__(_checked("psi", psi, "x_j"), phi, reduce)
        self.symmetric = symmetric

    def forward(self, graph: Graph, x: Features, weight: Tensor | None = None) -> Tensor:
        require_node_rows(graph, "x", x := dense(x))
        if weight is None and self.symmetric:
            weight = arc_weights(symmetric(graph), x)
        return self._update(graph, x, aggregate(graph, self.psi(x), self.reduce, weight=weight))


class Attentional(_Form):
    """out[i] = phi(x[i], reduce of a[j -> i] * psi(x[j])), where a = softmax of score(x[i], x[j])

    Args:
        score: gives (arcs,), or (arcs, heads) for heads that share out the width of psi(x). With
            `edge_x` it is given each arc's row too. It runs in chunks, as in `ops.propagate`.
        self_loops: let each node attend to itself.
    """

    def __init__(
        self,
        score: Function,
        psi: Function,
        phi: Function | None = None,
        *,
        reduce: str = "sum",
        self_loops: bool = False,
    ) -> None:
        super().__init__(_checked("psi", psi, "x_j"), phi, reduce)
        self.score = _checked("score", score, "x_i, x_j", "x_i, x_j, e_ij")
        self.self_loops = self_loops

    def attention_weights(
        self, graph: Graph, x: Features, edge_x: Tensor | None = None
    ) -> tuple[Graph, Tensor]:
        """As `GAT.attention_weights`."""
        require_graph(graph)
        if self.self_loops:
            graph, edge_x = with_loops(graph, edge_x)
        scores = map_edges(graph, self.score, dense(x), edge_x)
        return graph, edge_softmax(graph, scores[:, None] if scores.ndim == 1 else scores)

    def forward(self, graph: Graph, x: Features, edge_x: Tensor | None = None) -> Tensor:
        attended, a = self.attention_weights(graph, x := dense(x), edge_x)
        h = self.psi(x)
        if a.ndim != 2 or h.ndim != 2 or h.shape[1] % a.shape[1]:
            raise EdgewiseError(
                f"score gives {tuple(a.shape)} and psi {tuple(h.shape)}, but they must be (arcs, "
                "heads) and (nodes, a multiple of heads)."
            )
        by_head = h.unflatten(1, (a.shape[1], -1))
        return self._update(
            graph, x, aggregate(attended, by_head, self.reduce, weight=a).flatten(1)
        )


class MessagePassing(_Form):
    """out[i] = phi(x[i], reduce of psi(x[i], x[j], edge_x[j -> i]))

    Without `edge_x`, psi takes two arguments. It runs in chunks, as in `ops.propagate`.

    >>> from edgewise.nn import MLP, Concat
    >>> layer = MessagePassing(Concat(MLP(16, 32, 32)), Concat(MLP(40, 4)), reduce="max")
    >>> layer(Graph([0, 1], [1, 2], 3), torch.ones(3, 8)).shape
    torch.Size([3, 4])
    """

    def __init__(self, psi: Function, phi: Function | None = None, *, reduce: str = "sum") -> None:
        super().__init__(_checked("psi", psi, "x_i, x_j", "x_i, x_j, e_ij"), phi, reduce)

    def forward(self, graph: Graph, x: Features, edge_x: Tensor | None = None) -> Tensor:
        x = dense(x)
        return self._update(graph, x, propagate(graph, self.psi, x, edge_x, reduce=self.reduce))


class MPNN(nn.Module):
    """Message passing with one hidden layer in each message (Gilmer et al., 2017).

        out[i] = root(x[i]) + neighbors(reduce of relu(target(x[i]) + source(x[j]) + U e))

    The maps of x are applied once for each node, and not for each arc.

    Args:
        hidden: the width of a message. That of the result unless given.
        edge_features: the width of `edge_x`, whose rows are e.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        *,
        hidden: int | None = None,
        edge_features: int = 0,
        reduce: str = "mean",
    ) -> None:
        super().__init__()
        require_choice("reduce", reduce, REDUCTIONS)
        self.reduce, hidden = reduce, out_features if hidden is None else hidden
        self.target = Linear(in_features, hidden)
        self.source = Linear(in_features, hidden, bias=False)
        self.edge_linear = edge_map(edge_features, hidden)
        self.root = Linear(in_features, out_features)
        self.neighbors = Linear(hidden, out_features, bias=False)

    def _message(self, t_i: Tensor, s_j: Tensor, e: Tensor | None = None) -> Tensor:
        both = t_i + s_j
        return torch.relu(both if self.edge_linear is None else self.edge_linear(e, add=both))

    def forward(self, graph: Graph, x: Features, edge_x: Tensor | None = None) -> Tensor:
        require_graph(graph)
        require_node_rows(graph, "x", target := self.target(x))
        check_edge_x(self.edge_linear, graph, edge_x)
        source = self.source(x)
        around = propagate(graph, self._message, target, edge_x, source=source, reduce=self.reduce)
        return self.root(receivers(graph, x), add=self.neighbors(around))
