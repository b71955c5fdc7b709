"""Files to graphs and tables, and back."""

from edgewise.io.edges import read_graph
from edgewise.io.graphs import read_graphs
from edgewise.io.read import read_table
from edgewise.io.table import Table

__all__ = ["Table", "read_graph", "read_graphs", "read_table"]
