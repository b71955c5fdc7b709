"""The Weisfeiler-Lehman test, 1-WL: what a node can learn from multisets of its neighbours.

It sees node labels, edge labels, weights, direction and parallel arcs.
"""

from edgewise.wl._colors import Comparison, colors, compare, graph_hash
from edgewise.wl._features import SubtreeFeatures

__all__ = ["Comparison", "SubtreeFeatures", "colors", "compare", "graph_hash"]
