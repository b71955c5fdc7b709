"""The command: parse, call, print. Commands import what they need, so `--help` stays quick."""

from __future__ import annotations

import io
import logging
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer

import edgewise
from edgewise._feedback import EdgewiseError, logger
from edgewise.cli import (
    compare,
    demo,
    embed,
    forecast,
    graphs,
    info,
    links,
    predict,
    spectral,
    train,
)

_PLAIN: dict[str, Any] = {
    "no_args_is_help": True,
    "add_completion": False,
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
    "context_settings": {"help_option_names": ["-h", "--help"], "max_content_width": 100},
}

app = typer.Typer(**_PLAIN)
train_app = typer.Typer(help="Train a model, score it, and save it as a run.", **_PLAIN)
train_app.command()(train.nodes)
train_app.command()(links.links)
train_app.command()(graphs.graphs)
train_app.command()(forecast.forecast)
app.add_typer(train_app, name="train")
_COMMANDS: list[Any] = [demo.demo, info.info, predict.predict, predict.evaluate, links.recommend]
_COMMANDS += [embed.embed, embed.similar, embed.cluster, compare.compare]
_COMMANDS += [spectral.spectrum, spectral.filter]
for _command in _COMMANDS:
    app.command()(_command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"edgewise {edgewise.__version__}")
        raise typer.Exit


@app.callback()
def _edgewise(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Machine learning on graphs, from your own files. Start with `edgewise demo`."""


def main(arguments: Sequence[str] | None = None) -> None:
    handler, level = logging.StreamHandler(), logger.level
    logger.addHandler(handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Like our files, so that `>` loses no id.
    try:
        app(arguments, prog_name="edgewise")
    except EdgewiseError as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(2) from None
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
