"""A graph's arcs as the tensors that operators take, cached on the graph for each device."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.csr import Csr
from edgewise.graph import Graph
from edgewise.graph.derive import weights_or_ones
from edgewise.graph.normalize import reciprocal
from edgewise.ops._primitive import working_dtype

# What each arc carries: nothing, its weight, its share of its target's weight, or its log-weight.
Values = Literal["none", "weight", "share", "log"]

SCHEMA = ", ".join(
    f"Tensor {side}{name}"
    for side in ("", "t_")
    for name in ("indptr", "indices", "order", "values")
)


class Wiring(NamedTuple):
    """CSR by target, then by source. `values` are in CSR order, and empty for equal weights."""

    indptr: Tensor
    indices: Tensor
    order: Tensor
    values: Tensor
    t_indptr: Tensor
    t_indices: Tensor
    t_order: Tensor
    t_values: Tensor

    @classmethod
    def of(cls, incoming: Csr, outgoing: Csr, values: np.ndarray | None, like: Tensor) -> Wiring:
        tensors: list[Tensor] = []
        with torch.inference_mode(False):  # Autograd may need to save these in a later call.
            for csr in (incoming, outgoing):
                own = np.empty(0) if values is None else values[csr.order]
                tensors += (torch.from_numpy(part).to(like.device) for part in csr)
                tensors.append(torch.from_numpy(own).to(like.device, working_dtype(like)))
        return cls(*tensors)

    def transposed(self) -> Wiring:
        return Wiring(*self[4:], *self[:4])

    @property
    def num_targets(self) -> int:
        return self.indptr.shape[0] - 1

    def targets(self) -> Tensor:
        """The target of each arc, in CSR order."""
        return torch.repeat_interleave(self.indptr.diff(), output_size=self.indices.shape[0])

    def in_arc_order(self, values: Tensor) -> Tensor:
        return torch.empty_like(values).index_copy(0, self.order.long(), values)


def _values(graph: Graph, kind: Values) -> np.ndarray | None:
    if kind == "share":
        return weights_or_ones(graph) * reciprocal(graph.in_degrees)[graph.targets]
    if kind == "none" or graph.weights is None:
        return None
    with np.errstate(divide="ignore"):
        return np.log(graph.weights) if kind == "log" else graph.weights


def wiring(graph: Graph, kind: Values, like: Tensor) -> Wiring:
    return graph._cached(
        ("wiring", kind, like.device, working_dtype(like)),
        lambda: Wiring.of(graph._incoming, graph._outgoing, _values(graph, kind), like),
    )


def arc_weights(graph: Graph, like: Tensor) -> Tensor:
    """The graph's weights, or ones, in the order of its arcs."""

    def build() -> Tensor:
        with torch.inference_mode(False):
            return torch.tensor(weights_or_ones(graph)).to(like.device, working_dtype(like))

    return graph._cached(("arc weights", like.device, working_dtype(like)), build)
