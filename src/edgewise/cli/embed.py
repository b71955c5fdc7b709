"""edgewise embed, edgewise similar and edgewise cluster"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from edgewise._feedback import EdgewiseError, counted, inform, require_choice, require_count
from edgewise.cli import options as o
from edgewise.cli.inputs import graph_in_order, table_from
from edgewise.cli.show import print_json, print_scores

_METHODS = {
    "node2vec": "Node2Vec",
    "deepwalk": "DeepWalk",
    "spectral": "SpectralEmbedding",
    "roles": "Roles",
}
_SETTINGS = ("dimensions", "p", "q", "walks", "length", "window", "time_limit", "threads")

Method = Annotated[str, o.option("[node2vec]", metavar="|".join(_METHODS))]
Dimensions = Annotated[
    int | None, o.option("Numbers in a vector [128; spectral 64; roles 32].", metavar="N")
]
Walks = Annotated[int | None, o.option("Walks from each node [10].", metavar="N")]
Length = Annotated[int | None, o.option("Nodes in a walk [80].", metavar="N")]
Window = Annotated[int | None, o.option("How far a context reaches [10].", metavar="N")]
Plot = Annotated[Path | None, o.option("Draw the vectors: PNG, SVG or PDF.", metavar="FILE")]


def _prepare(options: dict[str, Any]) -> tuple[Any, Any]:
    """The estimator, not yet fitted, and the graph. Mistakes come out before the long work."""
    import edgewise
    from edgewise.embed.walks import check_biases
    from edgewise.io.write import PLOT_FORMATS, check_output

    require_choice("--method", options["method"], _METHODS)
    check_output(options["plot"], [], PLOT_FORMATS)
    check_biases(*(1 if options[name] is None else options[name] for name in "pq"))
    model, settings = getattr(edgewise, _METHODS[options["method"]])(), o.given(options, *_SETTINGS)
    if unused := [name for name in settings if name not in model.get_params()]:
        raise EdgewiseError(f"{o.flag(unused[0])} has no meaning for --method {options['method']}.")
    model.set_params(**o.given(options, *model.get_params()))
    return model, graph_in_order(options)


def _draw(ids: Any, vectors: Any, groups: Any, path: Path | None) -> None:
    if path is not None:
        from edgewise.embed.search import unit_rows
        from edgewise.report.plots import plot_vectors

        plot_vectors(ids, unit_rows(vectors), groups, path)


@o.reads_edges
def embed(
    graph: o.GraphFile,
    output: Annotated[
        Path | None,
        o.option("CSV, Parquet, NPZ or word2vec .txt [print].", "-o", "--output", metavar="FILE"),
    ] = None,
    method: Method = "node2vec",
    dimensions: Dimensions = None,
    p: o.P = None,
    q: o.Q = None,
    walks: Walks = None,
    length: Length = None,
    window: Window = None,
    save: Annotated[
        Path | None, o.option("Keep the model, for nodes that come later.", metavar="RUN")
    ] = None,
    labels: Annotated[
        Path | None, o.option("Score the vectors on rows of id,label.", metavar="TABLE")
    ] = None,
    target: Annotated[str | None, o.option("The labels' column [label].", metavar="COL")] = None,
    plot: Plot = None,
    nodes: o.NodeOrder = None,
    id_column: o.IdColumn = None,
    time_limit: o.TimeLimit = None,
    seed: o.Seed = None,
    threads: o.Threads = None,
    json: o.Json = False,
    quiet: o.Quiet = False,
    **reading: Any,
) -> None:
    """Give every node a vector."""
    options = locals() | reading
    from edgewise.io.vectors import VECTOR_FORMATS, check_ids_fit, write_vectors
    from edgewise.io.write import check_output
    from edgewise.runs import check_destination

    check_output(output, [graph, nodes, labels], VECTOR_FORMATS)
    if save is not None and output is not None and save.resolve() == output.resolve():
        raise EdgewiseError("--save names a folder and -o a file, so they must differ.")
    if save is not None:
        check_destination(save)
    if target is not None and labels is None:
        raise EdgewiseError("--target picks a column of --labels, which was not given.")
    model, edges = _prepare(options)
    check_ids_fit(edges.ids, output)
    known = None
    if (table := table_from(labels, options, [target or "label"])) is not None:
        from edgewise.embed.labels import KnownLabels

        known = KnownLabels.read(table, edges.ids, id_column, target)

    model.fit(edges)
    if save is not None:
        model.save(save)
    ids, vectors = model.ids_, model.vectors_
    del model, edges  # Writing copies the vectors, which then fit where these were.
    if output or not (save or labels or plot or json):
        write_vectors(ids, vectors, output)
    inform(f"Embedded {counted(len(ids), 'node')} in {vectors.shape[1]} dimensions.")
    facts = {"nodes": len(ids), "dimensions": vectors.shape[1]}
    if known is not None:
        print_scores(facts | known.score(vectors, seed or 0), json)
    elif json:
        print_json(facts)
    _draw(ids, vectors, known and known.first_names(len(ids)), plot)


@o.reads_edges
def cluster(
    graph: o.GraphFile,
    output: o.TableOutput = None,
    clusters: Annotated[int | None, o.option("How many [chosen].", metavar="K")] = None,
    method: Method = "node2vec",
    dimensions: Dimensions = None,
    p: o.P = None,
    q: o.Q = None,
    walks: Walks = None,
    length: Length = None,
    window: Window = None,
    plot: Plot = None,
    nodes: o.NodeOrder = None,
    id_column: o.IdColumn = None,
    time_limit: o.TimeLimit = None,
    seed: o.Seed = None,
    threads: o.Threads = None,
    json: o.Json = False,
    quiet: o.Quiet = False,
    **reading: Any,
) -> None:
    """Find communities, or with --method roles, nodes that play the same part."""
    options = locals() | reading
    from edgewise.embed import clusters as clustering
    from edgewise.io.write import check_output, write_table

    check_output(output, [graph, nodes])
    model, edges = _prepare(options)
    if clusters is not None:
        require_count("--clusters", clusters, most=edges.num_nodes)
    table = clustering.cluster(model.fit(edges), clusters, seed=seed or 0)
    if output or not json:
        write_table(table, output)
    labels = table["cluster"].to_numpy()
    count, quality = int(labels.max()) + 1, clustering.modularity(edges, labels)
    inform(f"Found {counted(count, 'cluster')}, with modularity {quality:.3f}.")
    if json:
        print_json({"nodes": edges.num_nodes, "clusters": count, "modularity": quality})
    _draw(model.ids_, model.vectors_, labels, plot)


def similar(
    vectors: Annotated[Path, Argument(metavar="VECTORS", help="A file or run that embed wrote.")],
    node: Annotated[str, Argument(metavar="ID", help="The node to compare the others with.")],
    top: Annotated[int, o.option("How many to list [10].", metavar="K")] = 10,
    output: o.TableOutput = None,
    header: o.Header = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """List the nodes whose vectors are nearest to one node's."""
    from edgewise.embed.search import most_similar
    from edgewise.io.vectors import read_vectors
    from edgewise.io.write import check_output, write_table

    check_output(output, [vectors])
    if vectors.is_dir():
        from edgewise.tasks.load import load

        if unused := o.given(locals(), "header", "encoding", "decimal"):
            raise EdgewiseError(
                f"{o.flag(next(iter(unused)))} is for a file, and {vectors} is a run."
            )
        if not hasattr(model := load(vectors), "vectors_"):
            raise EdgewiseError(f"{vectors} holds no vectors. Give a run that embed --save wrote.")
        found = model.most_similar(node, top)
    else:
        found = most_similar(*read_vectors(vectors, header, encoding, decimal), node, top)
    if output or not json:
        write_table(found, output)
    if json:
        print_json(found.to_dicts())
