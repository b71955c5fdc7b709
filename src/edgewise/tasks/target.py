"""What is being predicted: how it is read, learned, scored and written."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from torch import Tensor

from edgewise._feedback import EdgewiseError
from edgewise.io import Table, values
from edgewise.io.table import plain
from edgewise.tasks.metrics import Scores

COVERAGE = 0.9
_FEW_CLASSES = 20

Loss = Callable[[Tensor, Tensor], Tensor]


@dataclass
class Target(ABC):
    """Its fields are plain JSON values. True values, `y`, are (items, columns) with NaN for gaps.

    `margins` holds, for each target, the error that `COVERAGE` of the validation items stay within.
    """

    names: list[str]
    margins: list[float | None] = field(default_factory=list, kw_only=True)

    @property
    @abstractmethod
    def width(self) -> int:
        """How many numbers the network must put out."""

    @abstractmethod
    def encode(self, table: Table, owners: np.ndarray, count: int) -> np.ndarray:
        """`y` for `count` items, where row r of the table belongs to item `owners[r]`."""

    @abstractmethod
    def strata(self, y: np.ndarray) -> np.ndarray:
        """The groups that a random split keeps in proportion."""

    @abstractmethod
    def fit_loss(self, y: np.ndarray) -> Loss:
        """Learn what the loss needs from the training items."""

    @abstractmethod
    def decode(self, output: Tensor) -> np.ndarray:
        """The network's output as a prediction: probabilities, or numbers in the user's units."""

    @abstractmethod
    def merit(self, prediction: np.ndarray, y: np.ndarray) -> float:
        """The one quick figure by which epochs and models are chosen. Higher is better."""

    @abstractmethod
    def scores(self, prediction: np.ndarray, y: np.ndarray) -> Scores: ...

    @abstractmethod
    def errors(self, prediction: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        """For each target, how far off each labelled item is."""

    @abstractmethod
    def columns(self, prediction: np.ndarray) -> list[pl.Series]: ...

    def calibrate(self, prediction: np.ndarray, y: np.ndarray) -> None:  # noqa: B027
        """Adjust `decode` to the validation items."""

    def fit_margins(self, prediction: np.ndarray, y: np.ndarray) -> None:
        self.margins = []
        for errors in self.errors(prediction, y):
            rank = math.ceil((len(errors) + 1) * COVERAGE)
            self.margins.append(float(np.sort(errors)[rank - 1]) if rank <= len(errors) else None)

    def _prefix(self, index: int) -> str:
        return f"{self.names[index]}_" if len(self.names) > 1 else ""


def one_value_each(
    table: Table, column: str, cells: np.ndarray, owners: np.ndarray, count: int
) -> np.ndarray:
    """Each item's value. An id may come twice, but not with two different values."""
    rows, y = np.flatnonzero(~np.isnan(cells)), np.full(count, np.nan)
    y[owners[rows[::-1]]] = cells[rows[::-1]]
    clashes = rows[y[owners[rows]] != cells[rows]]
    if clashes.size:
        raise EdgewiseError(
            f"{table.where(clashes[0])}: this id came before with another {column}. Keep one row."
        )
    return y


def _holds_numbers(table: Table, column: str) -> bool:
    text = values.filled(table, column).drop_nulls()
    if text.n_unique() <= 2 or text.str.contains(r"^0\d").any():
        return False
    numbers, strays = values.numbers(table, column)
    if 10 * len(strays) > len(text):
        return False
    distinct: Any = np.unique(numbers[np.isfinite(numbers)])
    if (distinct % 1).any():
        return True
    named_so = any(word in plain(column) for word in ("label", "class", "categor"))
    if 2 * len(distinct) <= len(text) and (len(distinct) <= _FEW_CLASSES or named_so):
        return False
    # Class numbers run from 0 or 1 with no gaps, and each is used many times.
    numbered = distinct[0] in (0, 1) and np.ptp(distinct) == len(distinct) - 1
    return not (numbered and len(distinct) ** 2 <= len(text))


def guess_task(table: Table, columns: list[str]) -> str:
    numeric = {column: _holds_numbers(table, column) for column in columns}
    if len(set(numeric.values())) > 1:
        number, label = (next(c for c in numeric if numeric[c] == kind) for kind in (True, False))
        raise EdgewiseError(
            f"{number!r} looks like numbers and {label!r} like classes. Train a run for each, or "
            "pass --task to treat both alike."
        )
    return "regression" if numeric[columns[0]] else "classification"
