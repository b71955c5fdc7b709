"""edgewise train forecast, and using its runs"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from edgewise._feedback import EdgewiseError, inform
from edgewise.cli import options as o
from edgewise.cli.inputs import TEXT_OPTIONS, graph_options, reading_options
from edgewise.cli.show import print_forecast_scores

_COLUMNS = ("time_column", "id_column", "value_column", "ignore")
Share = Annotated[float | None, o.option("Of the steps [0.1; the last 0.2].", metavar="SHARE")]


@o.reads_edges
def forecast(
    graph: Annotated[
        Path,
        Argument(metavar="GRAPH", help="An edge list, or a matrix in the order of the columns."),
    ],
    series: Annotated[
        Path, o.option("A column for each node, or rows of time,id,value.", metavar="TABLE")
    ],
    horizon: Annotated[int, o.option("How many steps to forecast.", metavar="H")],
    output: o.RunOutput,
    window: Annotated[int | None, o.option("Steps of history [12, or H].", metavar="N")] = None,
    model: Annotated[str | None, o.option("[diffusion]", metavar="diffusion|cheb")] = None,
    period: Annotated[
        list[float] | None, o.option("The steps in a cycle. May repeat [by date].", metavar="N")
    ] = None,
    missing: Annotated[
        list[str] | None, o.option("This means missing. May repeat.", metavar="VALUE")
    ] = None,
    distances: Annotated[bool, o.option("The weights are distances.", "--distances")] = False,
    time_column: o.SeriesTime = None,
    id_column: o.IdColumn = None,
    value_column: o.ValueColumn = None,
    ignore: o.Ignore = None,
    valid_size: Share = None,
    test_size: Share = None,
    hidden: Annotated[int | None, o.option("The layers' width [48].", metavar="N")] = None,
    depth: o.Depth = None,
    degree: Annotated[int | None, o.option("The hops of each layer [2].", metavar="N")] = None,
    dropout: o.Dropout = None,
    learning_rate: Annotated[float | None, o.option("[0.004]", metavar="RATE")] = None,
    weight_decay: o.WeightDecay = None,
    epochs: Annotated[int | None, o.option("[25]", metavar="N")] = None,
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
    """Forecast a series on every node. Ctrl-C keeps the best model so far."""
    options = locals() | reading
    from edgewise.io.network import read_inputs
    from edgewise.runs import check_destination

    check_destination(output)
    asked = reading_options(options) | o.given(options, *_COLUMNS)
    inputs = read_inputs(graph, series, missing, distances, asked)

    from edgewise.tasks.forecast import Forecaster

    estimator = Forecaster()
    estimator.set_params(**o.given(options, *estimator.get_params()))
    estimator.fit(*inputs).save(output)
    print_forecast_scores(estimator.metrics_, json)
    inform(f"Saved the run. The steps after the series are in {output / 'predictions.csv'}.")


def series_options(options: dict[str, Any]) -> dict[str, Any]:
    """For the `predict` and `evaluate` of a forecaster."""
    if options["graph"] is not None:
        raise EdgewiseError(
            "A forecast keeps the graph of training. Give new values with --series."
        )
    if unused := graph_options(options).keys() - {"time_column"}:
        raise EdgewiseError(f"{o.flag(min(unused))} is for an edge list, and none is read here.")
    asked = o.given(options, *_COLUMNS, *TEXT_OPTIONS)
    if asked and options["series"] is None:
        raise EdgewiseError(f"{o.flag(min(asked))} says how to read --series, but none was given.")
    return asked
