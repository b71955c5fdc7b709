"""edgewise train"""

from pathlib import Path
from typing import Annotated, Any

from edgewise._feedback import EdgewiseError, inform, require_choice
from edgewise.cli import options as o
from edgewise.cli.inputs import graph_from, table_from
from edgewise.cli.show import print_scores

_MODELS = (
    "gcn, sage, sage-max, sage-lstm, gat, gatv2, gin, mpnn, appnp, gcnii, jk, egnn, cheb, poly, "
    "spectral or mlp [gcn]."
)


def wants_classes(table: Any, targets: list[str], options: dict[str, Any]) -> bool:
    from edgewise.tasks.target import guess_task

    task = options["task"] or guess_task(table, targets)
    require_choice("--task", task, ("classification", "regression"))
    if options["class_weight"] is not None and task == "regression":
        raise EdgewiseError(
            "--class-weight is for classes, but the target is a number (see --task)."
        )
    return task == "classification"


@o.reads_edges
def nodes(
    graph: o.GraphFile,
    nodes: Annotated[Path, o.option("A table with a row for each node.", metavar="TABLE")],
    target: Annotated[list[str], o.option("The column to predict. May repeat.", metavar="COL")],
    output: o.RunOutput,
    task: o.Task = None,
    model: Annotated[str | None, o.option(_MODELS, metavar="NAME")] = None,
    features: o.Features = None,
    ignore: o.Ignore = None,
    sparse_features: o.SparseFeatures = None,
    edge_features: Annotated[
        list[str] | None,
        o.option("Learn from this column of the edges. May repeat.", metavar="COL"),
    ] = None,
    positions: o.Positions = None,
    graph_features: Annotated[
        list[str] | None,
        o.option("Add a positional encoding. May repeat.", metavar="laplacian|random-walk"),
    ] = None,
    id_column: o.IdColumn = None,
    split_column: o.SplitColumn = None,
    split: Annotated[str | None, o.option("Ignore the split column.", metavar="random")] = None,
    test_size: Annotated[
        float | None, o.option("The share of labels to test on [0.2].", metavar="SHARE")
    ] = None,
    class_weight: o.ClassWeight = None,
    hidden: Annotated[int | None, o.option("The layers' width [64].", metavar="N")] = None,
    depth: o.Depth = None,
    heads: o.Heads = None,
    degree: o.Degree = None,
    eigenvectors: Annotated[int | None, o.option("For spectral [128].", metavar="M")] = None,
    dropout: o.Dropout = None,
    residual: o.Residual = None,
    norm: o.Norm = None,
    learning_rate: Annotated[float | None, o.option("[0.01]", metavar="RATE")] = None,
    weight_decay: o.WeightDecay = None,
    epochs: Annotated[int | None, o.option("At most this many [1000].", metavar="N")] = None,
    patience: Annotated[
        int | None, o.option("Stop after this many epochs with no gain [100].", metavar="N")
    ] = None,
    time_limit: o.TimeLimit = None,
    date_order: o.DateOrder = None,
    seed: o.Seed = None,
    threads: o.Threads = None,
    device: o.Device = None,
    json: o.Json = False,
    quiet: o.Quiet = False,
    **reading: Any,
) -> None:
    """Predict a class or a number for every node. Ctrl-C keeps the best model so far."""
    options = locals() | reading
    from edgewise.runs import check_destination

    check_destination(output)
    edges, table = graph_from(graph, options), table_from(nodes, options, target)
    triples = table_from(sparse_features, options, ["feature"])
    assert table is not None
    targets = table.pick_all(target, "--target")

    from edgewise.tasks.nodes import NodeClassifier, NodeRegressor

    estimator = NodeClassifier() if wants_classes(table, targets, options) else NodeRegressor()
    estimator.set_params(**o.given(options, *estimator.get_params()))
    columns = o.given(
        options, "features", "ignore", "positions", "graph_features", "id_column", "split_column"
    )
    estimator.fit(edges, table, targets, sparse_features=triples, **columns).save(output)
    print_scores(estimator.metrics_, json)
    inform(f"Saved the run. Every node's prediction is in {output / 'predictions.csv'}.")
