"""edgewise predict and edgewise evaluate"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from edgewise._feedback import EdgewiseError
from edgewise.cli import options as o
from edgewise.cli.forecast import series_options
from edgewise.cli.graphs import predict_graphs
from edgewise.cli.inputs import (
    collection_options,
    graph_from,
    graph_options,
    reading_options,
    table_from,
)
from edgewise.cli.show import (
    print_forecast_scores,
    print_graph_scores,
    print_link_scores,
    print_scores,
)

NewGraph = Annotated[
    Path | None,
    Argument(metavar="[GRAPH]", help="An edge list or a collection [that of training]."),
]
Nodes = Annotated[Path | None, o.option("A table with a row for each node.", metavar="TABLE")]


Pairs = Annotated[Path | None, o.option("Rows of source,target, for links.", metavar="TABLE")]


# The options that only some kinds of run take, by the command that trains each.
_OWN_OPTIONS = {
    "train nodes": ("nodes", "sparse_features", "id_column", "device", "relation_column"),
    "train links": ("pairs", "nodes", "sparse_features", "id_column", "device", "relation_column"),
    "train graphs": ("smiles_column", "labels", "vectors", "id_column", "device"),
    "train forecast": (
        "series",
        "long",
        "time_column",
        "id_column",
        "value_column",
        "ignore",
        "device",
    ),
    "embed": ("relation_column",),
}


def _load(options: dict[str, Any]) -> tuple[Any, str]:
    from edgewise.tasks.load import load

    model = load(options["run"])
    kind = getattr(model, "_command", "embed")
    for other, names in _OWN_OPTIONS.items():
        for name in o.given(options, *names):
            if name not in _OWN_OPTIONS[kind]:
                what = "an embedding" if kind == "embed" else f"a run of `{kind}`"
                raise EdgewiseError(
                    f"{o.flag(name)} has no meaning for {what}. It is for runs of `{other}`."
                )
    return model.set_params(**o.given(options, "threads", "device")), kind


def _graph(model: Any, options: dict[str, Any]) -> Any:
    if options["graph"] is not None:
        return graph_from(options["graph"], options, like=model.graph_)
    if unused := graph_options(options):
        flag = o.flag(next(iter(unused)))
        raise EdgewiseError(f"{flag} says how to read an edge list, but none was given.")
    return None


def _inputs(model: Any, options: dict[str, Any]) -> dict[str, Any]:
    """The arguments of the model's `predict` and `evaluate`."""
    if not hasattr(model, "recommend"):
        return {"graph": _graph(model, options), **_tables(model, options)}
    if options["pairs"] is None:
        raise EdgewiseError(
            "Pass the pairs to score with --pairs. To find new edges, use `edgewise recommend`."
        )
    return o.given(options, "pairs", "graph") | _tables(model, options) | reading_options(options)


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
    pairs: Pairs = None,
    output: o.TableOutput = None,
    relation_column: o.RelationColumn = None,
    sparse_features: o.SparseFeatures = None,
    id_column: o.IdColumn = None,
    smiles_column: o.SmilesColumn = None,
    labels: o.Labels = None,
    series: o.SeriesFile = None,
    time_column: o.SeriesTime = None,
    value_column: o.ValueColumn = None,
    ignore: o.Ignore = None,
    long: Annotated[
        bool | None, o.option("Forecast a row for each step and node, with an interval.", "--long")
    ] = None,
    vectors: Annotated[
        Path | None, o.option("Write a vector for each graph here too.", metavar="FILE")
    ] = None,
    date_order: o.DateOrder = None,
    threads: o.Threads = None,
    device: o.Device = None,
    quiet: o.Quiet = False,
    **reading: Any,
) -> None:
    """Use a run on its training data or on new data. An embedding folds new nodes in."""
    options = locals() | reading
    from edgewise.io.vectors import VECTOR_FORMATS, write_vectors
    from edgewise.io.write import check_output, write_table

    check_output(output, [graph, nodes, pairs, sparse_features, labels, series], VECTOR_FORMATS)
    check_output(vectors, [graph, labels, output], VECTOR_FORMATS)
    model, kind = _load(options)
    if kind == "embed":
        ids, rows = model._extended(_graph(model, options) or model.graph_)
        write_vectors(ids, rows, output)
        return
    check_output(output, [])
    if kind == "train graphs":
        predict_graphs(model, options)
    elif kind == "train forecast":
        write_table(model.predict(series, long=bool(long), **series_options(options)), output)
    else:
        write_table(model.predict(**_inputs(model, options)), output)


@o.reads_edges
def evaluate(
    run: o.RunFolder,
    graph: NewGraph = None,
    nodes: Nodes = None,
    pairs: Pairs = None,
    relation_column: o.RelationColumn = None,
    sparse_features: o.SparseFeatures = None,
    id_column: o.IdColumn = None,
    smiles_column: o.SmilesColumn = None,
    labels: o.Labels = None,
    series: o.SeriesFile = None,
    time_column: o.SeriesTime = None,
    value_column: o.ValueColumn = None,
    ignore: o.Ignore = None,
    date_order: o.DateOrder = None,
    threads: o.Threads = None,
    device: o.Device = None,
    json: o.Json = False,
    quiet: o.Quiet = False,
    **reading: Any,
) -> None:
    """Score a run on newly labelled nodes or graphs, new edges (--pairs) or a later --series."""
    options = locals() | reading
    model, kind = _load(options | {"nodes": None})
    if kind == "embed":
        raise EdgewiseError(f"{run} is an embedding. Score it with `edgewise embed --labels`.")
    if kind == "train graphs":
        if graph is None or nodes is not None:
            raise EdgewiseError(
                "Give the collection to score, with its true values, after the run."
            )
        print_graph_scores(model.evaluate(graph, **collection_options(options)), json)
        return
    if kind == "train forecast":
        if series is None or nodes is not None:
            raise EdgewiseError("Give the later values to score on with --series.")
        print_forecast_scores(model.evaluate(series, **series_options(options)), json)
        return
    show = print_link_scores if hasattr(model, "recommend") else print_scores
    show(model.evaluate(**_inputs(model, options)), json)
