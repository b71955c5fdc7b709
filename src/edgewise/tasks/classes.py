"""Classes as the target: one class in each of some columns, or any number of labels."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from edgewise._feedback import EdgewiseError, counted, examples, inform, notice, require_choice
from edgewise.io import Table, values
from edgewise.tasks import metrics
from edgewise.tasks.target import Loss, Target, one_value_each

MOST_CLASSES = 2000
# A class's weight is its share of the training rows to the minus this power.
WEIGHT_POWERS = {"sqrt": 0.5, "balanced": 1.0, "none": 0.0}
# What the logits may be multiplied by, as the validation items call for.
_SHARPNESSES = (0.6, 1.0, 1.5, 2.2, 3.3)
_JOINER = "|"


def _keys(table: Table, column: str) -> pl.Series:
    """Each row's class as text. `NA` is a gap among numbers or booleans, and otherwise a class."""
    text, given = values.categories(table.columns[column]), values.filled(table, column)
    words = given.drop_nulls().str.to_lowercase()
    if words.str.contains(r"^(-?\d+(\.\d+)?|true|false|yes|no)$").all():
        return (
            given.str.replace(r"\.0+$", "")
            .str.replace("^(?i:true)$", "true")
            .str.replace("^(?i:false)$", "false")
        )
    return text


def _classes(table: Table, column: str) -> list[Any]:
    """The distinct classes in order, each as it was first typed, or in its own type."""
    keys, cells = _keys(table, column), table.columns[column]
    rows = (keys.is_first_distinct() & keys.is_not_null()).arg_true()
    order = pl.DataFrame({"size": keys[rows].cast(pl.Float64, strict=False), "text": keys[rows]})
    native = cells.dtype.is_integer() or cells.dtype.is_float() or cells.dtype == pl.Boolean
    found = (cells if native else keys if cells.dtype != pl.String else cells)[rows]
    classes = order.with_columns(found=found).sort("size", "text")["found"].to_list()
    where = f"{table.name}: {column!r}"
    if len(classes) < 2:
        held = f"a single class, {examples(classes)}" if classes else "no values"
        raise EdgewiseError(f"{where} holds {held}, but a classifier needs at least two classes.")
    if len(classes) > MOST_CLASSES:
        raise EdgewiseError(
            f"{where} holds {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. Check "
            "--target, or pass --task regression for numbers."
        )
    if odd := keys.filter(values.filled(table, column).is_null()).drop_nulls().unique().to_list():
        notice(f"{where}: took {examples(odd)} as a class. Leave a cell empty to mean unknown.")
    return classes


def _codes(table: Table, column: str, classes: list[Any]) -> np.ndarray:
    """Class numbers, with NaN for a gap and `len(classes)` for a class that is not among them."""
    known = _keys(Table(pl.DataFrame({column: classes}), table.name), column)
    keys = _keys(table, column)
    codes = keys.replace_strict(known, range(len(known)), default=len(known)).cast(pl.Float64)
    if len(new := keys.filter(keys.is_not_null() & (codes == len(known))).unique()):
        notice(f"{table.name}: the model never saw {examples(new.sort())} in {column!r}.")
    return codes.set(keys.is_null(), None).to_numpy()


def _joined(chosen: np.ndarray, classes: list[Any]) -> pl.Series:
    rows, columns = chosen.nonzero()
    names = pl.Series([str(name) for name in classes])[columns]
    return (
        pl.DataFrame({"row": rows, "name": names})
        .group_by("row", maintain_order=True)
        .agg(pl.col("name").str.join(_JOINER))["name"]
    )


