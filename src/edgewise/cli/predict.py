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


def _load(options: dict[str, Any]) -> tuple[Any, Any]:
    """The run's estimator, and the graph that was given, if any."""
    from edgewise.tasks.load import load

    model = load(options["run"])
    unused = o.given(options, "nodes", "sparse_features", "id_column", "device")
    if unused and hasattr(model, "vectors_"):
        raise EdgewiseError(f"{o.flag(next(iter(unused)))} has no meaning for an embedding.")
    model.set_params(**o.given(options, "threads", "device"))
    if options["graph"] is not None:
        return model, graph_from(options["graph"], options, like=model.graph_)
    if unused := graph_options(options):
        flag = o.flag(next(iter(unused)))
        raise EdgewiseError(f"{flag} says how to read an edge list, but none was given.")
    return model, None


def _tables(model: Any, options: dict[str, Any]) -> dict[str, Any]:
    return {
        "nodes": table_from(options["nodes"], options, model._column_names()),
        "sparse_features": table_from(options["sparse_features"], options, ["feature"]),
        "id_column": options["id_column"],
    }


@o.reads_edges
def predict(
    run: o.RunFolder,
    graph: NewGraph = None,
    nodes: Nodes = None,
    output: o.TableOutput = None,
    sparse_features: o.SparseFeatures = None,
    id_column: o.IdColumn = None,
    date_order: o.DateOrder = None,
    threads: o.Threads = None,
    device: o.Device = None,
    quiet: o.Quiet = False,
    **reading: Any,
) -> None:
    """Use a run on the training graph or on a new one. An embedding folds new nodes in."""
    options = locals() | reading
    from edgewise.io.vectors import VECTOR_FORMATS, write_vectors
    from edgewise.io.write import check_output, write_table

    check_output(output, [graph, nodes, sparse_features], VECTOR_FORMATS)
    model, edges = _load(options)
    if hasattr(model, "vectors_"):
        ids, vectors = model._extended(edges or model.graph_)
        write_vectors(ids, vectors, output)
    else:
        check_output(output, [])
        write_table(model.predict(edges, **_tables(model, options)), output)


@o.reads_edges
def evaluate(
    run: o.RunFolder,
    graph: NewGraph = None,
    nodes: Nodes = None,
    sparse_features: o.SparseFeatures = None,
    id_column: o.IdColumn = None,
    date_order: o.DateOrder = None,
    threads: o.Threads = None,
    device: o.Device = None,
    json: o.Json = False,
    quiet: o.Quiet = False,
    **reading: Any,
) -> None:
    """Score a run on newly labelled nodes."""
    options = locals() | reading
    model, edges = _load(options | {"nodes": None})
    if hasattr(model, "vectors_"):
        raise EdgewiseError(f"{run} is an embedding. Score it with `edgewise embed --labels`.")
    print_scores(model.evaluate(edges, **_tables(model, options)), json)
