"""edgewise spectrum and edgewise filter"""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from edgewise._feedback import EdgewiseError, counted, notice, require_choice, require_positive
from edgewise.cli import options as o
from edgewise.cli.inputs import graph_from, graph_in_order, table_from
from edgewise.cli.show import print_json, print_rows

_USUAL_COUNT = 50
_RESPONSES = ("heat", "tikhonov", "low_pass", "high_pass", "band_pass")

Laplacian = Annotated[
    str,
    o.option("combinatorial, normalized, random-walk or regularized [the first].", metavar="NAME"),
]


@o.reads_edges
def spectrum(
    graph: o.GraphFile,
    output: o.TableOutput = None,
    count: Annotated[int | None, o.option("How many of the lowest [50].", metavar="M")] = None,
    laplacian: Laplacian = "combinatorial",
    vectors: Annotated[
        Path | None, o.option("Write the eigenvectors too, as embed does.", metavar="FILE")
    ] = None,
    plot: Annotated[Path | None, o.option("Draw them: PNG, SVG or PDF.", metavar="FILE")] = None,
    nodes: o.NodeOrder = None,
    id_column: o.IdColumn = None,
    threads: o.Threads = None,
    json: o.Json = False,
    quiet: o.Quiet = False,
    **reading: Any,
) -> None:
    """List the lowest eigenvalues of the graph's Laplacian."""
    options = locals() | reading
    import polars as pl

    from edgewise._kernels.threads import limit_threads
    from edgewise.io.vectors import VECTOR_FORMATS, check_ids_fit, write_vectors
    from edgewise.io.write import PLOT_FORMATS, check_output, write_table
    from edgewise.spectral import eigenpairs

    check_output(output, [graph, nodes])
    check_output(vectors, [graph, nodes, output], VECTOR_FORMATS)
    check_output(plot, [], PLOT_FORMATS)
    edges = graph_in_order(options)
    check_ids_fit(edges.ids, vectors)
    with limit_threads(threads):
        count = min(_USUAL_COUNT, edges.num_nodes) if count is None else count
        found = eigenpairs(edges, count, laplacian)
    _report_components(found)
    if output or not json:
        write_table(pl.DataFrame({"index": range(count), "eigenvalue": found.values}), output)
    if json:
        print_json({"laplacian": laplacian, "eigenvalues": found.values.tolist()})
    if vectors is not None:
        write_vectors(edges.ids, found.vectors, vectors)
    if plot is not None:
        from edgewise.report.plots import plot_spectrum

        plot_spectrum(found.values, laplacian, plot)


def _report_components(found: Any) -> None:
    if (zeros := int((found.values == 0).sum())) > 1:
        notice(
            f"The first {zeros:,} eigenvalues are zero, and their eigenvectors only mark connected "
            "components. --laplacian regularized puts the large communities first."
        )


def _filtered(graph: Any, x: Any, method: str, options: dict[str, Any]) -> Any:
    from edgewise import spectral

    value, kind = options[method], options["laplacian"]
    if method == "fill":
        return x
    if method == "keep":
        _report_components(found := spectral.eigenpairs(graph, value, kind))
        return found.truncate(x)
    if method == "polynomial":
        try:
            weights = [float(text) for text in value.split(",")]
        except ValueError:
            raise EdgewiseError(
                f"--polynomial is {value!r}, but must be like 1,-0.5,0.1."
            ) from None
        return spectral.polynomial_filter(graph, x, weights, kind, **o.given(options, "basis"))
    if method != "band_pass":
        require_positive(o.flag(method), value)
    response = getattr(spectral, method)(*value if method == "band_pass" else [value])
    return spectral.apply_filter(graph, x, response, kind, order=options["order"])


def _method(options: dict[str, Any]) -> str:
    names = (*_RESPONSES, "keep", "polynomial")
    chosen = list(o.given(options, *names)) or ["fill"] * options["fill"]
    if len(chosen) != 1:
        raise EdgewiseError(f"Choose one filter: {', '.join(map(o.flag, names))} or --fill.")
    for name, users in (("order", _RESPONSES), ("basis", ("polynomial",))):
        if options[name] is not None and chosen[0] not in users:
            raise EdgewiseError(f"{o.flag(name)} has no meaning for {o.flag(chosen[0])}.")
    return chosen[0]


