"""Plots, drawn without a screen and without Matplotlib's global state."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from edgewise.io.write import PLOT_FORMATS, output_format, replacing

_MOST_POINTS = 3000
_MOST_NAMED_POINTS = 80
# The palette's own grey is left for the points outside the largest groups.
_COLOURS = [colormaps["tab10"](index) for index in range(10) if index != 7]


def save_figure(figure: Figure, path: Path) -> None:
    ending = output_format(path, PLOT_FORMATS)
    with replacing(path) as partial:
        figure.savefig(partial, format=ending[1:], dpi=130)


def _flattened(vectors: np.ndarray) -> np.ndarray:
    if len(vectors) < 5 or vectors.shape[1] <= 2 or not np.ptp(vectors, axis=0).any():
        return np.pad(vectors, ((0, 0), (0, 1)))[:, :2]
    perplexity = min(30, (len(vectors) - 1) / 3)
    return TSNE(perplexity=perplexity, max_iter=500, random_state=0).fit_transform(vectors)


def plot_vectors(
    ids: np.ndarray, vectors: np.ndarray, groups: np.ndarray | None, path: Path
) -> None:
    """A t-SNE map of the nodes, or of a sample of them, coloured by the largest groups."""
    shown = np.random.default_rng(0).permutation(len(ids))[:_MOST_POINTS]
    points = _flattened(vectors[shown])
    figure = Figure((8, 6), layout="constrained")
    axes = figure.subplots(subplot_kw={"xticks": [], "yticks": []})
    axes.set_title(f"t-SNE of the vectors of {len(shown):,} of {len(ids):,} nodes")
    size = np.clip(12_000 / len(shown), 6, 50)
    colour = _COLOURS[0] if groups is None else "lightgrey"
    axes.scatter(points[:, 0], points[:, 1], size, color=colour, linewidths=0)
    if groups is not None:
        counts = Counter(group for group in groups[shown] if group is not None)
        largest = [group for group, _ in counts.most_common(len(_COLOURS))]
        members = [points[groups[shown] == group] for group in largest]
        marks = [
            axes.scatter(own[:, 0], own[:, 1], size, color=colour, linewidths=0)
            for own, colour in zip(members, _COLOURS, strict=False)
        ]
        legend = figure.legend(marks, ["x"] * len(marks), loc="outside right upper")
        # Set afterwards: Matplotlib reads `$` as mathematics, and hides labels led by `_`.
        for text, group in zip(legend.get_texts(), largest, strict=True):
            text.set(text=str(group)[:30], parse_math=False)
    if len(shown) <= _MOST_NAMED_POINTS:
        for name, point in zip(ids[shown], points, strict=True):
            axes.annotate(str(name)[:30], point, fontsize=7, parse_math=False)
    save_figure(figure, path)


def plot_spectrum(values: np.ndarray, laplacian: str, path: Path) -> None:
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "Index", "ylabel": "Eigenvalue"})
    axes.set_title(f"The lowest eigenvalues of the {laplacian} Laplacian")
    axes.plot(values, ".")
    axes.locator_params(axis="x", integer=True)
    save_figure(figure, path)
