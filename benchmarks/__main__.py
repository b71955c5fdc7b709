"""python -m benchmarks [NAME [ARGUMENT ...]]: one benchmark, or all of them in turn."""

import sys
from importlib import import_module

NAMES = [
    "startup",
    "accuracy",
    "layers",
    "small_graph",
    "embeddings",
    "wl",
    "depth",
    "nbody",
    "spectral",
    "links",
    "graph_epoch",
    "graphs",
    "forecast",
]

if len(sys.argv) > 1 and sys.argv[1] not in NAMES:
    sys.exit(f"Choose one of: {', '.join(NAMES)}")
for name in sys.argv[1:2] or NAMES:
    print(f"\n## {name}\n", flush=True)
    import_module(f"benchmarks.{name}").main(*sys.argv[2:])
