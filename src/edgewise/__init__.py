"""Machine learning on graphs, from your own files to predictions under your own ids."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgewise import nn, ops
    from edgewise._feedback import EdgewiseError
    from edgewise.graph import Graph
    from edgewise.graph.build import knn_graph
    from edgewise.io import read_graph, read_table
    from edgewise.tasks.load import load
    from edgewise.tasks.nodes import NodeClassifier, NodeRegressor

__version__ = "0.1.0"

__all__ = [
    "EdgewiseError",
    "Graph",
    "NodeClassifier",
    "NodeRegressor",
    "knn_graph",
    "load",
    "nn",
    "ops",
    "read_graph",
    "read_table",
]

# Names load on first use: torch and Numba take seconds to import, and `--help` needs neither.
_HOMES = {
    "EdgewiseError": "_feedback",
    "Graph": "graph",
    "NodeClassifier": "tasks.nodes",
    "NodeRegressor": "tasks.nodes",
    "knn_graph": "graph.build",
    "load": "tasks.load",
    "read_graph": "io",
    "read_table": "io",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"edgewise.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"edgewise.{name}")
    raise AttributeError(f"module 'edgewise' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
