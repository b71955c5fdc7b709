"""edgewise train graphs, and predicting with its runs"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from edgewise._feedback import EdgewiseError, inform
from edgewise.cli import options as o
from edgewise.cli.inputs import collection_options
from edgewise.cli.show import print_graph_scores
from edgewise.cli.train import wants_classes

_COLLECTION = (
    "A table with SMILES; an SDF, XYZ or graph6 file; a TU folder; or a folder with the tables "
    "edges, nodes and graphs."
)
_MODELS = "gin, gcn, sage, gat, mpnn, diffpool, egnn or wl [by input]."
Count = Annotated[int | None, o.option("[by model and data]", metavar="N")]
Share = Annotated[float | None, o.option("The share of graphs held out [0.1].", metavar="SHARE")]


@o.reads_edges
def graphs(
    collection: Annotated[Path, Argument(metavar="COLLECTION", help=_COLLECTION)],
    output: o.RunOutput,
    target: Annotated[
        list[str] | None, o.option("The column to predict. May repeat [label].", metavar="COL")
    ] = None,
    task: o.Task = None,
    model: Annotated[str | None, o.option(_MODELS, metavar="NAME")] = None,
    features: Annotated[
        list[str] | None, o.option("Learn from this column too. May repeat.", metavar="COL")
    ] = None,
    ignore: o.Ignore = None,
    positions: o.Positions = None,
    labels: o.Labels = None,
    smiles_column: o.SmilesColumn = None,
    id_column: o.IdColumn = None,
    split: Annotated[str | None, o.option("[random]", metavar="random|scaffold")] = None,
    split_column: o.SplitColumn = None,
    folds: Annotated[int | None, o.option("Cross-validate.", metavar="K")] = None,
    valid_size: Share = None,
    test_size: Share = None,
    class_weight: o.ClassWeight = None,
    readout: Annotated[
        str | None, o.option("Several may be joined by +.", metavar="sum|mean|max|attention")
    ] = None,
    hidden: Count = None,
    depth: o.Depth = None,
    heads: o.Heads = None,
    dropout: o.Dropout = None,
    learning_rate: Annotated[float | None, o.option("[by model]", metavar="RATE")] = None,
    weight_decay: o.WeightDecay = None,
    epochs: Count = None,
    batch_size: Count = None,
    ensemble: Annotated[int | None, o.option("Networks to average [by data].", metavar="N")] = None,
    patience: o.Patience = None,
    time_limit: o.TimeLimit = None,
    date_order: o.DateOrder = None,
    seed: o.Seed = None,
    threads: o.Threads = None,
    device: o.Device = None,
    json: o.Json = False,
    quiet: o.Quiet = False,
    **reading: Any,
) -> None:
    """Predict a class or a number for each molecule or graph. Ctrl-C keeps the best so far."""
    options = locals() | reading
    from edgewise.io.graphs import read_samples
    from edgewise.runs import check_destination

    check_destination(output)
    samples = read_samples(collection, target or (), **collection_options(options))

    from edgewise.tasks.graph_data import with_target
    from edgewise.tasks.graphs import GraphClassifier, GraphRegressor

    samples, targets = with_target(samples, target, naming=True)
    classes = wants_classes(samples.table, targets, options)
    estimator = GraphClassifier() if classes else GraphRegressor()
    estimator.set_params(**o.given(options, *estimator.get_params()))
    columns = o.given(options, "features", "ignore", "positions", "split_column")
    estimator.fit(samples, targets, **columns).save(output)
    print_graph_scores(estimator.metrics_, json)
    inform(f"Saved the run. Every graph's prediction is in {output / 'predictions.csv'}.")


def predict_graphs(model: Any, options: dict[str, Any]) -> None:
    from edgewise.io.vectors import write_vectors
    from edgewise.io.write import write_table
    from edgewise.tasks.graph_estimator import UNANSWERED

    if options["graph"] is None:
        if unused := collection_options(options) | o.given(options, "vectors"):
            raise EdgewiseError(f"{o.flag(next(iter(unused)))} needs a collection after the run.")
        write_table(model.predict(), options["output"])
        return
    inputs = model._read(options["graph"], collection_options(options), UNANSWERED)
    if options["vectors"] is not None:
        ids, vectors = inputs.samples.ids[inputs.rows], model._vectors(inputs)[inputs.rows]
        write_vectors(ids, vectors, options["vectors"])
    write_table(model._answers(inputs), options["output"])
