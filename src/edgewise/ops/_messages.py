"""A user's function of both ends of each arc, run in chunks and recomputed on the way back."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from edgewise._feedback import EdgewiseError, require_choice, require_count
from edgewise.graph import Graph
from edgewise.graph.build import grouping
from edgewise.ops._aggregate import REDUCTIONS, aggregate
from edgewise.ops._checks import require_arc_rows, require_floats, require_node_rows, require_rows
from edgewise.ops._recompute import CHUNK, each, recomputed, row_bounds
from edgewise.ops._rows import Rows

Tensors = Tensor | tuple[Tensor, ...]


class _Chunk(NamedTuple):
    """Indices for the function's arguments, and the graph that takes its rows to their targets."""

    targets: Tensor
    sources: Tensor
    arcs: Tensor
    owners: Graph | None


def _chunk(graph: Graph, arcs: np.ndarray, owners: Graph | None, device: torch.device) -> _Chunk:
    with torch.inference_mode(False):
        arrays = (graph.targets[arcs], graph.sources[arcs], arcs)
        targets, sources, own = (torch.from_numpy(a.astype(np.int64)).to(device) for a in arrays)
    return _Chunk(targets, sources, own, owners)


def _chunks_in_order(graph: Graph, size: int, device: torch.device) -> list[_Chunk]:
    runs = np.split(np.arange(graph.num_arcs), range(size, graph.num_arcs, size))
    return [_chunk(graph, arcs, None, device) for arcs in runs]


def _chunks_by_target(graph: Graph, size: int, device: torch.device) -> list[_Chunk]:
    indptr, _, order = graph._incoming
    chunks = []
    for first, last in pairwise(row_bounds(indptr, size)):
        arcs = order[indptr[first] : indptr[last]]
        weights = None if graph.weights is None else graph.weights[arcs]
        owners = grouping(graph.targets[arcs] - first, last - first, weights)
        chunks.append(_chunk(graph, arcs, owners, device))
    return chunks


@torch.compiler.disable
def _over_arcs(
    graph: Graph,
    function: Callable[..., Tensors],
    target: Tensors,
    source: Tensors,
    edge_x: Tensor | None,
    reduce: str | None,
    size: int,
) -> Any:
    require_count("chunk", size)
    first = source[0] if isinstance(source, tuple) else source
    each(
        lambda x: require_node_rows(graph, "x" if source is target else "source", x, first), source
    )
    each(lambda x: _require_receivers(graph, x, first), target)
    if edge_x is not None:
        require_arc_rows(graph, "edge_x", edge_x, first)
    cut = _chunks_in_order if reduce is None else _chunks_by_target
    chunks = graph._cached((cut, size, first.device), lambda: cut(graph, size, first.device))
    senders, edges = each(Rows, source), [] if edge_x is None else [Rows(edge_x)]
    receivers = senders if target is source else each(Rows, target)

    def run(chunk: _Chunk) -> Any:
        result = function(
            each(lambda rows: rows[chunk.targets], receivers),
            each(lambda rows: rows[chunk.sources], senders),
            *(rows[chunk.arcs] for rows in edges),
        )
        each(lambda part: _require_result(part, len(chunk.arcs)), result)
        if (owners := chunk.owners) is None or reduce is None:
            return result
        return each(lambda part: aggregate(owners, part, reduce), result)

    return recomputed(run, chunks, getattr(function, "__self__", function))


def _require_receivers(graph: Graph, x: Any, beside: Tensor) -> None:
    require_floats("x", x, beside)
    if x.shape[:1] != (graph.num_targets,):
        require_rows("x", x, graph.num_nodes, "node")


def _require_result(result: Any, arcs: int) -> None:
    if not isinstance(result, Tensor) or result.shape[:1] != (arcs,):
        found = f"shape {tuple(result.shape)}" if isinstance(result, Tensor) else repr(result)
        raise EdgewiseError(
            f"The function was given {arcs} arcs and returned {found}. It must return a tensor "
            "with a row for each arc, or a tuple of them."
        )


def map_edges(
    graph: Graph,
    function: Callable[..., Tensors],
    x: Tensors,
    edge_x: Tensor | None = None,
    *,
    source: Tensors | None = None,
    chunk: int = CHUNK,
) -> Any:
    """A row for each arc, from its two ends. The arguments are those of `propagate`.

    out[e] = function(x[i], x[j], edge_x[e]) for arc e = j -> i
    """
    return _over_arcs(graph, function, x, x if source is None else source, edge_x, None, chunk)


def propagate(
    graph: Graph,
    message: Callable[..., Tensors],
    x: Tensors,
    edge_x: Tensor | None = None,
    *,
    reduce: str = "sum",
    source: Tensors | None = None,
    chunk: int = CHUNK,
) -> Any:
    """Combine, for each node, messages that depend on both ends of the arcs that reach it.

        out[i] = reduce of message(x[i], x[j], edge_x[e]) over arcs e = j -> i

    Messages are made `chunk` arcs at a time, and made again on the way back, so that memory does
    not grow with arcs x width. `message` must therefore treat each row on its own: dropout and
    layer norm are fine, and batch norm is not. Nor may it change before the backward pass, unless
    it is a module or a module's method. Graph weights act as in `aggregate`.

    Args:
        message: takes two arguments, or three with `edge_x`. It may return a tuple of tensors.
        x: (nodes, ...), or a tuple of such, which `message` is then given as tuples.
        source: takes the place of `x` at the sending end.

    >>> x = torch.tensor([1.0, 3.0, 9.0])
    >>> propagate(Graph([0, 1], [2, 2], 3), lambda x_i, x_j: x_i - x_j, x, reduce="max")
    tensor([0., 0., 8.])
    """
    require_choice("reduce", reduce, REDUCTIONS)
    return _over_arcs(graph, message, x, x if source is None else source, edge_x, reduce, chunk)
