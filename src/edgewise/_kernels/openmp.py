"""Borrows torch's OpenMP threads.

After each of torch's operations they spin for some milliseconds, waiting for the next. Threads of
our own would have to share the cores with them, which in a training loop halves their speed.
"""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

_TASK = ctypes.CFUNCTYPE(None, ctypes.py_object)
# A forked child has the team's bookkeeping and not its threads, so would wait for ever.
_PROCESS = os.getpid()


@cache
def _parallel(library: str) -> Any:
    """GNU's entry point, which LLVM's and Intel's runtimes have too. None if torch has none."""
    function = getattr(ctypes.CDLL(library), "GOMP_parallel", None)
    if function is not None:
        function.argtypes = (_TASK, ctypes.py_object, ctypes.c_uint, ctypes.c_uint)
        function.restype = None
    return function


@_TASK
def _member(job: tuple[Callable[[], None], Callable[[], None], list[BaseException]]) -> None:
    work, cancel, failures = job
    try:
        work()
    except BaseException as failure:  # ctypes would print it and go on, even for Ctrl-C.
        failures.append(failure)
        cancel()


def run_on_team(work: Callable[[], None], cancel: Callable[[], None], threads: int) -> bool:
    """Call `work` on each of torch's threads, and `cancel` if it fails. False if there are none."""
    torch = sys.modules.get("torch")
    if torch is None or os.getpid() != _PROCESS or threads != torch.get_num_threads():
        return False
    if (parallel := _parallel(torch._C.__file__)) is None:
        return False
    failures: list[BaseException] = []
    parallel(_member, (work, cancel, failures), threads, 0)
    if failures:
        raise failures[0]
    return True
