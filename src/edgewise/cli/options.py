"""Options that mean the same in every command."""

import logging
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from edgewise._feedback import flag as flag
from edgewise._feedback import logger


def option(text: str, *names: str, metavar: str | None = None) -> Any:
    return Option(*names, help=text, metavar=metavar, show_default=False)


def _set_verbosity(quiet: bool) -> bool:
    logger.setLevel(logging.ERROR if quiet else logging.INFO)
    return quiet


GraphFile = Annotated[Path, Argument(metavar="GRAPH", help="An edge list.")]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="A folder that training wrote.")]

Directed = Annotated[bool, option("Edges run from source to target only.", "--directed")]
EdgeColumns = Annotated[
    tuple[str, str] | None, option("The columns of an edge's ends.", metavar="SOURCE TARGET")
]
WeightColumn = Annotated[str | None, option("The edges' weights [weight].", metavar="COL")]
RelationColumn = Annotated[str | None, option("Each edge's type.", metavar="COL")]
TimeColumn = Annotated[str | None, option("Each edge's time: a number or a date.", metavar="COL")]
Unweighted = Annotated[bool, option("Ignore the weights.", "--unweighted")]
Repeats = Annotated[
    str | None, option("What to do with rows that name the same edge.", metavar="sum|first")
]
Header = Annotated[
    bool | None, option("Whether the first row names the columns.", "--header/--no-header")
]
Encoding = Annotated[str | None, option("Of the text files [utf-8].", metavar="NAME")]
Decimal = Annotated[str | None, option("The decimal mark, where in doubt.", metavar=".|,")]
DateOrder = Annotated[str | None, option("Day or month first, where in doubt.", metavar="dmy|mdy")]

NodeOrder = Annotated[
    Path | None, option("Lists nodes in order, those without edges too.", metavar="TABLE")
]
IdColumn = Annotated[str | None, option("The ids of the nodes or graphs [id].", metavar="COL")]
SmilesColumn = Annotated[str | None, option("The molecules [smiles].", metavar="COL")]
Labels = Annotated[
    Path | None, option("More columns about the graphs, paired by id.", metavar="TABLE")
]
SeriesFile = Annotated[Path | None, option("The latest values, for a forecast.", metavar="TABLE")]
SeriesTime = Annotated[str | None, option("The series' times [by name].", metavar="COL")]
ValueColumn = Annotated[str | None, option("The values of a long series.", metavar="COL")]
Task = Annotated[
    str | None, option("[chosen from the target]", metavar="classification|regression")
]
SplitColumn = Annotated[str | None, option("Holds train, val and test [split].", metavar="COL")]
ClassWeight = Annotated[
    str | None, option("For rare classes [sqrt].", metavar="sqrt|balanced|none")
]
SparseFeatures = Annotated[Path | None, option("Rows of id,feature,value.", metavar="FILE")]

Features = Annotated[
    list[str] | None, option("Learn from these columns only. May repeat.", metavar="COL")
]
Ignore = Annotated[list[str] | None, option("Leave this column out. May repeat.", metavar="COL")]
Positions = Annotated[
    list[str] | None, option("A coordinate, for egnn. Repeat it for each.", metavar="COL")
]
RunOutput = Annotated[Path, option("The run folder to write.", "-o", "--output", metavar="RUN")]
Depth = Annotated[int | None, option("The number of layers [by model].", metavar="N")]
Heads = Annotated[int | None, option("Attention heads [4].", metavar="N")]
Degree = Annotated[int | None, option("Of a filter [cheb 2; poly 10].", metavar="N")]
Dropout = Annotated[float | None, option("[chosen]", metavar="SHARE")]
Residual = Annotated[bool | None, option("[chosen]", "--residual/--no-residual")]
Norm = Annotated[str | None, option("[chosen]", metavar="none|layer|batch")]
WeightDecay = Annotated[float | None, option("[chosen]", metavar="RATE")]
P = Annotated[float | None, option("Below 1, walks tend to go back [1].", "--p", metavar="P")]
Q = Annotated[float | None, option("Below 1, walks tend to move away [1].", "--q", metavar="Q")]

TableOutput = Annotated[
    Path | None, option("CSV, TSV or Parquet [print it].", "-o", "--output", metavar="FILE")
]
Patience = Annotated[int | None, option("Stop after this many epochs with no gain.", metavar="N")]
TimeLimit = Annotated[float | None, option("End training within this time.", metavar="SECONDS")]
Seed = Annotated[int | None, option("The same seed gives the same result.", metavar="N")]
Threads = Annotated[int | None, option("How many threads to use [all cores].", metavar="N")]
Device = Annotated[str | None, option("Where the network runs [cpu].", metavar="NAME")]
Json = Annotated[bool, option("Print the result as JSON.", "--json")]
Quiet = Annotated[
    bool, Option("--quiet", "-q", callback=_set_verbosity, help="No progress and no notices.")
]


_READING = {
    "directed": (Directed, False),
    "edge_columns": (EdgeColumns, None),
    "weight_column": (WeightColumn, None),
    "unweighted": (Unweighted, False),
    "repeats": (Repeats, None),
    "header": (Header, None),
    "encoding": (Encoding, None),
    "decimal": (Decimal, None),
}


def reads_edges(command: Any) -> Any:
    """Gives a command the options for reading an edge list. They arrive in its `**reading`."""
    *own, _ = signature(command).parameters.values()
    added = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        for name, (kind, default) in _READING.items()
    ]
    command.__signature__ = Signature(own + added)
    return command


def given(options: dict[str, Any], *names: str) -> dict[str, Any]:
    """Those of the named options that the user set."""
    return {name: options[name] for name in names if options.get(name) is not None}
