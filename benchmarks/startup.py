"""How long `--help` takes, and how long the kernels take to compile on first use."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import header, isolated, median_seconds, row


def compile_seconds(model, cache):
    """The time spent inside Numba's compiler while training on the demo's data."""
    os.environ["NUMBA_CACHE_DIR"] = cache
    from numba.core.event import install_timer

    import edgewise as ew
    from edgewise.cli.demo import _write_digits

    edges, nodes, spent = Path(cache) / "edges.csv", Path(cache) / "nodes.csv", [0.0]
    _write_digits(edges, nodes)
    with install_timer("numba:compile", spent.append):
        ew.NodeClassifier(model, epochs=2).fit(edges, nodes, "digit")
    return sum(spent)


def main():
    command = [Path(sys.executable).with_name("edgewise"), "--help"]
    seconds = median_seconds(lambda: subprocess.run(command, capture_output=True, check=True), 15)
    print(f"edgewise --help: {seconds:.2f} s")
    header("Compiling", "First use", "Second use")
    for model in ("gcn", "sage", "gat"):
        with tempfile.TemporaryDirectory() as cache:
            row(model, *(f"{isolated(compile_seconds, model, cache)[0]:.1f} s" for _ in range(2)))
