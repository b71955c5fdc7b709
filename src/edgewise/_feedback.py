"""How the library speaks to its user: errors, notices and progress."""

from __future__ import annotations

import difflib
import logging
import math
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from numbers import Integral, Real
from typing import Any

logger = logging.getLogger("edgewise")

_SECONDS_BETWEEN_LOG_LINES = 5.0


class EdgewiseError(ValueError):
    """A mistake in the input or the settings. The message names it, and the likely fix."""


def notice(message: str) -> None:
    """Report a decision that the user may want to overrule."""
    logger.warning("%s", message)


def inform(message: str) -> None:
    """Report routine work. The command shows it; Python does at the INFO logging level."""
    logger.info("%s", message)


@contextmanager
def silently() -> Iterator[None]:
    """For a first look at a file that is then read in earnest."""

    def refuse(_: logging.LogRecord) -> bool:
        return False

    logger.addFilter(refuse)
    try:
        yield
    finally:
        logger.removeFilter(refuse)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def examples(values: Iterable[object], most: int = 5) -> str:
    """Quote the first few values, each cut short enough for one line."""
    shown = []
    for index, value in enumerate(values):
        if index == most:
            shown.append("...")
            break
        text = str(value)
        shown.append(repr(text if len(text) <= 40 else text[:37] + "..."))
    return ", ".join(shown)


def suggestion(wanted: str, known: Iterable[str]) -> str:
    """A sentence naming the nearest known spelling, or nothing."""
    spellings = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(wanted.casefold(), spellings, n=1)
    return f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise EdgewiseError(
            f"{name} is {value!r}, but must be one of {', '.join(choices)}."
            + suggestion(str(value), choices)
        )


def require_count(name: str, value: object, least: int = 1, most: int = 2**31 - 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise EdgewiseError(f"{name} is {value!r}, but must be a whole number, at least {least}.")
    if int(value) > most:
        raise EdgewiseError(f"{name} is {value!r}, but must be at most {most:,}.")


def require_positive(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise EdgewiseError(f"{name} is {value!r}, but must be a positive, finite number.")


def require_share(name: str, value: float) -> None:
    if not 0 <= value < 1:
        raise EdgewiseError(f"{name} is {value!r}, but must be at least 0 and below 1.")


def require_extra(module: str, purpose: str) -> Any:
    """A module of the chem extra."""
    try:
        return import_module(module)
    except ImportError:
        raise EdgewiseError(
            f"{purpose} needs the extra edgewise[chem]. Install it with: pip install rdkit ase"
        ) from None


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int, str], None]]:
    """Yield `update(done, remark)`: a bar on a terminal, and a line now and then in a log."""
    if logger.isEnabledFor(logging.INFO) and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress, TextColumn

        remark = TextColumn("{task.fields[remark]}", markup=False)
        columns = (*Progress.get_default_columns(), remark)
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(title, total=total, remark="")
            yield lambda done, text: bar.update(task, completed=done, remark=text)
        return

    last = time.monotonic()

    def log(done: int, text: str) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LOG_LINES:
            last = time.monotonic()
            inform(f"{title}: {done / total:.0%} {text}".rstrip())

    yield log
