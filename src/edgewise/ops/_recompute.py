"""Runs a function on chunks, and again on the way back, so that its temporaries are not kept."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint, set_checkpoint_early_stop

# Small enough for a chunk's temporaries to be recycled, and large enough to hide Python's overhead.
CHUNK = 16_384

_STATE = ("training", "_parameters", "_buffers")


def each(function: Callable[[Any], Any], values: Any) -> Any:
    return tuple(map(function, values)) if isinstance(values, tuple) else function(values)


def row_bounds(indptr: np.ndarray, size: int) -> list[int]:
    """Cuts rows into runs of about `size` arcs. A row is never cut, so a hub's run is longer."""
    cuts = np.searchsorted(indptr, np.arange(size, indptr[-1], size))
    return [0, *np.unique(cuts[indptr[cuts] < indptr[-1]]).tolist(), len(indptr) - 1]


def _state(owner: Any) -> list[tuple[nn.Module, dict[str, Any]]]:
    """What `eval` and `torch.func.functional_call` may change before the backward pass."""
    modules = owner.modules() if isinstance(owner, nn.Module) else ()
    return [(module, {name: copy(vars(module)[name]) for name in _STATE}) for module in modules]


@contextmanager
def _restored(state: list[tuple[nn.Module, dict[str, Any]]]) -> Iterator[None]:
    now = [(module, {name: vars(module)[name] for name in _STATE}) for module, _ in state]
    try:
        for module, fields in state:
            vars(module).update(fields)
        yield
    finally:
        for module, fields in now:
            vars(module).update(fields)


def _checksums(result: Any) -> Tensor:
    parts = result if isinstance(result, tuple) else (result,)
    return torch.cat([part.detach().sum(0, dtype=torch.float32).flatten() for part in parts])


def _repeatable(function: Callable[[Any], Any], state: Any) -> Callable[[Any], Any]:
    """A second call must give the first one's result, or its gradient would be silently wrong."""
    seen: list[Tensor] = []

    def run(chunk: Any) -> Any:
        with _restored(state):
            result = function(chunk)
        sums = _checksums(result).nan_to_num()
        if not seen:
            seen.append(sums)
        elif sums.shape != seen[0].shape or (sums - seen[0]).norm() > 1e-4 * seen[0].norm():
            raise RuntimeError(
                "A function of the arcs gave another result when it was run again for the backward "
                "pass. It must not depend on anything that has changed since: in a loop over "
                "layers, write `lambda x_i, x_j, layer=layer: ...`."
            )
        return result

    return run


def recomputed(function: Callable[[Any], Any], chunks: list[Any], owner: Any) -> Any:
    """The chunks' results end to end. `owner` is the module, if any, that `function` uses."""
    if len(chunks) == 1:
        return function(chunks[0])
    if torch.is_grad_enabled():
        state = _state(owner)
        with set_checkpoint_early_stop(False):
            parts = [
                checkpoint(_repeatable(function, state), c, use_reentrant=False) for c in chunks
            ]
    else:
        parts = list(map(function, chunks))
    if isinstance(parts[0], tuple):
        return tuple(map(torch.cat, zip(*parts, strict=True)))
    return torch.cat(parts)
