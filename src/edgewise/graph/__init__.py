"""The immutable `Graph`, and ways to make one."""

from edgewise.graph.core import Graph

__all__ = ["Graph"]
