"""Lists of the likeliest new edges, and scores on a scale that users can read."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from edgewise._feedback import EdgewiseError, counted, examples, notice, progress, suggestion
from edgewise.graph.ids import distinct, id_array, id_text, ids_as_column, joined, positions
from edgewise.links.baselines import Popularity, lack_history
from edgewise.links.edges import Links, Space
from edgewise.links.scorers import Scorer

MOST_ROWS = 200_000_000
_QUERIES_AT_ONCE = 4096
_LEAST_SLOPE = 0.1


@dataclass(frozen=True)
class Chances:
    """Turns a score into the chance of an edge, were edges and non-edges equally common.

    It keeps the scores' order. asinh keeps the best of them from all rounding to 1.
    """

    center: float = 0.0
    spread: float = 1.0
    slope: float = 1.0
    shift: float = 0.0

    @classmethod
    def fit(cls, edges: np.ndarray, others: np.ndarray) -> Chances:
        both = np.append(edges, others).astype(np.float64)
        center, spread = float(both.mean()), float(both.std()) or 1.0
        if not len(others) or not len(edges):
            return cls(center, spread)
        truth = np.repeat([1, 0], [len(edges), len(others)])
        x = np.arcsinh((both - center) / spread)[:, None]
        line = LogisticRegression(class_weight="balanced").fit(x, truth)
        return cls(center, spread, max(line.coef_.item(), _LEAST_SLOPE), line.intercept_.item())

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        x = np.arcsinh((scores.astype(np.float64) - self.center) / self.spread)
        return expit(self.slope * x + self.shift)


def _as_ids(given: Any, known: np.ndarray) -> np.ndarray:
    """A tuple holds several ids, unless it is one, as in a NetworkX grid."""
    one = isinstance(given, str | bytes) or not isinstance(given, Iterable)
    if isinstance(given, tuple):
        one = positions(id_array([given]), known)[0] >= 0
    return distinct([id_array([given] if one else given)])


def _relation_numbers(space: Space, given: Any) -> np.ndarray:
    if space.relation_names is None:
        raise EdgewiseError("--relation is for typed edges, and this model's have no types.")
    names = _as_ids(given, space.relation_names)
    numbers = positions(names, space.relation_names)
    if (numbers < 0).any():
        name = str(names[numbers < 0][0])
        hint = suggestion(name, id_text(space.relation_names))
        raise EdgewiseError(f"There is no relation {name!r}.{hint}")
    return numbers


def _questions(
    known: Links, sources: Any, relations: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ids, with any new ones last, and the source and relation numbers of each list."""
    space, ids = known.space, known.space.source_ids
    asked = np.arange(len(ids))
    if sources is not None:
        names = _as_ids(sources, ids)
        ids = joined(ids, names[positions(names, ids) < 0])
        asked = positions(names, ids)
    if relations is not None or not space.typed:
        kinds = np.zeros(1, np.int64) if relations is None else _relation_numbers(space, relations)
        return ids, np.repeat(asked, len(kinds)), np.tile(kinds, len(asked))
    place = np.full(len(ids), -1)
    place[asked] = np.arange(len(asked))
    keys = np.unique(place[known.sources] * space.num_relations + known.relations)
    places, kinds = np.divmod(keys[keys >= 0], space.num_relations)
    if sources is not None and len(idle := np.delete(asked, places)):
        raise EdgewiseError(
            f"No triple starts at {examples(ids[idle])}. Say with --relation what to look for."
        )
    return ids, asked[places], kinds


def recommend(
    scorer: Scorer, chances: Chances, known: Links, top: int, sources: Any, relations: Any
) -> pl.DataFrame:
    space, popular = known.space, Popularity(known)
    ids, asked, kinds = _questions(known, sources, relations)
    top = min(top, space.shape[1])
    if len(asked) * top > MOST_ROWS:
        raise EdgewiseError(
            f"That is {len(asked) * top:,} rows, and the limit is {MOST_ROWS:,}. Lower --top, or "
            "name some sources with --for."
        )
    new = asked >= space.shape[0]
    queries = kinds * space.shape[0] + np.where(new, 0, asked)
    idle = new | lack_history(known, queries)
    cold = new | (idle & scorer.needs_history)
    for served, way in (
        (cold, "the most linked targets"),
        (idle & ~cold, "lists by features alone"),
    ):
        if len(names := ids[np.unique(asked[served])]):
            notice(f"Gave {way} to {counted(len(names), 'node')} with no edges: {examples(names)}.")

    picks, scores = np.empty((len(asked), top), np.int32), np.empty((len(asked), top))
    step = max(1, _QUERIES_AT_ONCE * 10 // max(top, 10))
    with progress("Recommending", len(asked)) as show:
        for start in range(0, len(asked), step):
            rows = np.arange(start, min(start + step, len(asked)))
            if len(own := rows[~cold[rows]]):
                picks[own], values = scorer.best(queries[own], top, known)
                scores[own] = chances(values)
            if len(own := rows[cold[rows]]):
                picks[own], scores[own] = popular.for_newcomers(kinds[own], asked[own], top)
            show(rows[-1] + 1, "")
    row, rank = np.nonzero(picks >= 0)
    frame = Links(space, np.zeros_like(row), picks[row, rank], kinds[row]).frame()
    source = ids_as_column(ids, "source").gather(asked[row])
    return frame.with_columns(source, rank=rank + 1, score=scores[row, rank])
