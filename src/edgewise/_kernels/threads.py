"""Runs serial kernels over ranges of rows, on torch's threads or on our own.

Numba's `parallel=True` is not used: it kills forked workers and resets torch's thread count.
A row is always computed whole by one call, so results do not depend on the thread count.
"""

from __future__ import annotations

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from edgewise._feedback import require_count
from edgewise._kernels import openmp

MOST_THREADS = 1024
# Below this many multiply-adds, waking a thread costs more than it saves.
_WORK_PER_PIECE = 2_000_000
# Several pieces a thread, so that one that is descheduled does not hold up the rest.
_PIECES_PER_THREAD = 8

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_count() -> int:
    """The limit in force, else torch's setting, else OMP_NUM_THREADS, else the usable cores."""
    if limit := _limit.get():
        return limit
    if torch := sys.modules.get("torch"):
        return int(torch.get_num_threads())
    if (setting := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        return max(1, int(setting))
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@contextmanager
def limit_threads(count: int | None) -> Iterator[None]:
    """Hold our kernels, torch and BLAS to `count` threads. None changes nothing."""
    if count is None:
        yield
        return
    from threadpoolctl import threadpool_limits

    require_count("threads", count, most=MOST_THREADS)
    torch = sys.modules.get("torch")
    before = torch.get_num_threads() if torch else 0
    token = _limit.set(count)
    try:
        with threadpool_limits(count):
            if torch:
                torch.set_num_threads(count)
            yield
    finally:
        _limit.reset(token)
        if torch:
            torch.set_num_threads(before)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MOST_THREADS, thread_name_prefix="edgewise")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # Threads do not survive a fork.


def run_each(task: Callable[[Any], object], items: Iterable[Any]) -> None:
    """Call `task` on every item, with this thread as one of the workers."""
    queue = deque(items)

    def drain() -> None:
        while True:
            try:
                item = queue.popleft()
            except IndexError:
                return
            task(item)

    workers = min(thread_count(), len(queue))
    if workers > 1 and openmp.run_on_team(drain, queue.clear, thread_count()):
        drain()  # Ctrl-C can keep a thread from starting, and no item may be left undone.
        return
    helpers = [_pool().submit(drain) for _ in range(workers - 1)]
    try:
        drain()
    finally:
        queue.clear()  # After Ctrl-C the helpers stop at their next item.
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()


def _piece_count(work: int) -> int:
    if work < 2 * _WORK_PER_PIECE or (threads := thread_count()) == 1:
        return 1
    return min(threads * _PIECES_PER_THREAD, work // _WORK_PER_PIECE)


def over_range(kernel: Callable[..., object], count: int, cost: int, *args: Any) -> None:
    """Call `kernel(start, stop, *args)` over `range(count)`, where an item takes `cost` work."""
    pieces = min(_piece_count(count * cost), count)
    if pieces <= 1:
        kernel(0, count, *args)
        return
    bounds = [count * piece // pieces for piece in range(pieces + 1)]
    run_each(lambda rows: kernel(*rows, *args), pairwise(bounds))


def row_ranges(indptr: np.ndarray, pieces: int) -> Iterable[tuple[int, int]]:
    """Runs of CSR rows with about the same number of arcs in each."""
    cuts = np.searchsorted(indptr, np.arange(1, pieces) * int(indptr[-1]) // pieces).tolist()
    return pairwise([0, *cuts, len(indptr) - 1])


def over_rows(kernel: Callable[..., object], cost: int, indptr: np.ndarray, *args: Any) -> None:
    """Call `kernel(start, stop, indptr, *args)` over CSR rows, in pieces of equal edge count."""
    rows, arcs = len(indptr) - 1, int(indptr[-1])
    pieces = _piece_count((rows + arcs) * cost)
    if pieces == 1:
        kernel(0, rows, indptr, *args)
        return
    run_each(lambda rows: kernel(*rows, indptr, *args), row_ranges(indptr, pieces))
