"""edgewise predict and edgewise evaluate"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from edgewise._feedback import EdgewiseError
from edgewise.cli import options as o
from edgewise.cli.graphs import predict_graphs
from edgewise.cli.inputs import (
    collection_options,
    graph_from,
    graph_options,
    reading_options,
    table_from,
)
from edgewise.cli.show import print_graph_scores, print_link_scores, print_scores

NewGraph = Annotated[
    Path | None,
    Argument(metavar="[GRAPH]", help="An edge list or a collection [that of training]."),
]
Nodes = Annotated[Path | None, o.option("A table with a row for each node.", metavar="TABLE")]


Pairs = Annotated[Path | None, o.option("Rows of source,target, for links.", metavar="TABLE")]


_FOR_GRAPHS = ("smiles_column", "labels", "vectors")


def _load(options: dict[str, Any]) -> Any:
    from edgewise.tasks.load import load

    model = load(options["run"])
    unused = o.given(options, "nodes", "sparse_features", "id_column", "device")
    if unused and hasattr(model, "vectors_"):
        raise EdgewiseError(f"{o.flag(next(iter(unused)))} has no meaning for an embedding.")
    if options["pairs"] is not None and not hasattr(model, "recommend"):
        raise EdgewiseError("--pairs is for a run of `edgewise train links`, and this is another.")
    whole = hasattr(model, "splits_")
    theirs = ("nodes", "sparse_features", "relation_column") if whole else _FOR_GRAPHS
    if unused := o.given(options, *theirs):
        kind = "has no meaning for" if whole else "is only for"
        raise EdgewiseError(f"{o.flag(next(iter(unused)))} {kind} a run of `train graphs`.")
    return model.set_params(**o.given(options, "threads", "device"))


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

    check_output(output, [graph, nodes, pairs, sparse_features, labels], VECTOR_FORMATS)
    check_output(vectors, [graph, labels, output], VECTOR_FORMATS)
    model = _load(options)
    if hasattr(model, "vectors_"):
        ids, rows = model._extended(_graph(model, options) or model.graph_)
        write_vectors(ids, rows, output)
        return
    check_output(output, [])
    if hasattr(model, "splits_"):
        predict_graphs(model, options)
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
    date_order: o.DateOrder = None,
    threads: o.Threads = None,
    device: o.Device = None,
    json: o.Json = False,
    quiet: o.Quiet = False,
    **reading: Any,
) -> None:
    """Score a run on newly labelled nodes or graphs, or on new edges given as --pairs."""
    options = locals() | reading
    model = _load(options | {"nodes": None})
    if hasattr(model, "vectors_"):
        raise EdgewiseError(f"{run} is an embedding. Score it with `edgewise embed --labels`.")
    if hasattr(model, "splits_"):
        if graph is None or nodes is not None:
            raise EdgewiseError(
                "Give the collection to score, with its true values, after the run."
            )
        print_graph_scores(model.evaluate(graph, **collection_options(options)), json)
        return
    show = print_link_scores if hasattr(model, "recommend") else print_scores
    show(model.evaluate(**_inputs(model, options)), json)
