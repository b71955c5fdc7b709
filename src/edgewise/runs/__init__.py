"""The run folder: versioned, free of pickles, and saved whole or not at all."""

from edgewise.runs.folder import Run, check_destination, damaged, read_run, write_run

__all__ = ["Run", "check_destination", "damaged", "read_run", "write_run"]
