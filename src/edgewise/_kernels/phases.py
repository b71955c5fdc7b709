"""Lets threads share one kernel call that has several phases, without going back to Python.

Each thread takes the next task by its ticket, and waits until all tasks of earlier phases are done.
Those are in the hands of running threads, so any number of threads may come, early or late.
"""

from __future__ import annotations

from typing import Any

from numba import types
from numba.extending import intrinsic
from numpy import ndarray

from edgewise._kernels.jit import inlined

# The two counts are on different cache lines.
_TAKEN, _DONE = 0, 16
COUNTS = 32


def _place(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.gep(
        context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]]
    )


@intrinsic
def _increment(typing: Any, counts: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        one = context.get_constant(types.int64, 1)
        return builder.atomic_rmw("add", _place(context, builder, signature, args), one, "acq_rel")

    return types.int64(counts, types.int64), emit


@intrinsic
def _current(typing: Any, counts: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_place(context, builder, signature, args), "acquire", 8)

    return types.int64(counts, types.int64), emit


@inlined
def next_task(counts: ndarray, shards: int, rounds: int) -> tuple[int, int, int]:
    """The round, its phase and the shard, once they may start. The round is -1 if none is left.

    A round has three phases: a task for each shard, a single task, and a task for each shard.
    """
    ticket = _increment(counts, _TAKEN)
    turn, within = divmod(ticket, 2 * shards + 1)
    if turn >= rounds:
        return -1, 0, 0
    phase = 0 if within < shards else 1 if within == shards else 2
    shard = within if phase == 0 else 0 if phase == 1 else within - shards - 1
    while _current(counts, _DONE) < ticket - shard:
        pass
    return turn, phase, shard


@inlined
def task_done(counts: ndarray) -> None:
    _increment(counts, _DONE)
