"""Lines a series up: in parts for training, or with the series that a model was trained on."""

from __future__ import annotations

import numpy as np

from edgewise._feedback import EdgewiseError, counted, examples, notice
from edgewise.graph.ids import positions
from edgewise.io.series import Series


def split_steps(
    series: Series, window: int, horizon: int, valid_size: float, test_size: float
) -> tuple[list[int], dict[str, range]]:
    """Where training and validation end, and each part's windows by their first step ahead.

    A window's history may reach into an earlier part, but all of its steps ahead are in its own.
    """
    count = len(series.values)
    tested = max(round(test_size * count), horizon) if test_size else 0
    ends = [count - tested - max(round(valid_size * count), horizon), count - tested]
    if ends[0] < window + horizon:
        raise EdgewiseError(
            f"{series.name} has {counted(count, 'step')}, which leaves {max(ends[0], 0):,} for "
            f"training, but a window of {window:,} and a horizon of {horizon:,} take "
            f"{window + horizon:,}. Give a longer series, or lower --window or --horizon."
        )
    bounds = {"train": (window, ends[0]), "validation": ends, "test": (ends[1], count)}
    parts = {name: range(a, b - horizon + 1) for name, (a, b) in bounds.items() if b > a}
    for name in ("train", "validation"):
        if np.isnan(np.fmax.reduce(series.values[slice(*bounds[name])], axis=None)):
            first, last = bounds[name]
            raise EdgewiseError(
                f"{series.name} has no values in steps {first + 1:,} to {last:,}, which the model "
                "must learn from or be checked on. Check --missing, --valid-size and --test-size."
            )
    return ends, parts


def by_name(series: Series, trained: Series) -> tuple[np.ndarray, list[int]]:
    """The values in the model's order of nodes, and those nodes in the order of the series."""
    ids, known = (np.array(each.ids, object) for each in (series, trained))
    if not series.named or not trained.named:
        if len(ids) != len(known):
            raise EdgewiseError(
                f"{series.name} has {counted(len(ids), 'column')} and the model {len(known):,}. "
                "Without names on both sides, they must be the same ones in the same order."
            )
        if series.named != trained.named:
            notice(f"{series.name}: took the columns in the order of training, for want of names.")
        return series.values, list(range(len(ids)))
    places = positions(ids, known)
    if len(strays := ids[places < 0]):
        raise EdgewiseError(
            f"{series.name} has {counted(len(strays), 'column')} that the model has no node for: "
            f"{examples(strays)}. Its nodes are such as {examples(known, 3)}. Use --time-column "
            "or --ignore."
        )
    values = np.full((len(series.values), len(known)), np.nan)
    values[:, places] = series.values
    if len(absent := np.setdiff1d(np.arange(len(known)), places)):
        notice(f"{series.name} lacks {examples(known[absent])}, so their values are taken as gaps.")
    return values, [*places.tolist(), *absent.tolist()]


def _overlap(values: np.ndarray, earlier: np.ndarray) -> int | None:
    """The step of `earlier` from which the two agree best, if they do but for a few corrections."""
    alike = (earlier == values[0]).sum(axis=1)
    best, share = None, 0.9
    for start in np.argsort(alike, kind="stable")[::-1][:20]:
        count = min(len(values), len(earlier) - start)
        new, old = values[:count], earlier[start : start + count]
        known = ~np.isnan(new) & ~np.isnan(old)
        # Agreement on the usual value, such as zero, shows nothing.
        telling = known & (new != np.median(new[known])) if known.any() else known
        if telling.any() and (own := float((new == old)[telling].mean())) > share:
            best, share = int(start), own
    return best


def shift_of(series: Series, values: np.ndarray, trained: Series, matters: bool) -> float:
    """Which step of the training series the new one starts at."""
    new, old = series.clock, trained.clock
    if new.name is not None and old.name is not None:
        if new.unit != old.unit or not np.isclose(new.step, old.step, rtol=0.01):
            raise EdgewiseError(
                f"The times of {series.name} are {new.pace()} apart, but the model was trained on "
                f"steps of {old.pace()}. Resample the series, or check --date-order."
            )
        # People keep to the clock in summer time. A greater difference is another zone.
        apart = 0 if new.ahead is None or old.ahead is None else new.ahead - old.ahead
        start = new.start - apart * (abs(apart) > 3600 and new.unit == "seconds")
        return round((start - old.start) / old.step, 6)
    if (found := _overlap(values, trained.values)) is not None:
        return found
    if matters:
        notice(
            f"{series.name} is taken to begin right after the training series, as the two do "
            "not overlap. Times in both would settle that."
        )
    return len(trained.values)
