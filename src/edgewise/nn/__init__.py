"""Graph layers as plain torch modules. Each is called as `layer(graph, x)`."""

from edgewise.nn._attention import GAT, GATv2
from edgewise.nn._convolution import APPNP, GCN, GCNII
from edgewise.nn._diffpool import DenseSAGE, DiffPool, Pooled
from edgewise.nn._egnn import EGNN
from edgewise.nn._general import MPNN, Attentional, Convolutional, MessagePassing
from edgewise.nn._gin import GIN, GINStack
from edgewise.nn._linear import MLP, Concat, Linear
from edgewise.nn._sage import SAGE
from edgewise.nn._spectral import Cheb, PolynomialFilter, SpectralConv
from edgewise.nn._stack import GCNIIStack, Stack

__all__ = [
    "APPNP",
    "EGNN",
    "GAT",
    "GCN",
    "GCNII",
    "GIN",
    "MLP",
    "MPNN",
    "SAGE",
    "Attentional",
    "Cheb",
    "Concat",
    "Convolutional",
    "DenseSAGE",
    "DiffPool",
    "GATv2",
    "GCNIIStack",
    "GINStack",
    "Linear",
    "MessagePassing",
    "PolynomialFilter",
    "Pooled",
    "SpectralConv",
    "Stack",
]
