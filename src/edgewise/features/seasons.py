"""What the calendar says about each step: its place in each cycle, and the usual value there."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from edgewise.io.clock import DAY, Clock

_CYCLES = {
    "seconds": (DAY, 7 * DAY, 365.2425 * DAY),
    "weekdays": (5, 365.2425 * 5 / 7),
    "months": (12,),
    "number": (),
}
_HARMONICS = 2
_MOST_BINS = 1008
_GROUPS = 5
_BLURS = (0, 0.02, 0.05)
_SHARES = (0, 0.75)
_CELLS_AT_ONCE = 1 << 19


def in_pieces(start: int, stop: int, nodes: int) -> Iterator[slice]:
    """Runs of steps, so that no temporary is as large as the series."""
    size = max(_CELLS_AT_ONCE // nodes, 1)
    return (slice(at, min(at + size, stop)) for at in range(start, stop, size))


def usual_periods(clock: Clock, steps: int) -> list[float]:
    """In steps: the days, weeks and years that training goes through at least twice."""
    return [p for cycle in _CYCLES[clock.unit] if 2 <= (p := cycle / clock.step) <= steps / 2]


def calendar(places: np.ndarray, periods: list[float]) -> np.ndarray:
    """`places` count the steps since the training series began."""
    rates = np.outer(2 * np.pi / np.array(periods, float), np.arange(1, _HARMONICS + 1)).ravel()
    angles = np.outer(places, rates)
    return np.hstack([np.sin(angles), np.cos(angles)], dtype=np.float32)


@dataclass
class Season:
    """Each node's mean at each phase of one period, as a deviation from its mean overall.

    Training steps are dealt into groups by their cycle, and each looks up the means of the other
    groups. Its own value in the mean would teach a model to trust the season too much.

    Attributes:
        tables: (groups + 1, phases, nodes). The last is over all groups, for later steps.
    """

    period: float
    trained: int
    tables: np.ndarray

    def _cells(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        groups, bins = len(self.tables) - 1, self.tables.shape[1]
        cycles, phases = np.divmod(np.floor(places * (bins / self.period) + 0.5).astype(int), bins)
        return np.where(
            (places >= 0) & (places < self.trained), cycles % max(groups, 1), -1
        ), phases

    def at(self, places: np.ndarray) -> np.ndarray:
        return self.tables[self._cells(places)]

    @classmethod
    def flat(cls, nodes: int) -> Season:
        return cls(1, 0, np.zeros((1, 1, nodes), np.float32))

    @classmethod
    def fit(cls, values: np.ndarray, means: np.ndarray, period: float, blur: float) -> Season:
        """Each phase is averaged with those within that share of the period on either side."""
        groups, bins = (
            min(int(np.ceil(len(values) / period)), _GROUPS),
            min(round(period), _MOST_BINS),
        )
        self = cls(period, len(values), np.zeros((groups + 1, bins, len(means)), np.float32))
        sums, counts = self.tables, np.zeros_like(self.tables)
        for piece in in_pieces(0, len(values), len(means)):
            cells, own = self._cells(np.arange(piece.start, piece.stop)), values[piece] - means
            np.add.at(sums, cells, np.nan_to_num(own))
            np.add.at(counts, cells, ~np.isnan(own))
        for table in (sums, counts):
            table[:] = uniform_filter1d(
                table.sum(0) - table, 2 * round(blur * bins) + 1, 1, mode="wrap"
            )
        self.tables = np.divide(sums, counts, out=np.zeros_like(sums), where=counts > 1e-4)
        return self

    def pooled(self, deviations: np.ndarray, share: float) -> Season:
        """With that share of the shape that all nodes have in common, which is far less noisy."""
        common = (self.tables / deviations).mean(axis=2, keepdims=True) * deviations
        return replace(self, tables=((1 - share) * self.tables + share * common).astype(np.float32))


def best_season(
    values: np.ndarray,
    trained: int,
    scale: tuple[np.ndarray, np.ndarray],
    periods: list[float],
    lag: int,
) -> Season:
    """The period, blur and pooling that do best after training. `scale` is means and deviations.

    A season is judged by what is left once the deviation from it `lag` steps earlier is allowed
    for. A forecast knows the present level, so only the season's shape is of use to it.
    """
    means, deviations = scale

    def error(season: Season) -> float:
        sums = np.zeros(3)
        for piece in in_pieces(trained, len(values), len(means)):
            steps = np.arange(piece.start, piece.stop)
            now, then = (
                np.nan_to_num(values[t] - means - season.at(t)) for t in (steps, steps - lag)
            )
            sums += [np.vdot(now, now), np.vdot(now, then), np.vdot(then, then)]
        return float(sums[0] - (sums[1] ** 2 / sums[2] if sums[2] else 0))

    fitted = (Season.fit(values[:trained], means, p, blur) for p in periods for blur in _BLURS)
    forms = (season.pooled(deviations, share) for season in fitted for share in _SHARES)
    return min(forms, key=error, default=Season.flat(len(means)))