def _signals(options: dict[str, Any]) -> tuple[Any, list[str], Any]:
    """The graph in the table's order, the columns' names, and their values with NaN for gaps."""
    import numpy as np

    from edgewise.io import values
    from edgewise.tasks.node_data import gather, report_unlinked, report_unlisted

    table = table_from(options["nodes"], options, options["column"])
    assert table is not None
    names = table.pick_all(options["column"], "--column")
    data = gather(graph_from(options["graph"], options), table, options["id_column"], names, None)
    if clash := {"id", data.id_column} & set(names):
        raise EdgewiseError(f"{clash.pop()!r} is taken for the ids, so cannot be filtered.")
    data.require_one_value_each(names)
    report_unlisted(data, np.flatnonzero(data.rows < 0), "their values are taken as missing")
    report_unlinked(data)
    advice = "Correct it, or leave the cell empty."
    cells = [values.finite_numbers(table, name, advice, gaps=True) for name in names]
    for name, numbers in zip(names, cells, strict=True):
        if np.isnan(numbers).all():
            raise EdgewiseError(f"{table.name}: {name!r} holds no values.")
    return data.graph, names, np.stack([np.append(c, np.nan)[data.rows] for c in cells], axis=1)


@o.reads_edges
def filter(
    graph: o.GraphFile,
    nodes: Annotated[Path, o.option("A table with a row for each node.", metavar="TABLE")],
    column: Annotated[list[str], o.option("The signal to filter. May repeat.", metavar="COL")],
    output: o.TableOutput = None,
    heat: Annotated[float | None, o.option("Diffuse for this long.", metavar="TIME")] = None,
    tikhonov: Annotated[
        float | None,
        o.option(
            "Denoise: trade closeness for smoothness.",
            "--tikhonov",
            "--denoise",
            metavar="STRENGTH",
        ),
    ] = None,
    low_pass: Annotated[float | None, o.option("Keep eigenvalues below.", metavar="CUTOFF")] = None,
    high_pass: Annotated[float | None, o.option("Keep those above.", metavar="CUTOFF")] = None,
    band_pass: Annotated[
        tuple[float, float] | None, o.option("Keep those between.", metavar="LOW HIGH")
    ] = None,
    keep: Annotated[int | None, o.option("Keep the lowest M eigenvectors.", metavar="M")] = None,
    polynomial: Annotated[
        str | None, o.option("The weights of L^0, L^1, ...", metavar="W0,W1,...")
    ] = None,
    fill: Annotated[
        bool, o.option("Only fill the gaps, as all filters first do.", "--fill")
    ] = False,
    basis: Annotated[str | None, o.option("Of --polynomial.", metavar="monomial|chebyshev")] = None,
    order: Annotated[int | None, o.option("Of the Chebyshev series [enough].", metavar="N")] = None,
    laplacian: Laplacian = "combinatorial",
    id_column: o.IdColumn = None,
    threads: o.Threads = None,
    json: o.Json = False,
    quiet: o.Quiet = False,
    **reading: Any,
) -> None:
    """Smooth, denoise or fill in a signal on the nodes."""
    options = locals() | reading
    import numpy as np
    import polars as pl

    from edgewise import spectral
    from edgewise._kernels.threads import limit_threads
    from edgewise.graph.ids import ids_as_column
    from edgewise.io.write import check_output, write_table
    from edgewise.spectral._laplacian import KINDS

    require_choice("--laplacian", laplacian, KINDS)
    check_output(output, [graph, nodes])
    method = _method(options)
    edges, names, given = _signals(options)
    with limit_threads(threads):
        whole = spectral.fill_missing(edges, given)
        if filled := int((np.isnan(given) & ~np.isnan(whole)).sum()):
            notice(f"Filled {counted(filled, 'gap')} with the weighted mean of the neighbours.")
        # What is still empty is a whole component, which no filter mixes with the rest.
        signals = [x := np.nan_to_num(whole), _filtered(edges, x, method, options)]
    before, after = (
        spectral.rayleigh_quotient(edges, each, laplacian).tolist() for each in signals
    )
    result = np.where(np.isnan(whole), np.nan, signals[1])
    if output or not json:
        columns = [pl.Series(n, c, nan_to_null=True) for n, c in zip(names, result.T, strict=True)]
        write_table(pl.DataFrame([ids_as_column(edges.ids), *columns]), output)
    rows = list(zip(names, before, after, strict=True))
    if json:
        print_json({"rayleigh_quotient": {name: {"before": b, "after": a} for name, b, a in rows}})
    elif output or not quiet:
        with redirect_stdout(sys.stdout if output else sys.stderr):
            print("Smoothness, as the Rayleigh quotient (lower is smoother):")
            print_rows([("", "before", "after"), *rows])
