"""Scores a model on held-out edges."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from edgewise._feedback import EdgewiseError, counted, notice
from edgewise._kernels.ranking import count_ahead
from edgewise._kernels.threads import over_range
from edgewise.links.baselines import Popularity, lack_history
from edgewise.links.edges import Links
from edgewise.links.negatives import NonEdges, by_history, distinct_non_edges
from edgewise.links.scorers import Scorer, blocks, strike_known

_LIST_LENGTHS = (10, 20)
_HITS_AMONG_NON_EDGES = (20, 50, 100)
_HITS_AMONG_ALL = (1, 3, 10)
# Ranking costs a row of all targets for each query, so a large graph ranks a sample of them.
TEST_CELLS, VALIDATION_CELLS = 1 << 30, 1 << 26
_LEAST_QUERIES, _MOST_PLAIN_QUERIES = 1000, 2000
_FEW = 0.05

Scores = dict[str, float | None]


def within(above: np.ndarray, level: np.ndarray, length: int) -> np.ndarray:
    """The chance of a place among the first `length`, when lots are drawn among equals."""
    return ((length - above) / (level + 1)).clip(0, 1)


def pair_scores(edges: np.ndarray, others: np.ndarray, hits: bool) -> Scores:
    """From the scores of true edges and of non-edges."""
    if not len(others) or not len(edges):
        return dict.fromkeys(("roc_auc", "average_precision"))
    truth, both = np.repeat([1, 0], [len(edges), len(others)]), np.append(edges, others)
    scores: Scores = {
        "roc_auc": float(roc_auc_score(truth, both)),
        "average_precision": float(average_precision_score(truth, both)),
    }
    low, high = (np.sort(others).searchsorted(edges, side) for side in ("left", "right"))
    for count in _HITS_AMONG_NON_EDGES:
        if hits and count < len(others):
            scores[f"hits@{count}"] = float(within(len(others) - high, high - low, count).mean())
    return scores


def list_scores(query: np.ndarray, above: np.ndarray, level: np.ndarray) -> Scores:
    """The mean over queries, given each true edge's query and how many targets beat or equal it."""
    wanted, scores = np.bincount(query), {}
    for length in _LIST_LENGTHS:
        gains = np.append(0, np.cumsum(1 / np.log2(np.arange(length) + 2)))
        first, last = (np.minimum(place, length) for place in (above, above + level + 1))
        found = np.bincount(query, (gains[last] - gains[first]) / (level + 1))
        scores[f"recall@{length}"] = (
            np.bincount(query, within(above, level, length)) / wanted
        ).mean()
        scores[f"ndcg@{length}"] = (found / gains[np.minimum(wanted, length)]).mean()
    return {name: float(value) for name, value in scores.items()}