@dataclass
class Classes(Target):
    """One softmax for each column. A prediction is (items, columns, most classes)."""

    classes: list[list[Any]] = field(default_factory=list)
    class_weight: str = "sqrt"
    sharpness: float = 1.0

    @property
    def _sizes(self) -> list[int]:
        return [len(classes) for classes in self.classes]

    @property
    def width(self) -> int:
        return len(self._sizes) * max(self._sizes)

    def encode(self, table: Table, owners: np.ndarray, count: int) -> np.ndarray:
        columns = [table.pick(name, "--target") for name in self.names]
        y = [
            one_value_each(table, column, _codes(table, column, classes), owners, count)
            for column, classes in zip(columns, self.classes, strict=True)
        ]
        return np.stack(y, axis=1)

    def _counts(self, y: np.ndarray) -> np.ndarray:
        """(columns, most classes)"""
        most = max(self._sizes)
        return np.stack([np.bincount(c[~np.isnan(c)].astype(int), minlength=most) for c in y.T])

    def strata(self, y: np.ndarray) -> np.ndarray:
        """An item goes with the rarest class that it has."""
        codes, columns = np.nan_to_num(y).astype(int), np.arange(y.shape[1])
        rarest = np.where(np.isnan(y), np.inf, self._counts(y)[columns, codes]).argmin(axis=1)
        return rarest * max(self._sizes) + codes[np.arange(len(y)), rarest]

    def _logits(self, output: Tensor) -> Tensor:
        logits = output.unflatten(1, (len(self._sizes), -1))
        if min(self._sizes) == max(self._sizes):
            return logits
        padding = torch.arange(max(self._sizes)) >= torch.tensor(self._sizes)[:, None]
        return logits.masked_fill(padding.to(output.device), -torch.inf)

    def _check_training_classes(self, counts: np.ndarray) -> None:
        for name, classes, seen in zip(self.names, self.classes, counts, strict=True):
            if np.count_nonzero(seen) < 2:
                raise EdgewiseError(
                    f"The training rows hold a single class of {name!r} at most, but a classifier "
                    "needs at least two classes."
                )
            if absent := [c for c, count in zip(classes, seen, strict=False) if not count]:
                notice(f"No training row has {examples(absent)} as its {name!r}.")

    def fit_loss(self, y: np.ndarray) -> Loss:
        counts = self._counts(y)
        self._check_training_classes(counts)
        shares = np.maximum(counts, 1) / counts.sum(axis=1, keepdims=True)
        weights = torch.tensor(shares ** -WEIGHT_POWERS[self.class_weight], dtype=torch.float32)

        def loss(output: Tensor, truth: Tensor) -> Tensor:
            codes = truth.nan_to_num().long()
            weight = weights.to(output.device).T.gather(0, codes) * ~truth.isnan()
            surprise = -self._logits(output).log_softmax(-1).gather(2, codes[..., None])[..., 0]
            return (surprise * weight).sum() / weight.sum()

        return loss

    def decode(self, output: Tensor) -> np.ndarray:
        return (self._logits(output) * self.sharpness).softmax(-1).cpu().numpy()

    def _chances(self, prediction: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The probability given to the true class, with NaN for a gap."""
        codes = np.nan_to_num(y).astype(int)[..., None]
        return np.where(np.isnan(y), np.nan, np.take_along_axis(prediction, codes, 2)[..., 0])

    def _merits(self, prediction: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Accuracy less the Brier score at each sharpness, with classes weighted as in the loss.

        Accuracy alone moves in jumps on a small set, and the log loss turns upward from a few
        confident mistakes long before the model stops improving.
        """
        items, columns = np.nonzero(~np.isnan(y))
        codes, counts = y[items, columns].astype(int), self._counts(y)
        shares = counts[columns, codes] / counts.sum(axis=1)[columns]
        weights = shares ** -WEIGHT_POWERS[self.class_weight]
        chances = prediction[items, columns].T
        logs = np.log(np.maximum(chances / chances.max(axis=0), 1e-4), order="C")
        right, merits = chances.argmax(axis=0) == codes, []
        for sharpness in _SHARPNESSES:
            odds = np.exp(logs * np.float32(sharpness))
            total, true = odds.sum(axis=0), odds[codes, np.arange(len(codes))]
            brier = np.square(odds).sum(axis=0) / total**2 - 2 * true / total + 1
            merits.append(np.average(right - brier, weights=weights))
        return np.array(merits)

    def merit(self, prediction: np.ndarray, y: np.ndarray) -> float:
        """At the best sharpness: a well-regularised model is timid, which is no mark against it."""
        return float(self._merits(prediction, y).max())

    def calibrate(self, prediction: np.ndarray, y: np.ndarray) -> None:
        self.sharpness *= _SHARPNESSES[self._merits(prediction, y).argmax()]

    def scores(self, prediction: np.ndarray, y: np.ndarray) -> metrics.Scores:
        each = {
            name: metrics.class_scores(
                y[known, index].astype(int), prediction[known, index, : len(classes)], classes
            )
            for index, (name, classes) in enumerate(zip(self.names, self.classes, strict=True))
            if (known := ~np.isnan(y[:, index])).any()
        }
        return metrics.over_targets(each, len(self.names))

    def errors(self, prediction: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        return [1 - chances[~np.isnan(chances)] for chances in self._chances(prediction, y).T]

    def columns(self, prediction: np.ndarray) -> list[pl.Series]:
        result = []
        for index, (classes, margin) in enumerate(zip(self.classes, self.margins, strict=True)):
            chances = prediction[:, index, : len(classes)]
            parts = {"prediction": pl.Series(classes)[chances.argmax(axis=1)]}
            parts |= {f"probability_{c}": pl.Series(chances[:, i]) for i, c in enumerate(classes)}
            if margin is not None:
                parts["set"] = _joined(_at_least(chances, 1 - margin), classes)
            result += [part.alias(self._prefix(index) + name) for name, part in parts.items()]
        return result


def _at_least(chances: np.ndarray, threshold: float) -> np.ndarray:
    """The classes that reach the threshold, and always the likeliest."""
    return (chances >= threshold) | (np.arange(chances.shape[1]) == chances.argmax(1)[:, None])


@dataclass
class Labels(Classes):
    """Any number of labels from one column, a row each. Each label is a yes-or-no column of `y`."""

    @property
    def _sizes(self) -> list[int]:
        return [2] * len(self.classes[0])

    def encode(self, table: Table, owners: np.ndarray, count: int) -> np.ndarray:
        codes = _codes(table, table.pick(self.names[0], "--target"), self.classes[0])
        rows = np.flatnonzero(~np.isnan(codes))
        y = np.full((count, len(self._sizes) + 1), np.nan)
        y[owners[rows]] = 0
        y[owners[rows], codes[rows].astype(int)] = 1
        return y[:, :-1]

    def _check_training_classes(self, counts: np.ndarray) -> None:
        if absent := [c for c, seen in zip(self.classes[0], counts, strict=True) if not seen[1]]:
            notice(f"No training row has {examples(absent)} as its {self.names[0]!r}.")

    def scores(self, prediction: np.ndarray, y: np.ndarray) -> metrics.Scores:
        return metrics.label_scores(y == 1, _at_least(prediction[..., 1], 0.5), self.classes[0])

    def errors(self, prediction: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        return []

    def columns(self, prediction: np.ndarray) -> list[pl.Series]:
        labels, chances = self.classes[0], prediction[..., 1]
        each = [pl.Series(f"probability_{c}", chances[:, i]) for i, c in enumerate(labels)]
        return [_joined(_at_least(chances, 0.5), labels).alias("prediction"), *each]


def read_classes(table: Table, columns: list[str], owners: np.ndarray, weighting: str) -> Classes:
    require_choice("class_weight", weighting, WEIGHT_POWERS)
    classes = [_classes(table, column) for column in columns]
    pairs = pl.DataFrame({"owner": owners, "class": _keys(table, columns[0])}).drop_nulls().unique()
    several = pairs.filter(pl.col("owner").is_duplicated())["owner"].n_unique()
    if len(columns) == 1 and several:
        notice(
            f"{table.name}: {counted(several, 'id')} with more than one {columns[0]!r}, so each "
            "node may be given several labels."
        )
        return Labels(columns, classes, weighting)
    inform(f"Predicting {examples(columns)}, with {counted(len(classes[0]), 'class', 'classes')}.")
    return Classes(columns, classes, weighting)
