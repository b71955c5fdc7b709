"""edgewise compare"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from edgewise._feedback import EdgewiseError, counted
from edgewise.cli import options as o
from edgewise.cli.inputs import collection_from, graph_from, table_from
from edgewise.cli.show import print_json

_GRAPH = "An edge list, or a graph6 file with one graph."


def _labelled(path: Path, nodes: Path | None, options: dict[str, Any]) -> tuple[Any, Any, Any]:
    """The graph, its nodes' labels and its arcs'."""
    import numpy as np

    from edgewise.io import Table, values
    from edgewise.io.collection_kinds import is_collection
    from edgewise.tasks.node_data import gather, report_unlisted

    # Options for edge lists are in order as long as the other graph is one.
    other = {"encoding": options["encoding"], "nodes": nodes}
    both = is_collection(options["first"]) and is_collection(options["second"])
    if (graphs := collection_from(path, options if both else other)) is not None:
        if len(graphs) != 1:
            raise EdgewiseError(f"{path} holds {counted(len(graphs), 'graph')}, but must hold one.")
        return graphs, None, None
    graph, column, labels = graph_from(path, options), options["label_column"], None
    if (table := table_from(nodes, options, [column] if column else [])) is not None:
        taken = [table.pick(column, "--label-column")] if column else []
        data = gather(graph, table, options["id_column"], taken, None)
        graph = data.graph
        if taken:
            data.require_one_value_each(taken)
            report_unlisted(data, np.flatnonzero(data.rows < 0), "their label is empty")
            labels = np.array([*values.comparable(table, taken[0]), None], object)[data.rows]
    if graph.edge_attributes is None:
        return graph, labels, None
    relations = Table(graph.edge_attributes, str(path), decimal=options["decimal"])
    return graph, labels, values.comparable(relations, "relation").to_list()


@o.reads_edges
def compare(
    first: Annotated[Path, Argument(metavar="GRAPH", help=_GRAPH)],
    second: Annotated[Path, Argument(metavar="OTHER", help="Likewise.")],
    nodes: Annotated[
        tuple[Path, Path] | None,
        o.option("Each graph's nodes, those without edges too.", metavar="TABLE TABLE"),
    ] = None,
    label_column: Annotated[str | None, o.option("The nodes' labels.", metavar="COL")] = None,
    relation_column: o.RelationColumn = None,
    id_column: o.IdColumn = None,
    json: o.Json = False,
    quiet: o.Quiet = False,
    **reading: Any,
) -> None:
    """Try to tell two graphs apart, by the Weisfeiler-Lehman test."""
    options = locals() | reading
    from edgewise import wl

    if nodes is None and (unused := o.given(options, "label_column", "id_column")):
        raise EdgewiseError(f"{o.flag(next(iter(unused)))} needs the tables of --nodes.")
    tables = nodes or (None, None)
    a, b = _labelled(first, tables[0], options), _labelled(second, tables[1], options)
    result = wl.compare(a[0], b[0], node_labels=(a[1], b[1]), edge_labels=(a[2], b[2]))
    if json:
        print_json({"result": result.result} | asdict(result))
    else:
        print(result)
