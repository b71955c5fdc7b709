"""edgewise demo"""

import shlex
from pathlib import Path
from typing import Annotated

from edgewise._feedback import EdgewiseError, inform
from edgewise.cli import options as o
from edgewise.cli import train

_NEIGHBOURS = 7
_LABELS_PER_DIGIT = {"train": 5, "val": 5}


def _write_digits(edges: Path, nodes: Path) -> None:
    """scikit-learn's handwritten digits (Alpaydin and Kaynak), each linked to its look-alikes."""
    import numpy as np
    import polars as pl
    from sklearn.datasets import load_digits

    from edgewise.graph.build import knn_graph
    from edgewise.io.write import replacing

    digits = load_digits()
    ids = np.array([f"image{index:04}" for index in range(len(digits.target))])
    pairs = np.unique(np.sort(knn_graph(digits.data, _NEIGHBOURS).edges, axis=1), axis=0)
    split = np.full(len(ids), "test", "U5")
    marks = np.repeat(list(_LABELS_PER_DIGIT), list(_LABELS_PER_DIGIT.values()))
    rng = np.random.default_rng(0)
    for digit in digits.target_names:
        split[rng.choice(np.flatnonzero(digits.target == digit), len(marks), False)] = marks
    pixels = dict(zip(digits.feature_names, digits.data.T.astype(int), strict=True))
    tables = {
        edges: {"source": ids[pairs[:, 0]], "target": ids[pairs[:, 1]]},
        nodes: {"id": ids, "digit": digits.target, "split": split, **pixels},
    }
    for path, columns in tables.items():
        content = pl.DataFrame(columns).write_csv().encode()
        if path.exists() and path.read_bytes() != content:
            raise EdgewiseError(
                f"{path} is not the demo's own file. Choose another folder with -o."
            )
        with replacing(path) as partial:
            partial.write_bytes(content)


def demo(
    output: Annotated[
        Path, o.option("The folder to write in [edgewise-demo].", "-o", "--output", metavar="DIR")
    ] = Path("edgewise-demo"),
    json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Write example files, then train on them."""
    edges, nodes, run = output / "edges.csv", output / "nodes.csv", output / "run"
    _write_digits(edges, nodes)
    command = ["train", "nodes", edges, "--nodes", nodes, "--target", "digit", "-o", run]
    inform("1,797 handwritten digits, linked to their look-alikes. The model learns from 50.")
    inform(f"$ edgewise {shlex.join(map(str, command))}")
    train.nodes(edges, nodes, ["digit"], run, json=json)