@dataclass(frozen=True)
class Exam:
    """The same questions for a model and for each baseline.

    Attributes:
        edges, non_edges: the pairs to tell apart.
        ranked: the edges to find among all targets, in order of key.
        seen: what the model may know. A source with none of these edges is served by popularity.
        earlier: the edges that a list would leave out. `whole` is every true edge.
    """

    edges: Links
    non_edges: Links
    ranked: Links
    seen: Links
    earlier: Links
    whole: Links

    def _places(self, scorer: Scorer) -> np.ndarray:
        """For each ranked edge, the targets above and level with it: in a list, then filtered."""
        space, ranked = self.ranked.space, self.ranked
        queries, row = np.unique(ranked.queries, return_inverse=True)
        cold = lack_history(self.seen, queries) & scorer.needs_history
        popular = Popularity(self.seen) if cold.any() else scorer
        places = np.empty((2, len(ranked), 2), np.int64)
        for block in blocks(len(queries), sum(space.shape)):
            asked, own = queries[block], slice(*row.searchsorted([block.start, block.stop]))
            scores, rows = scorer.rows(asked), row[own] - block.start
            if cold[block].any():
                scores[cold[block]] = popular.rows(asked[cold[block]])
            marks = scores[rows, ranked.targets[own]]
            if np.isnan(marks).any():
                raise FloatingPointError
            for known, out in zip((self.earlier, self.whole), places, strict=True):
                strike_known(scores, asked, known, own=space.plain)
                over_range(count_ahead, len(rows), space.shape[1], scores, rows, marks, out[own])
        places[0, :, 1] -= 1  # In a list the edge is there itself.
        return places

    def report_newcomers(self, scorer: Scorer) -> None:
        queries = np.unique(self.ranked.queries)
        if scorer.needs_history and (cold := lack_history(self.seen, queries)).mean() > _FEW:
            notice(
                f"{cold.mean():.0%} of the scored lists are for nodes with no earlier edge. Those "
                "get the most linked targets, whatever the model."
            )

    def _rank_scores(self, scorer: Scorer) -> Scores:
        listed, filtered = self._places(scorer)
        above, level = filtered.T
        scores: Scores = {"mrr": float((1 / (above + level / 2 + 1)).mean())}
        if self.ranked.space.typed:
            return scores | {
                f"hits@{k}": float(within(above, level, k).mean()) for k in _HITS_AMONG_ALL
            }
        query = np.unique(self.ranked.queries, return_inverse=True)[1]
        return list_scores(query, *listed.T) | scores

    def pair_values(self, scorer: Scorer) -> tuple[np.ndarray, np.ndarray]:
        values = scorer.pairs(self.edges + self.non_edges)
        if not np.isfinite(values).all():
            raise FloatingPointError
        return values[: len(self.edges)], values[len(self.edges) :]

    def scores(self, scorer: Scorer) -> Scores:
        plain = self.edges.space.plain
        by_pair, by_rank = pair_scores(*self.pair_values(scorer), plain), self._rank_scores(scorer)
        return by_pair | by_rank if plain else by_rank | by_pair

    def merit(self, scorer: Scorer) -> float:
        """The one number that settings are chosen by. It is NaN for a model that has diverged."""
        space = self.edges.space
        try:
            if space.plain or scorer.costly:
                found = pair_scores(*self.pair_values(scorer), hits=False)
                return sum(value or 0 for value in found.values()) / len(found)
            return self._rank_scores(scorer)["mrr" if space.typed else "ndcg@20"] or 0
        except FloatingPointError:
            return np.nan


def _sample(edges: Links, known: Links, cells: int, rng: np.random.Generator) -> Links:
    """The edges as they are asked, for as many whole queries as `cells` pays for."""
    asked, space = edges.asked, edges.space
    # A row of item neighbours takes a pass over the edges.
    width = max(space.shape[1], len(known) // 8 * space.two_sided)
    queries, query, sizes = np.unique(asked.queries, return_inverse=True, return_counts=True)
    most = max(_LEAST_QUERIES, int(cells / (width + sizes.mean() * space.shape[1] / 4)))
    most = min(most, _MOST_PLAIN_QUERIES) if space.plain else most
    return asked[rng.permutation(len(queries))[query] < most]


def _with_history(edges: Links, seen: Links) -> Links:
    """A newcomer is served by popularity, whose scores cannot be pooled with a model's."""
    cold = lack_history(seen, edges.sources)
    return edges if cold.all() else edges[~cold]


def set_exams(
    parts: list[tuple[Links, Links, Links, int]], whole: Links, seed: int, features: bool = False
) -> list[Exam]:
    """An exam for each (held-out edges, seen, earlier, cells). No two share a non-edge.

    With `features`, a table names the nodes, and one that has no edge is no sign of a hidden one.
    """
    rng, space = np.random.default_rng([seed, 1]), whole.space
    ranked = [_sample(edges, whole, cells, rng) for edges, _, _, cells in parts]
    paired = [
        _with_history(edges[edges.among(sample)], seen) if space.two_sided else edges
        for (edges, seen, *_), sample in zip(parts, ranked, strict=True)
    ]
    part = np.repeat(np.arange(len(parts)), list(map(len, paired)))
    # In turns, so that each part gets its share where non-edges run short.
    turns = np.argsort(np.concatenate([np.arange(len(p)) / len(p) for p in paired]), kind="stable")
    groups = None if features else by_history(*(seen for _, seen, *_ in parts))
    non_edges, served = distinct_non_edges(whole, sum(paired[1:], paired[0])[turns], rng, groups)
    if not len(non_edges) and not NonEdges(whole).count:
        raise EdgewiseError(
            "Every pair of nodes is linked already, so there is no link to predict."
        )
    if len(non_edges) < len(part):
        notice(
            f"Found only {counted(len(non_edges), 'non-edge')} to set against "
            f"{counted(len(part), 'held-out edge')}."
        )
    return [
        Exam(
            paired[index],
            non_edges[part[turns[served]] == index],
            ranked[index],
            seen,
            earlier,
            whole,
        )
        for index, (_, seen, earlier, _) in enumerate(parts)
    ]
