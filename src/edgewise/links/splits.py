"""Divides edges into training, validation and test sets."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from edgewise._feedback import EdgewiseError, counted, notice
from edgewise.links.edges import Links

SPLITS = ("random", "time", "latest")
# Of all edges: for validation, and for the test.
SHARES = {"random": (0.05, 0.1), "time": (0.1, 0.1), "latest": (0.1, 0.2)}


@dataclass(frozen=True)
class Split:
    """No edge is in two of `train`, `validation` and `test`.

    Attributes:
        before_test: what may be seen when the test is scored.
        whole: every edge.
    """

    train: Links
    validation: Links
    test: Links
    before_test: Links
    whole: Links


def edges_after(links: Links) -> np.ndarray:
    """How many edges of the same source are later. Those at one moment count half."""
    frame = pl.DataFrame({"source": links.sources, "time": links.times})
    return frame.select(pl.col("time").rank(descending=True).over("source") - 1)["time"].to_numpy()


def _at_random(rows: Links, share: float, rng: np.random.Generator) -> np.ndarray:
    """An edge goes with its reverse and its repeats, any of which would give it away."""
    pairs, pair = np.unique(rows.pair_keys, return_inverse=True)
    return rng.permutation(len(pairs))[pair] < max(round(share * len(pairs)), 1)


def _after_a_moment(rows: Links, share: float, _: np.random.Generator) -> np.ndarray:
    assert rows.times is not None
    moments, counts = np.unique(rows.times, return_counts=True)
    later = len(rows) - np.cumsum(counts)
    return rows.times > moments[np.abs(later[:-1] - share * len(rows)).argmin() if later[0] else 0]


def _latest_of_each(rows: Links, share: float, rng: np.random.Generator) -> np.ndarray:
    """Every source keeps an edge. Chance orders those of one moment, as a file's order may not."""
    assert rows.times is not None
    order = np.lexsort((rng.random(len(rows)), -rows.times, rows.sources))
    counts = np.bincount(rows.sources)
    place = np.empty(len(rows), np.int64)
    place[order] = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows.sources[order]]
    return place < np.minimum(np.maximum(np.round(share * counts), 1), counts - 1)[rows.sources]


_WAYS = {"random": _at_random, "time": _after_a_moment, "latest": _latest_of_each}


def _hold_out(rows: Links, way: str, share: float, rng: np.random.Generator) -> tuple[Links, Links]:
    held = _WAYS[way](rows, share, rng) if share and len(rows) else np.zeros(len(rows), bool)
    return rows[~held], rows[held]


def _new_edges(rows: Links, earlier: Links, part: str) -> Links:
    edges = rows.merged()
    if (old := edges.among(earlier)).any():
        count = counted(int(old.sum()), f"{part} edge")
        notice(f"Not scoring {count} whose ends are linked in an earlier part.")
    return edges[~old]


def split_links(
    rows: Links,
    valid: Links | None,
    test: Links | None,
    way: str,
    shares: tuple[float, float],
    seed: int,
) -> Split:
    """A part that is not given is taken from `rows`, in which an edge may come at several times."""
    rng, (for_validation, for_test) = np.random.default_rng(seed), shares
    # The published protocols keep validation edges from the test. Where they are only a piece of
    # the test's past, or of the user's training file, there is no reason to.
    validation_joins = valid is None and (way != "random" or test is not None)
    wants_test = test is not None or for_test > 0
    if test is None:
        rows, test = _hold_out(rows, way, for_test, rng)
        for_validation /= 1 - for_test
    if valid is None:
        # Few users are active on both sides of one moment, too few to choose settings on.
        inner = "latest" if way == "time" and rows.space.two_sided else way
        rows, valid = _hold_out(rows, inner, for_validation, rng)
    train, both = rows.merged(), (rows + valid).merged()
    split = Split(
        train,
        _new_edges(valid, train, "validation"),
        _new_edges(test, both, "test"),
        both if validation_joins else train,
        (rows + valid + test).merged(),
    )
    parts = {"training": train, "validation": split.validation, "the test": split.test}
    for name, part in parts.items():
        if not len(part) and (wants_test or part is not split.test):
            advice = "" if way == "random" else ", more distinct times, or --split random"
            raise EdgewiseError(
                f"There are too few edges to split: of {counted(len(split.whole), 'edge')}, none "
                f"is left for {name}. It takes more edges{advice}."
            )
    return split
