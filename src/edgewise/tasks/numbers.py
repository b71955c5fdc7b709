"""Numbers as the target."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from torch import Tensor

from edgewise._feedback import EdgewiseError
from edgewise.io import Table, values
from edgewise.tasks import metrics
from edgewise.tasks.target import Loss, Target, one_value_each

_ITEMS_PER_STRATUM = 10


@dataclass
class Numbers(Target):
    """The network works in standard units, which `means` and `deviations` undo."""

    means: list[float] = field(default_factory=list)
    deviations: list[float] = field(default_factory=list)

    @property
    def width(self) -> int:
        return len(self.names)

    def encode(self, table: Table, owners: np.ndarray, count: int) -> np.ndarray:
        advice = "Correct it, or leave the cell empty. For classes, pass --task classification."
        y = []
        for name in self.names:
            column = table.pick(name, "--target")
            cells = values.finite_numbers(table, column, advice, gaps=True)
            y.append(one_value_each(table, column, cells, owners, count))
        return np.stack(y, axis=1)

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y[:, 0].argsort(kind="stable").argsort() // _ITEMS_PER_STRATUM

    def fit_loss(self, y: np.ndarray) -> Loss:
        for name, column in zip(self.names, y.T, strict=True):
            if len(np.unique(column[~np.isnan(column)])) < 2:
                raise EdgewiseError(
                    f"{name!r} does not vary among the training rows, so there is nothing to learn."
                )
        self.means, self.deviations = np.nanmean(y, 0).tolist(), np.nanstd(y, 0).tolist()

        def loss(output: Tensor, truth: Tensor) -> Tensor:
            standard = (truth - truth.new_tensor(self.means)) / truth.new_tensor(self.deviations)
            known = ~truth.isnan()
            return (output[known] - standard[known].to(output.dtype)).square().mean()

        return loss

    def decode(self, output: Tensor) -> np.ndarray:
        return output.cpu().double().numpy() * self.deviations + self.means

    def merit(self, prediction: np.ndarray, y: np.ndarray) -> float:
        return -float(np.mean(((prediction - y) / self.deviations)[~np.isnan(y)] ** 2))

    def scores(self, prediction: np.ndarray, y: np.ndarray) -> metrics.Scores:
        each = {
            name: metrics.number_scores(y[known, index], prediction[known, index])
            for index, name in enumerate(self.names)
            if (known := ~np.isnan(y[:, index])).any()
        }
        return metrics.over_targets(each, len(self.names))

    def errors(self, prediction: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        return [errors[~np.isnan(errors)] for errors in np.abs(prediction - y).T]

    def columns(self, prediction: np.ndarray) -> list[pl.Series]:
        result = []
        for index, margin in enumerate(self.margins):
            value = prediction[:, index]
            parts = {"prediction": value}
            if margin is not None:
                parts |= {"low": value - margin, "high": value + margin}
            result += [pl.Series(self._prefix(index) + name, part) for name, part in parts.items()]
        return result
