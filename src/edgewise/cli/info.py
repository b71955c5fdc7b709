"""edgewise info"""

from typing import Annotated

from edgewise.cli import options as o
from edgewise.cli.inputs import collection_from, graph_from
from edgewise.cli.show import print_facts


def info(
    graph: o.GraphFile,
    directed: o.Directed = False,
    edge_columns: o.EdgeColumns = None,
    weight_column: o.WeightColumn = None,
    unweighted: o.Unweighted = False,
    repeats: o.Repeats = None,
    relation_column: o.RelationColumn = None,
    time_column: Annotated[str | None, o.option("Each edge's time.", metavar="COL")] = None,
    header: o.Header = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Say what was read from an edge list, or from a collection of graphs."""
    options = dict(locals())
    from edgewise.graph.summary import summarize

    if (graphs := collection_from(graph, options)) is None:
        print_facts(summarize(graph_from(graph, options)), json)
    else:
        print_facts({"graphs": len(graphs)} | summarize(graphs.graph), json)
