"""Checks on the tensors given to operations. Kernels read memory unchecked, so none is optional."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from edgewise._feedback import EdgewiseError
from edgewise.graph import Graph, GraphCollection


def require_graph(graph: Any) -> None:
    if isinstance(graph, GraphCollection):
        raise TypeError("graph is a GraphCollection. Pass its batch, as in layer(batch.graph, x).")
    if not isinstance(graph, Graph):
        raise TypeError(
            f"graph must be an edgewise Graph, not {type(graph).__name__}. The graph comes first, "
            "as in layer(graph, x); Graph.from_pyg converts a PyG graph."
        )


def require_whole_graph(graph: Any, user: str) -> None:
    require_graph(graph)
    if graph.num_targets != graph.num_nodes:
        raise EdgewiseError(f"graph is a block, but {user} needs a whole graph or a batch.")


def require_floats(name: str, value: Any, beside: Tensor | None = None) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(
            f"{name} must be a torch tensor, not {type(value).__name__}. "
            f"Pass torch.as_tensor({name}).float()."
        )
    if value.layout != torch.strided:
        raise TypeError(
            f"{name} is a sparse tensor. Pass {name}.to_dense(), or give a layer SparseFeatures."
        )
    if not value.is_floating_point():
        raise TypeError(f"{name} is {value.dtype}, but must hold floats. Pass {name}.float().")
    if beside is not None and value.device != beside.device:
        raise EdgewiseError(
            f"{name} is on {value.device}, but the other tensors are on {beside.device}. "
            f"Pass {name}.to({str(beside.device)!r})."
        )


def require_type_of(name: str, value: Tensor, weight: Tensor) -> None:
    if value.dtype != weight.dtype and not torch.is_autocast_enabled(weight.device.type):
        raise TypeError(
            f"{name} is {value.dtype}, but the layer's weights are {weight.dtype}. "
            f"Pass {name}.to({weight.dtype}), or convert the layer."
        )


def require_rows(name: str, value: Any, count: int, each: str) -> None:
    if not value.shape or value.shape[0] != count:
        raise EdgewiseError(
            f"{name} has shape {tuple(value.shape)}, but needs {count} rows, one for each {each}."
        )


def require_node_rows(graph: Graph, name: str, value: Any, beside: Tensor | None = None) -> None:
    require_graph(graph)
    require_floats(name, value, beside)
    require_rows(name, value, graph.num_nodes, "node")


def require_arc_rows(graph: Graph, name: str, value: Any, beside: Tensor | None = None) -> None:
    require_graph(graph)
    require_floats(name, value, beside)
    each = "row of graph.edges (an undirected edge has two)"
    require_rows(name, value, graph.num_arcs, each)


def receivers(graph: Graph, x: Any, name: str = "x") -> Any:
    """The rows of the nodes that receive messages."""
    if x.shape[0] == graph.num_targets:
        return x  # Even a whole slice would cost a copy on the way back.
    require_rows(name, x, graph.num_nodes, "node")
    return (x if isinstance(x, Tensor) else x.to_dense())[: graph.num_targets]
