"""edgewise predict and edgewise evaluate"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from edgewise._feedback import EdgewiseError
from edgewise.cli import options as o
from edgewise.cli.inputs import graph_from, graph_options, table_from
from edgewise.cli.show import print_scores

NewGraph = Annotated[
    Path | None, Argument(metavar="[GRAPH]", help="An edge list [the training graph].")
]
Nodes = Annotated[Path | None, o.option("A table with a row for each node.", metavar="TABLE")]


def _open(options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The run's estimator, and the arguments for its `predict` or `evaluate`."""
    from edgewise.tasks.load import load

    model = load(options["run"])
    model.set_params(**o.given(options, "threads", "device"))
    arguments = o.given(options, "id_column")
    if options["graph"] is not None:
        arguments["graph"] = graph_from(options["graph"], options, like=model.graph_)
    elif unused := graph_options(options):
        flag = next(iter(unused)).replace("_", "-")
        raise EdgewiseError(f"--{flag} says how to read an edge list, but none was given.")
    arguments["nodes"] = table_from(options["nodes"], options, model._column_names())
    arguments["sparse_features"] = table_from(options["sparse_features"], options, ["feature"])
    return model, arguments


def predict(
    run: o.RunFolder,
    graph: NewGraph = None,
    nodes: Nodes = None,
    output: Annotated[
        Path | None, o.option("CSV, TSV or Parquet [print it].", "-o", "--output", metavar="FILE")
    ] = None,
    sparse_features: o.SparseFeatures = None,
    id_column: o.IdColumn = None,
    directed: o.Directed = False,
    edge_columns: o.EdgeColumns = None,
    weight_column: o.WeightColumn = None,
    unweighted: o.Unweighted = False,
    repeats: o.Repeats = None,
    header: o.Header = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    date_order: o.DateOrder = None,
    threads: o.Threads = None,
    device: o.Device = None,
    quiet: o.Quiet = False,
) -> None:
    """Use a run on the training graph or on a new one."""
    options = dict(locals())
    from edgewise.io.write import check_output, write_table

    check_output(output, [graph, nodes, sparse_features])
    model, arguments = _open(options)
    write_table(model.predict(**arguments), output)


def evaluate(
    run: o.RunFolder,
    graph: NewGraph = None,
    nodes: Nodes = None,
    sparse_features: o.SparseFeatures = None,
    id_column: o.IdColumn = None,
    directed: o.Directed = False,
    edge_columns: o.EdgeColumns = None,
    weight_column: o.WeightColumn = None,
    unweighted: o.Unweighted = False,
    repeats: o.Repeats = None,
    header: o.Header = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    date_order: o.DateOrder = None,
    threads: o.Threads = None,
    device: o.Device = None,
    json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Score a run on newly labelled nodes."""
    model, arguments = _open(dict(locals()))
    print_scores(model.evaluate(**arguments), json)
