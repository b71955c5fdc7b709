"""Graph layers as plain torch modules. Each is called as `layer(graph, x)`."""

from edgewise.nn._attention import GAT
from edgewise.nn._convolution import GCN, SAGE
from edgewise.nn._linear import Linear
from edgewise.nn._stack import Stack

__all__ = ["GAT", "GCN", "SAGE", "Linear", "Stack"]
