"""Sparse features from a table of `id,feature,value` rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from edgewise._feedback import EdgewiseError, counted, examples, notice
from edgewise.features.matrix import Matrix, bag
from edgewise.graph.ids import id_array, positions
from edgewise.io import Table, layout, values


@dataclass(frozen=True)
class Triples:
    """`ids` and `features` are distinct, and `matrix` has a row and a column for each."""

    ids: np.ndarray
    features: list[str]
    matrix: Matrix

    @classmethod
    def read(cls, table: Table) -> Triples:
        """Without a third column every value is 1. Repeated pairs add up."""
        names = list(table.columns)
        named = [table.named(*layout.ID_NAMES), table.named("feature"), table.named("value")]
        if len(names) not in (2, 3) and not all(named):
            raise EdgewiseError(
                f"{table.name} has {counted(len(names), 'column')}, but sparse features are rows "
                "of id, feature and value. A wide table goes in --nodes."
            )
        rest = (name for name in names if name not in named)
        owner, feature, value = (name or next(rest, "") for name in named)
        owners = values.as_text(table.required(owner, "id"))
        words = values.as_text(table.required(feature, "feature"))
        amounts = (
            values.finite_numbers(table, value, "Correct it.") if value else np.ones(len(table))
        )
        firsts, vocabulary = owners.is_first_distinct(), words.unique().sort()
        ends = [
            cells.cast(pl.Enum(distinct)).to_physical().to_numpy()
            for cells, distinct in ((owners, owners.filter(firsts)), (words, vocabulary))
        ]
        ids = id_array(table.required(owner, "id").filter(firsts))
        matrix = sparse.csr_array((amounts, ends), shape=(len(ids), len(vocabulary)))
        return cls(ids, vocabulary.to_list(), matrix)

    def encode(self, ids: np.ndarray, vocabulary: list[str]) -> Matrix:
        """A row for each of `ids`, which hold all of ours, and a column for each known feature."""
        columns = positions(id_array(self.features), id_array(vocabulary))
        if (columns < 0).any():
            unknown = [word for word, at in zip(self.features, columns, strict=True) if at < 0]
            count = counted(len(unknown), "sparse feature")
            notice(f"Left out {count} that training never saw: {examples(unknown)}.")
        entries = self.matrix.tocoo()
        rows, columns = positions(self.ids, ids)[entries.row], columns[entries.col]
        known = columns >= 0
        parts = (entries.data[known], (rows[known], columns[known]))
        return bag(sparse.csr_array(parts, shape=(len(ids), len(vocabulary))))
