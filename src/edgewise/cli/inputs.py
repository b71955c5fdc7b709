"""Reads a command's files with the options that it was given."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgewise.cli.options import given

if TYPE_CHECKING:
    from edgewise.graph import Graph
    from edgewise.io import Table

GRAPH_OPTIONS = (
    *("directed", "edge_columns", "weight_column", "unweighted", "repeats"),
    *("relation_column", "time_column"),
)
_TEXT_OPTIONS = ("header", "encoding", "decimal")


def graph_options(options: dict[str, Any]) -> dict[str, Any]:
    """A flag that is off is left out, so that it does not overrule what a run remembers."""
    return {name: value for name, value in given(options, *GRAPH_OPTIONS).items() if value}


def graph_from(path: Path, options: dict[str, Any], like: Graph | None = None) -> Graph:
    from edgewise.io.edges import as_graph

    return as_graph(path, like, **graph_options(options), **given(options, *_TEXT_OPTIONS))


def table_from(
    path: Path | None, options: dict[str, Any], expected: Collection[str]
) -> Table | None:
    from edgewise.io import layout
    from edgewise.io.read import open_table

    if path is None:
        return None
    names = [*layout.ID_NAMES, *expected, *given(options, "id_column").values()]
    settings = given(options, *_TEXT_OPTIONS, "date_order")
    return open_table(path, names, names_outrank_flag=True, **settings)
