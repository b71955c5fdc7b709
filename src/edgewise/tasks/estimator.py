"""What the estimators that train a model share."""

from __future__ import annotations

from typing import Any

from sklearn.base import BaseEstimator

from edgewise._feedback import EdgewiseError, require_count, require_positive
from edgewise.runs import Run
from edgewise.training.device import usable_device


class Estimator(BaseEstimator):
    """A subclass has the settings `seed`, `time_limit`, `threads` and `device`."""

    metrics_: dict[str, Any]

    def _check_common(self) -> None:
        require_count("seed", self.seed, least=0, most=2**32 - 1)
        if self.time_limit is not None:
            require_positive("time_limit", self.time_limit)
        usable_device(self.device)

    def _require_fitted(self) -> None:
        if not hasattr(self, "metrics_"):
            raise EdgewiseError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _portable_settings(self) -> dict[str, Any]:
        return self.get_params() | {"threads": None, "device": "cpu"}

    def _was_interrupted(self) -> bool:
        return self.metrics_["training"]["stopped"] == "interrupted"

    def _take_metrics(self, run: Run, needed: str) -> None:
        """metrics.json has no checksum, so what later calls read from it is checked here."""
        if not {needed, "training"} <= run.metrics.keys():
            raise KeyError("metrics")
        self.metrics_ = run.metrics
