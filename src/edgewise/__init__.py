"""Machine learning on graphs, from your own files to predictions under your own ids."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgewise import nn, ops, smoothing, spectral, testing, wl
    from edgewise._feedback import EdgewiseError
    from edgewise.embed.clusters import cluster
    from edgewise.embed.node2vec import DeepWalk, Node2Vec
    from edgewise.embed.roles import Roles
    from edgewise.embed.spectral import SpectralEmbedding
    from edgewise.embed.walks import random_walks
    from edgewise.features.encodings import laplacian_encoding, random_walk_encoding
    from edgewise.graph import Graph, GraphCollection
    from edgewise.graph.build import complete_graph, grid_graph, knn_graph, radius_graph
    from edgewise.io import read_graph, read_graphs, read_table
    from edgewise.tasks.forecast import Forecaster
    from edgewise.tasks.graphs import GraphClassifier, GraphRegressor
    from edgewise.tasks.links import LinkPredictor
    from edgewise.tasks.load import load
    from edgewise.tasks.nodes import NodeClassifier, NodeRegressor

__version__ = "0.1.0"

__all__ = [
    "DeepWalk",
    "EdgewiseError",
    "Forecaster",
    "Graph",
    "GraphClassifier",
    "GraphCollection",
    "GraphRegressor",
    "LinkPredictor",
    "Node2Vec",
    "NodeClassifier",
    "NodeRegressor",
    "Roles",
    "SpectralEmbedding",
    "cluster",
    "complete_graph",
    "grid_graph",
    "knn_graph",
    "laplacian_encoding",
    "load",
    "nn",
    "ops",
    "radius_graph",
    "random_walk_encoding",
    "random_walks",
    "read_graph",
    "read_graphs",
    "read_table",
    "smoothing",
    "spectral",
    "testing",
    "wl",
]

# Names load on first use: torch and Numba take seconds to import, and `--help` needs neither.
_HOMES = {
    "DeepWalk": "embed.node2vec",
    "EdgewiseError": "_feedback",
    "Forecaster": "tasks.forecast",
    "Graph": "graph",
    "GraphClassifier": "tasks.graphs",
    "GraphCollection": "graph",
    "GraphRegressor": "tasks.graphs",
    "LinkPredictor": "tasks.links",
    "Node2Vec": "embed.node2vec",
    "NodeClassifier": "tasks.nodes",
    "NodeRegressor": "tasks.nodes",
    "Roles": "embed.roles",
    "SpectralEmbedding": "embed.spectral",
    "cluster": "embed.clusters",
    "complete_graph": "graph.build",
    "grid_graph": "graph.build",
    "knn_graph": "graph.build",
    "laplacian_encoding": "features.encodings",
    "load": "tasks.load",
    "radius_graph": "graph.build",
    "random_walk_encoding": "features.encodings",
    "random_walks": "embed.walks",
    "read_graph": "io",
    "read_graphs": "io",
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
