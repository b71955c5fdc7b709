"""edgewise info"""

from typing import Any

from edgewise.cli import options as o
from edgewise.cli.inputs import collection_from, graph_from
from edgewise.cli.show import print_facts


@o.reads_edges
def info(
    graph: o.GraphFile,
    relation_column: o.RelationColumn = None,
    time_column: o.TimeColumn = None,
    smiles_column: o.SmilesColumn = None,
    date_order: o.DateOrder = None,
    json: o.Json = False,
    quiet: o.Quiet = False,
    **reading: Any,
) -> None:
    """Say what was read from an edge list, or from a collection of graphs."""
    options = locals() | reading
    from edgewise.graph.summary import summarize

    if (graphs := collection_from(graph, options)) is None:
        print_facts(summarize(graph_from(graph, options)), json)
    else:
        print_facts({"graphs": len(graphs)} | summarize(graphs.graph), json)
