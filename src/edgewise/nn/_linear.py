"""The linear map that layers are built on."""

from __future__ import annotations

from torch import Tensor, nn

from edgewise._feedback import require_count
from edgewise.graph import Graph
from edgewise.ops import SparseFeatures, aggregate, linear

Features = Tensor | SparseFeatures


class Linear(nn.Linear):
    """`torch.nn.Linear` on `ops.linear`: it takes sparse features too, and starts from Glorot."""

    def __init__(self, in_features: int, out_features: int, bias: bool = True) -> None:
        require_count("in_features", in_features)
        require_count("out_features", out_features)
        super().__init__(in_features, out_features, bias)

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, x: Features, add: Tensor | None = None) -> Tensor:
        return linear(x, self.weight, self.bias, add=add)


def linear_of_aggregate(layer: Linear, graph: Graph, x: Features, reduce: str) -> Tensor:
    """layer(aggregate(graph, x)). The two commute, so the narrower side is the one aggregated."""
    if isinstance(x, SparseFeatures) or layer.out_features < layer.in_features:
        return aggregate(graph, linear(x, layer.weight), reduce, bias=layer.bias)
    return layer(aggregate(graph, x, reduce))
