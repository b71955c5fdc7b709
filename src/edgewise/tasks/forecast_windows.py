"""Windows of a series in standard units, and the linear forecast that the network starts from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from edgewise._feedback import counted, examples, notice
from edgewise.features.seasons import Season, best_season, calendar, in_pieces
from edgewise.io.series import Series

# Nodes x windows in a batch, and in all that the ridge is fitted or chosen on.
ROWS_PER_BATCH = 4096
_MOST_ROWS = 400_000
_PENALTIES = (1e-5, 1e-3, 1e-2, 1e-1)
_MOST_DEVIATIONS = 20.0
_REFILLS = 4


class Batch(NamedTuple):
    """Tensors of (nodes, windows, steps), but for the calendar's (windows, width).

    Attributes:
        past: the window, where a gap has the last value before it, or else the season's.
        known: 1 where the window has a value.
        season: over the window and the steps ahead.
        ahead: the true values, with NaN for a gap or beyond the series.
    """

    past: Tensor
    known: Tensor
    season: Tensor
    calendar: Tensor
    ahead: Tensor

    def regressors(self) -> Tensor:
        return torch.cat([self.past, self.season, torch.ones_like(self.past[..., :1])], 2)


def spaced(starts: range, nodes: int, most_rows: int = _MOST_ROWS) -> np.ndarray:
    """Some windows from all over the range, so that the work does not grow with the series."""
    count = min(len(starts), max(most_rows // nodes, 8))
    return np.linspace(starts.start, starts.stop - 1, count).round().astype(np.int64)


@dataclass
class Frame:
    """All that turns a series into batches. It is fitted on the past alone.

    Attributes:
        means, deviations: of each node.
        floor: zero if no training value is below it, as no forecast then should be.
    """

    window: int
    horizon: int
    periods: list[float]
    floor: float | None
    means: np.ndarray
    deviations: np.ndarray
    season: Season

    @classmethod
    def fit(
        cls, series: Series, ends: list[int], window: int, horizon: int, periods: list[float]
    ) -> Frame:
        """Training ends at step `ends[0]`, and validation at `ends[1]`."""
        values, nodes = series.values[: ends[0]], len(series.ids)
        pieces = [values[piece] for piece in in_pieces(0, len(values), nodes)]
        counts = np.sum([(~np.isnan(piece)).sum(0) for piece in pieces], axis=0)
        means = sum(np.nansum(piece, 0) for piece in pieces) / np.maximum(counts, 1)
        squares = sum(np.nansum((piece - means) ** 2, 0) for piece in pieces)
        deviations = np.sqrt(squares / np.maximum(counts, 1))
        if not counts.all():
            silent = [name for name, count in zip(series.ids, counts, strict=True) if not count]
            notice(f"Training has no value of {counted(len(silent), 'node')}: {examples(silent)}.")
            means[counts == 0] = np.median(means[counts > 0])
        # A node that never moved in training is measured like the others.
        varies = deviations > 1e-9 * np.abs(means)
        deviations[~varies] = np.median(deviations[varies]) if varies.any() else 1
        floor = None if any((piece < 0).any() for piece in pieces) else 0.0
        past, scale = series.values[: ends[1]], (means, deviations)
        season = best_season(past, ends[0], scale, periods, lag=(horizon + 1) // 2)
        return cls(window, horizon, periods, floor, means, deviations, season)

    def in_units(self, standard: Tensor) -> np.ndarray:
        found = standard.cpu().double().numpy() * self.deviations[:, None, None]
        found += self.means[:, None, None]
        return found if self.floor is None else np.maximum(found, self.floor)


@dataclass
class Windows:
    """A window is named by its first step ahead. Step 0 is step `shift` of the training series."""

    frame: Frame
    values: np.ndarray
    shift: float = 0
    device: torch.device | None = None

    def truth(self, starts: np.ndarray) -> np.ndarray:
        """(nodes, windows, steps ahead), in the user's units."""
        steps = starts[:, None] + np.arange(self.frame.horizon)
        found = self.values[steps.clip(max=len(self.values) - 1)]
        found[steps >= len(self.values)] = np.nan
        return found.transpose(2, 0, 1)

    def cut(self, starts: np.ndarray) -> Batch:
        frame, size = self.frame, self.frame.window
        means, deviations = frame.means[:, None, None], frame.deviations[:, None, None]

        def tensor(values: np.ndarray) -> Tensor:
            return torch.from_numpy(np.ascontiguousarray(values, np.float32)).to(self.device)

        places = starts[:, None] + np.arange(-size, frame.horizon) + self.shift
        season = tensor(frame.season.at(places).transpose(2, 0, 1) / deviations)
        past = sliding_window_view(self.values, size, axis=0)[starts - size].swapaxes(0, 1)
        past = tensor((past - means) / deviations).clamp(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        known = ~past.isnan()
        if not known.all():
            latest = (known * torch.arange(size, device=past.device)).cummax(2).values
            past = past.gather(2, latest)
            past = torch.where(past.isnan(), season[..., :size], past)
        dates = tensor(calendar(starts + self.shift, frame.periods))
        ahead = tensor((self.truth(starts) - means) / deviations)
        return Batch(past, known.float(), season, dates, ahead)

    def groups(self, starts: np.ndarray) -> Iterator[np.ndarray]:
        size = max(ROWS_PER_BATCH // self.values.shape[1], 1)
        return (starts[at : at + size] for at in range(0, len(starts), size))

    def _rows(self, starts: range) -> Iterator[tuple[Tensor, Tensor]]:
        """Regressors and true values, with each node weighted as it is in its own units."""
        sizes = torch.tensor(self.frame.deviations / self.frame.deviations.mean())[:, None, None]
        for group in self.groups(spaced(starts, self.values.shape[1])):
            batch = self.cut(group)
            x, y = ((t.cpu() * sizes).flatten(0, 1) for t in (batch.regressors(), batch.ahead))
            useful = ~y.isnan().all(1)
            yield x[useful], y[useful]

    def fit_ridge(self, train: range, valid: range) -> np.ndarray:
        """(regressors, steps ahead): one autoregression for all nodes, on the season too.

        A gap ahead is filled with the fit's own forecast, time after time, so that it has no pull.
        Leaving it out would take a Gram matrix for each step, and memory cubic in the horizon.
        """
        window, horizon = self.frame.window, self.frame.horizon
        weights = torch.zeros(2 * window + horizon + 1, horizon, dtype=torch.float64)
        weights[window - 1], eye = 1, torch.eye(len(weights), dtype=torch.float64)
        for _ in range(_REFILLS):
            gram, products, gaps = 0 * eye, 0 * weights, False
            for x, y in self._rows(train):
                gram, gaps = gram.addmm_(x.T, x), gaps or bool(y.isnan().any())
                products.addmm_(x.T, torch.where(y.isnan(), x @ weights, y))
            rows = gram[-1, -1].clamp_min(1)
            fits = torch.stack(
                [torch.linalg.solve(gram + p * rows * eye, products) for p in _PENALTIES]
            )
            errors = [(x @ fits - y).square().nansum((1, 2)) for x, y in self._rows(valid)]
            weights = fits[torch.stack(errors).sum(0).argmin()]
            if not gaps:
                break
        return weights.float().contiguous().numpy()
