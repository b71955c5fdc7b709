"""The one decorator that every kernel is compiled through."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

from edgewise._feedback import notice

# There is no `fastmath`, which would drop NaN checks and let sums be reordered. Numba's runtime is
# off, as its reference counting puts calls in inner loops, and each call spills every register.
_OPTIONS = {"error_model": "numpy", "_nrt": False}


def kernel(function: Callable[..., Any], allocates: bool = False) -> Callable[..., Any]:
    """Compile on first call, release the GIL, and cache the machine code where that is possible."""
    options = _OPTIONS | {"nogil": True, "_nrt": allocates}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Numba found no folder that it may write to.
        return numba.njit(**options)(function)


def allocating_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that may make arrays of its own."""
    return kernel(function, allocates=True)


def shared(function: Callable[..., Any], inline: bool = False) -> Callable[..., Any]:
    """A piece of a kernel. It is cached as part of its callers, and Python cannot call it."""
    options = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(forceinline=inline, **options)(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    return shared(function, inline=True)


class _Announcer(event.Listener):
    """Explains the pause, once. Numba sends no compile event for code that it finds cached."""

    announced = False

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if not self.announced and module.startswith("edgewise."):
            self.announced = True
            notice("Compiling kernels for this processor. That takes some seconds, and is cached.")

    def on_end(self, compilation: Any) -> None:
        """Nothing to add."""


event.register("numba:compile", _Announcer())
