"""Node features that are mostly zero."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from edgewise._kernels.csr import Csr, compress
from edgewise.ops._primitive import run
from edgewise.ops._sum import weighted_sum, weighted_sum_twin
from edgewise.ops._wiring import Wiring


class SparseFeatures:
    """A (nodes, features) matrix that stores its non-zero entries alone, such as word counts.

    `linear`, `activate` and the layers take it in place of a tensor.

    Args:
        matrix: a SciPy sparse array, or a dense array.
    """

    def __init__(self, matrix: Any) -> None:
        rows = sparse.csr_array(matrix, dtype=np.float32, copy=True)
        rows.check_format()
        rows.sum_duplicates()
        self.shape: tuple[int, int] = rows.shape
        self.values = torch.from_numpy(rows.data)
        columns = rows.indices.astype(np.int32)
        owners = np.repeat(np.arange(self.shape[0], dtype=np.int32), np.diff(rows.indptr))
        by_column = compress(columns, owners, self.shape[::-1])
        order = np.arange(rows.nnz, dtype=by_column.order.dtype)
        by_row = Csr(rows.indptr.astype(np.int64), columns, order)
        self._wiring = Wiring.of(by_row, by_column, None, self.values)

    def with_values(self, values: Tensor) -> SparseFeatures:
        """The same pattern of entries with other values."""
        if values.shape != self.values.shape:
            raise ValueError(f"values must have shape {tuple(self.values.shape)}.")
        other = copy.copy(self)
        other.values = values
        return other

    def to(self, *args: Any, **kwargs: Any) -> SparseFeatures:
        """Moves to a device or a float type, as `Tensor.to` does."""
        other = self.with_values(self.values.to(*args, **kwargs))
        other._wiring = Wiring(*(part.to(other.values.device) for part in self._wiring))
        return other

    def to_dense(self) -> Tensor:
        entries = (self._wiring.targets(), self._wiring.indices.long())
        return self.values.new_zeros(self.shape).index_put(entries, self.values)

    def _times(self, matrix: Tensor, bias: Tensor | None) -> Tensor:
        """A sparse product is an aggregation in which features send and nodes receive."""
        args = (matrix[:, None], self.values[:, None], bias, None, None, *self._wiring)
        return run(weighted_sum, weighted_sum_twin, *args).squeeze(1)

    def __repr__(self) -> str:
        return f"SparseFeatures({self.shape[0]} x {self.shape[1]}, {len(self.values)} entries)"
