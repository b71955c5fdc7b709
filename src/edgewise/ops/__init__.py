"""Differentiable operations on graphs: what the layers are made of.

On a CPU, float32 and half-precision tensors go to fused kernels. Float64, and other devices, go to
a plain-torch twin of each kernel.
"""

from edgewise.ops._activation import activate
from edgewise.ops._additive import additive_scores
from edgewise.ops._aggregate import aggregate, aggregate_edges, edge_scores, pool
from edgewise.ops._attention import attention, attention_weights, edge_softmax
from edgewise.ops._linear import linear
from edgewise.ops._messages import map_edges, propagate
from edgewise.ops._sparse import SparseFeatures

__all__ = [
    "SparseFeatures",
    "activate",
    "additive_scores",
    "aggregate",
    "aggregate_edges",
    "attention",
    "attention_weights",
    "edge_scores",
    "edge_softmax",
    "linear",
    "map_edges",
    "pool",
    "propagate",
]
