"""Files to graphs and tables, and back."""

from edgewise.io.edges import read_graph
from edgewise.io.read import read_table
from edgewise.io.table import Table

__all__ = ["Table", "read_graph", "read_table"]
