"""Handwritten digits as graphs: each pixel is a node, and all images share one grid of edges.

Run with `python examples/images_as_graphs.py [SECONDS]`. The images come with scikit-learn.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from sklearn.datasets import load_digits

import edgewise as ew

digits, grid = load_digits(), ew.grid_graph(8, 8)
pixels = [f"pixel_{row}_{column}" for row in range(8) for column in range(8)]
edges = [(pixels[a], pixels[b]) for a, b in grid.edges if a < b]
model = ew.GraphClassifier(time_limit=float(sys.argv[1]) if sys.argv[1:] else 60, ensemble=1)

with TemporaryDirectory() as folder:
    # `edgewise train graphs FOLDER --target digit -o run` reads the same two files.
    pl.DataFrame(edges, ["source", "target"], orient="row").write_csv(Path(folder, "edges.csv"))
    images = pl.DataFrame(digits.data, pixels).with_columns(digit=digits.target)
    images.write_csv(Path(folder, "graphs.csv"))
    model.fit(folder, "digit")

for name, scores in ({"network": model.metrics_} | model.metrics_["baselines"]).items():
    print(f"{name:14} accuracy {scores['test']['accuracy']:.3f}")
