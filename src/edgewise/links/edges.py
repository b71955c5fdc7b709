"""The `Links` class."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from edgewise.graph import Graph, derive
from edgewise.graph.ids import ids_as_column
from edgewise.runs.folder import Arrays
from edgewise.runs.graphs import pack_json, stored_ids

_PER_EDGE = ("sources", "targets", "relations", "weights", "times")


@dataclass(frozen=True)
class Space:
    """What an edge's ends and type are drawn from. In a one-sided graph the ids are the same."""

    source_ids: np.ndarray
    target_ids: np.ndarray
    relation_names: np.ndarray | None
    two_sided: bool
    directed: bool

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.source_ids), len(self.target_ids)

    @property
    def typed(self) -> bool:
        return self.relation_names is not None

    @property
    def plain(self) -> bool:
        return not self.typed and not self.two_sided

    @property
    def num_relations(self) -> int:
        return 1 if self.relation_names is None else len(self.relation_names)

    @property
    def first_target(self) -> int:
        """Where all nodes are numbered together, the targets of two sides follow the sources."""
        return len(self.source_ids) * self.two_sided

    def from_keys(self, keys: np.ndarray) -> Links:
        queries, targets = np.divmod(keys, self.shape[1])
        relations, sources = np.divmod(queries, self.shape[0])
        return Links(self, sources, targets, relations)


@dataclass(frozen=True)
class Links:
    """Edges, or pairs that might be edges, as int64 numbers. An undirected one is listed once.

    A query is a source with a relation. A key is a query with a target.
    """

    space: Space
    sources: np.ndarray
    targets: np.ndarray
    relations: np.ndarray
    weights: np.ndarray | None = None
    times: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, rows: Any) -> Links:
        return replace(self, **{name: column[rows] for name, column in self._columns().items()})

    def __add__(self, other: Links) -> Links:
        """Without the weights or times that either lacks."""
        mine, theirs = self._columns(), other._columns()
        both = {name: np.concatenate([mine[name], theirs[name]]) for name in mine if name in theirs}
        return Links(self.space, **both)

    def _columns(self) -> Arrays:
        return {name: column for name in _PER_EDGE if (column := getattr(self, name)) is not None}

    @property
    def queries(self) -> np.ndarray:
        return self.relations * self.space.shape[0] + self.sources

    @property
    def keys(self) -> np.ndarray:
        return self.queries * self.space.shape[1] + self.targets

    @property
    def pair_keys(self) -> np.ndarray:
        """The same for an edge and its reverse."""
        return self.keys if self.space.two_sided else np.minimum(self.keys, self.reversed().keys)

    @property
    def edge_keys(self) -> np.ndarray:
        """The same for any two rows that name one edge."""
        return self.keys if self.space.directed else self.pair_keys

    def reversed(self) -> Links:
        return replace(self, sources=self.targets, targets=self.sources)

    def merged(self) -> Links:
        """Each edge once, in order of key, with its total weight and its latest time."""
        keys, edge = np.unique(self.edge_keys, return_inverse=True)
        weights = None if self.weights is None else np.bincount(edge, self.weights, len(keys))
        times = None
        if self.times is not None:
            np.maximum.at(times := np.full(len(keys), -np.inf), edge, self.times)
        return replace(self.space.from_keys(keys), weights=weights, times=times)

    def among(self, other: Links) -> np.ndarray:
        """In a plain graph an edge's reverse counts, as messages and paths go both ways."""
        if self.space.plain:
            return np.isin(self.pair_keys, other.pair_keys)
        return np.isin(self.edge_keys, other.edge_keys)

    @cached_property
    def asked(self) -> Links:
        """Each edge from each end that it can be asked from, in order of key.

        From its target, a triple is asked under an inverse relation, numbered after the others.
        """
        space, both = self.space, self
        if not space.directed:
            both = self + self.reversed()
        elif space.typed and not space.two_sided:
            both = self + replace(self.reversed(), relations=self.relations + space.num_relations)
        return both[np.argsort(both.keys)]

    @cached_property
    def _asked_queries(self) -> np.ndarray:
        return self.asked.queries

    def answers(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each edge that answers one of the queries, which one that is, and its target."""
        first, last = (
            self._asked_queries.searchsorted(queries, side) for side in ("left", "right")
        )
        rows = np.repeat(np.arange(len(queries)), last - first)
        skipped = (last - np.cumsum(last - first))[rows]
        return rows, self.asked.targets[np.arange(len(rows)) + skipped]

    def matrix(self, values: np.ndarray | None = None) -> Any:
        """Sources by targets, with 1 for each edge unless `values` are given."""
        values = np.ones(len(self)) if values is None else values
        entries = (values.astype(np.float32), (self.sources, self.targets))
        return sparse.csr_array(entries, self.space.shape)

    @cached_property
    def node_pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The lower and the higher of each two nodes that are joined, and each edge's pair."""
        size = self.space.first_target + self.space.shape[1]
        ends = (self.sources, self.targets + self.space.first_target)
        pairs, edge = np.unique(np.minimum(*ends) * size + np.maximum(*ends), return_inverse=True)
        return *np.divmod(pairs, size), edge

    @cached_property
    def graph(self) -> Graph:
        """All nodes, with an undirected edge for each of `node_pairs`. `rows` says which."""
        low, high, edge = self.node_pairs
        weights = None if self.weights is None else np.bincount(edge, self.weights)
        graph = Graph(low, high, self.space.first_target + self.space.shape[1], weights=weights)
        others = np.flatnonzero(low != high)
        return derive.mirrored(derive.select_arcs(graph, others, rows=others))

    def as_graph(self) -> Graph:
        """One side's edges under their ids, with their direction."""
        ids = self.space.source_ids
        graph = Graph(self.sources, self.targets, len(ids), weights=self.weights, ids=ids)
        return graph if self.space.directed else derive.mirrored(graph)

    def frame(self) -> pl.DataFrame:
        """`source,target` under the user's ids, with `relation` between them if edges have one."""
        space = self.space
        columns = [ids_as_column(space.source_ids, "source").gather(self.sources)]
        if space.relation_names is not None:
            columns.append(ids_as_column(space.relation_names, "relation").gather(self.relations))
        return pl.DataFrame(
            [*columns, ids_as_column(space.target_ids, "target").gather(self.targets)]
        )

    def pack(self) -> Arrays:
        space = self.space
        facts = {
            "source_ids": space.source_ids.tolist(),
            "target_ids": space.target_ids.tolist() if space.two_sided else None,
            "relation_names": None
            if space.relation_names is None
            else space.relation_names.tolist(),
            "directed": space.directed,
        }
        return {
            f"links.{name}": a for name, a in (self._columns() | {"json": pack_json(facts)}).items()
        }

    @classmethod
    def unpack(cls, arrays: Arrays) -> Links:
        facts = json.loads(arrays["links.json"].tobytes())
        sources, targets, names = (
            None if facts[name] is None else stored_ids(facts[name])
            for name in ("source_ids", "target_ids", "relation_names")
        )
        assert sources is not None
        two_sided = targets is not None
        space = Space(
            sources, sources if targets is None else targets, names, two_sided, facts["directed"]
        )
        return cls(space, **{n: arrays[f"links.{n}"] for n in _PER_EDGE if f"links.{n}" in arrays})
