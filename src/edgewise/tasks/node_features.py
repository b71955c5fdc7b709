"""The fitted way from the tables about nodes to a feature matrix."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from edgewise._feedback import EdgewiseError, counted, examples, notice
from edgewise.features import matrix
from edgewise.features.columns import ColumnEncoder, position_specs
from edgewise.features.matrix import Matrix
from edgewise.graph.ids import positions
from edgewise.io import Table
from edgewise.io.table import Columns
from edgewise.runs.folder import Arrays
from edgewise.tasks.node_data import NodeData, report_unlisted

_MISSING = "kept, with missing features"


def feature_columns(
    table: Table, features: Columns, ignore: Columns, taken: list[str | None]
) -> list[str]:
    chosen = None if features is None else table.pick_all(features, "--features")
    if clash := [name for name in chosen or [] if name in taken]:
        raise EdgewiseError(
            f"{clash[0]!r} is the id, the split, a position or a target, so cannot be a feature."
        )
    left_out = {*taken, *table.pick_all(ignore, "--ignore")}
    return [name for name in (table.columns if chosen is None else chosen) if name not in left_out]


@dataclass
class NodeFeatures:
    """The nodes' own features, which come from the user's tables.

    Attributes:
        ids, known: the training graph's nodes and their own features.
        blank: the own features of a node about which nothing is known.
    """

    columns: ColumnEncoder
    vocabulary: list[str]
    ids: np.ndarray
    known: Matrix = None
    blank: Matrix = None

    @classmethod
    def fit(
        cls,
        data: NodeData,
        table: Table,
        columns: list[str],
        chosen: bool,
        coordinates: list[str],
        train: np.ndarray,
    ) -> NodeFeatures:
        """The `coordinates` become the first features."""
        encoder = ColumnEncoder.fit(table, columns, data.rows[train], keep_names=chosen)
        if coordinates:
            encoder.specs[:0] = position_specs(table, coordinates, data.rows[data.graph.edges])
        vocabulary = data.triples.features if data.triples else []
        self = cls(encoder, vocabulary, data.graph.ids)
        self._require_positions(data.graph.ids[data.rows < 0])
        self.known = self._encode(data, table)
        self.blank = matrix.side_by_side(
            [encoder.transform(table.emptied(), np.array([-1])), np.zeros((1, len(vocabulary)))], 1
        )
        report_unlisted(data, np.flatnonzero(data.rows < 0), _MISSING)
        return self

    def _require_positions(self, unlisted: np.ndarray) -> None:
        """Any stand-in for a position would tie the prediction to where the origin lies."""
        if len(unlisted) and any(spec["kind"] == "position" for spec in self.columns.specs):
            raise EdgewiseError(
                f"The node table has no row for {counted(len(unlisted), 'node')} "
                f"({examples(unlisted, 3)}), but every node needs its --positions."
            )

    def _encode(self, data: NodeData, table: Table | None) -> Matrix:
        blocks = []
        if table is not None and self.columns.specs:
            data.require_one_value_each(
                [table.pick(name, "a feature") for name in self.columns.names]
            )
            blocks.append(self.columns.transform(table, data.rows))
        if data.triples is not None:
            blocks.append(data.triples.encode(data.graph.ids, self.vocabulary))
        return matrix.side_by_side(blocks, data.graph.num_nodes)

    def own(self, data: NodeData) -> Matrix:
        """From the tables given. A node that they leave out keeps its features from training."""
        table, ids = data.table, data.graph.ids
        if data.triples and not self.vocabulary:
            raise EdgewiseError(
                "The model was trained without --sparse-features, so cannot use them."
            )
        if not self.known.shape[1]:
            return np.empty((len(ids), 0), np.float32)
        before = positions(ids, self.ids)
        self._require_positions(ids[(before < 0) & (data.rows < 0)])
        has_columns = table is not None and any(map(table.named, self.columns.names))
        if not has_columns and not data.triples:
            if (before < 0).any():
                new = ids[before < 0]
                report = f"{counted(len(new), 'new node')} ({examples(new, 3)})"
                listed = table is not None and (data.rows[before < 0] >= 0).any()
                if listed or (before < 0).all():
                    raise EdgewiseError(f"There are no features for {report}. {self._advice()}")
                notice(f"There are no features for {report}: {_MISSING}. {self._advice()}")
            blanks = self.blank[np.zeros(int((before < 0).sum()), int)]
            return matrix.replace_rows(self.known[before], np.flatnonzero(before < 0), blanks)
        if (self.columns.specs and not has_columns) or (self.vocabulary and not data.triples):
            raise EdgewiseError(f"Some of the model's features are not given. {self._advice()}")

        absent = data.rows < 0 if has_columns else np.ones(len(ids), bool)
        if data.triples:
            absent = absent & (positions(ids, data.triples.ids) < 0)
        remembered = np.flatnonzero(absent & (before >= 0))
        report_unlisted(data, np.flatnonzero(absent & (before < 0)), _MISSING)
        report_unlisted(data, remembered, "they keep the features that they had in training")
        x = self._encode(data, table)
        return (
            matrix.replace_rows(x, remembered, self.known[before[remembered]])
            if len(remembered)
            else x
        )

    def _advice(self) -> str:
        needs = [f"--nodes with the columns {examples(self.columns.names)}"] * bool(
            self.columns.specs
        )
        return f"Pass {' and '.join(needs + ['--sparse-features'] * bool(self.vocabulary))}."

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        description = {
            "columns": self.columns.specs,
            "sparse_features": self.vocabulary,
        }
        return description, matrix.pack("x", self.known) | matrix.pack("blank", self.blank)

    @classmethod
    def unpack(cls, description: dict[str, Any], arrays: Arrays, ids: np.ndarray) -> NodeFeatures:
        return cls(
            ColumnEncoder(description["columns"]),
            description["sparse_features"],
            ids,
            matrix.unpack("x", arrays),
            matrix.unpack("blank", arrays),
        )
