"""edgewise train links and edgewise recommend"""

from pathlib import Path
from typing import Annotated, Any

from edgewise._feedback import EdgewiseError, inform
from edgewise.cli import options as o
from edgewise.cli.inputs import reading_options, table_from
from edgewise.cli.show import print_link_scores

_MODELS = (
    "An encoder of train nodes, node2vec, ease, lightgcn or complex [gcn; ease for two sides; "
    "complex for triples]."
)
Count = Annotated[int | None, o.option("[by model]", metavar="N")]
Share = Annotated[
    float | None, o.option("The share of edges held out [by split].", metavar="SHARE")
]
HeldOut = Annotated[Path | None, o.option("Edges to hold out, laid out as GRAPH.", metavar="FILE")]


@o.reads_edges
def links(
    graph: o.GraphFile,
    output: o.RunOutput,
    nodes: Annotated[Path | None, o.option("A table of node features.", metavar="TABLE")] = None,
    bipartite: Annotated[
        bool, o.option("Sources and targets are two kinds, with ids of their own.", "--bipartite")
    ] = False,
    relation_column: o.RelationColumn = None,
    time_column: o.TimeColumn = None,
    split: Annotated[
        str | None, o.option("[time if edges have one, else random]", metavar="random|time|latest")
    ] = None,
    valid: HeldOut = None,
    test: HeldOut = None,
    valid_size: Share = None,
    test_size: Share = None,
    model: Annotated[str | None, o.option(_MODELS, metavar="NAME")] = None,
    decoder: Annotated[
        str | None, o.option("For an encoder [neighbors].", metavar="neighbors|mlp|dot")
    ] = None,
    features: o.Features = None,
    ignore: o.Ignore = None,
    sparse_features: o.SparseFeatures = None,
    positions: o.Positions = None,
    id_column: o.IdColumn = None,
    hidden: Count = None,
    depth: o.Depth = None,
    heads: o.Heads = None,
    degree: o.Degree = None,
    dropout: o.Dropout = None,
    residual: o.Residual = None,
    norm: o.Norm = None,
    p: o.P = None,
    q: o.Q = None,
    learning_rate: Annotated[float | None, o.option("[by model]", metavar="RATE")] = None,
    weight_decay: o.WeightDecay = None,
    epochs: Count = None,
    patience: Count = None,
    time_limit: o.TimeLimit = None,
    date_order: o.DateOrder = None,
    seed: o.Seed = None,
    threads: o.Threads = None,
    device: o.Device = None,
    json: o.Json = False,
    quiet: o.Quiet = False,
    **reading: Any,
) -> None:
    """Learn which edges are missing or will come. Ctrl-C keeps the best model so far."""
    options = locals() | reading
    from edgewise.runs import check_destination

    check_destination(output)
    table, triples = (
        table_from(nodes, options, []),
        table_from(sparse_features, options, ["feature"]),
    )

    from edgewise.tasks.links import LinkPredictor

    estimator = LinkPredictor()
    estimator.set_params(**o.given(options, *estimator.get_params()))
    inputs = o.given(
        options, "bipartite", "valid", "test", "features", "ignore", "positions", "id_column"
    )
    estimator.fit(graph, table, sparse_features=triples, **inputs, **reading_options(options))
    estimator.save(output)
    print_link_scores(estimator.metrics_, json)
    inform("Saved the run, which has now seen every edge. `edgewise recommend` lists new ones.")


def recommend(
    run: o.RunFolder,
    output: o.TableOutput = None,
    top: Annotated[int, o.option("Targets for each source [10].", metavar="K")] = 10,
    sources: Annotated[
        list[str] | None, o.option("This source only. May repeat.", "--for", metavar="ID")
    ] = None,
    relation: Annotated[
        list[str] | None,
        o.option("For triples. May repeat [those that the source has].", metavar="NAME"),
    ] = None,
    threads: o.Threads = None,
    quiet: o.Quiet = False,
) -> None:
    """List the likeliest new edges of each node, from a run of train links."""
    from edgewise.io.write import check_output, write_table
    from edgewise.tasks.load import load

    check_output(output, [])
    model = load(run)
    if not hasattr(model, "recommend"):
        raise EdgewiseError(f"{run} holds a {type(model).__name__}. Use `edgewise train links`.")
    model.set_params(threads=threads)
    write_table(model.recommend(top, sources=sources, relations=relation), output)
