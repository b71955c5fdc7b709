"""Reads a command's files with the options that it was given."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgewise._feedback import EdgewiseError
from edgewise.cli.options import flag, given

if TYPE_CHECKING:
    from edgewise.graph import Graph, GraphCollection
    from edgewise.io import Table

GRAPH_OPTIONS = (
    *("directed", "edge_columns", "weight_column", "unweighted", "repeats"),
    *("relation_column", "time_column", "edge_features"),
)
TEXT_OPTIONS = ("header", "encoding", "decimal", "date_order")


def graph_options(options: dict[str, Any]) -> dict[str, Any]:
    """A flag that is off is left out, so that it does not overrule what a run remembers."""
    return {name: value for name, value in given(options, *GRAPH_OPTIONS).items() if value}


def reading_options(options: dict[str, Any]) -> dict[str, Any]:
    return graph_options(options) | given(options, *TEXT_OPTIONS)


def graph_from(path: Path, options: dict[str, Any], like: Graph | None = None) -> Graph:
    from edgewise.io.edges import as_graph

    return as_graph(path, like, **reading_options(options))


def collection_from(path: Path, options: dict[str, Any]) -> GraphCollection | None:
    """None if the path does not name a collection."""
    from edgewise.io.collection_kinds import is_collection
    from edgewise.io.graphs import read_samples

    if not is_collection(path) and not options.get("smiles_column"):
        return None
    if unused := given(options, "nodes", "relation_column", "time_column"):
        raise EdgewiseError(f"{flag(next(iter(unused)))} is for edge lists, and {path} is not one.")
    return read_samples(path, **reading_options(options), **given(options, "smiles_column")).graphs


def collection_options(options: dict[str, Any]) -> dict[str, Any]:
    return reading_options(options) | given(options, "smiles_column", "id_column", "labels")


def table_from(
    path: Path | None, options: dict[str, Any], expected: Collection[str]
) -> Table | None:
    from edgewise.io import layout
    from edgewise.io.read import open_table

    if path is None:
        return None
    names = [*layout.ID_NAMES, *expected, *given(options, "id_column").values()]
    settings = given(options, *TEXT_OPTIONS)
    return open_table(path, names, names_outrank_flag=True, **settings)


def graph_in_order(options: dict[str, Any]) -> Graph:
    """The command's graph, with the nodes of --nodes first if that is given."""
    from edgewise.tasks.node_data import gather

    graph = graph_from(options["graph"], options)
    if (table := table_from(options["nodes"], options, [])) is None:
        if options["id_column"] is not None and not options.get("labels"):
            raise EdgewiseError("--id-column picks a column of --nodes, which was not given.")
        return graph
    return gather(graph, table, options["id_column"], [], None).graph
