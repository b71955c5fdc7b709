"""The immutable `Graph`, and ways to make one."""

from edgewise.graph.collection import GraphCollection
from edgewise.graph.core import Graph

__all__ = ["Graph", "GraphCollection"]
