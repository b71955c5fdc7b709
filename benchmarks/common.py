"""Timing, isolation and data for the benchmarks."""

import multiprocessing
import os
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

THREADS = 2
os.environ["DGLBACKEND"] = "pytorch"
for variable in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS"):
    os.environ[variable] = str(THREADS)

DATA = Path(os.environ.get("EDGEWISE_DATA", Path(__file__).parents[2] / "shared" / "data"))


def dataset(name):
    if not (DATA / name).exists():
        sys.exit(f"{DATA / name} is missing. Set EDGEWISE_DATA to the folder of data sets.")
    return DATA / name


def node_table(name):
    return next(dataset(name).glob("nodes.csv*"))


def timed(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def median_seconds(function, repeats=7, warm_up=2):
    for _ in range(warm_up):
        function()
    return statistics.median(timed(function)[0] for _ in range(repeats))


def peak_gigabytes():
    status = Path("/proc/self/status")
    if status.exists():  # On Linux getrusage starts from the parent's peak.
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


def _with_peak(function, args):
    return function(*args), peak_gigabytes()


def isolated(function, *args):
    """The result and peak memory of a call in a fresh process, which has only its own imports."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, args).result()


def power_law_arcs(nodes, arcs, seed=0):
    """A simple undirected Chung-Lu graph with degree exponent 2.5, as (2, arcs) in both directions.

    Node numbers are shuffled, so that no library gains from hubs lying together in memory.
    """
    rng = np.random.default_rng(seed)
    chance = rng.permutation(np.arange(1, nodes + 1) ** (-2 / 3))
    a, b = rng.choice(nodes, (2, int(arcs * 0.6)), p=chance / chance.sum())
    keys = np.unique((np.minimum(a, b) * nodes + np.maximum(a, b))[a != b])
    low, high = np.divmod(rng.permutation(keys)[: arcs // 2], nodes)
    return np.stack([np.concatenate([low, high]), np.concatenate([high, low])])


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))
