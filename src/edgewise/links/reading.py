"""Edge lists, and tables of pairs, as `Links`."""

from __future__ import annotations

import inspect
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from edgewise._feedback import EdgewiseError, counted, inform, notice
from edgewise.graph import Graph
from edgewise.graph.ids import distinct, id_array, id_text, ids_as_column, joined, positions
from edgewise.io import Table, read_graph, values
from edgewise.io.edges import edge_table, end_columns
from edgewise.io.layout import END_NAMES
from edgewise.links.edges import Links, Space

_COLUMN_OPTIONS = ("relation_column", "time_column", "weight_column")
_TEXT_OPTIONS = ("header", "encoding", "decimal", "date_order")


def _attribute(graph: Graph, name: str) -> pl.Series | None:
    frame = graph.edge_attributes
    return None if frame is None else frame.get_column(name, default=None)


def _warn_of_triples(table: Table) -> None:
    """Read as a plain edge list, triples would link each head to its relation."""
    if len(table.columns) == 3 and values.numbers(table, list(table.columns)[1])[1].size:
        head, middle, tail = (set(values.as_text(cells.head(10_000))) for cells in table.frame)
        if head & tail and not middle & (head | tail):
            notice(f"{table.name} looks like triples. If so, pass --relation-column 2.")


@dataclass
class Reader:
    """Reads the training edges, and then later files the same way.

    Attributes:
        options: those of `read_graph`.
        names: the training file's headers for the source, the target and perhaps the relation.
        insisted: the options that were given for this very file.
    """

    two_sided: bool
    options: dict[str, Any]
    names: list[str] = field(default_factory=list)
    insisted: list[str] = field(default_factory=list)

    def _table(self, source: Any, typed: bool, ids: Any = ()) -> Table:
        if isinstance(source, list | tuple | np.ndarray | Iterator):
            source = _listed_pairs(source, typed)
        asked = [*self.options.get("edge_columns", ()), *map(self.options.get, _COLUMN_OPTIONS)]
        text = {name: self.options[name] for name in _TEXT_OPTIONS if name in self.options}
        known = set(id_text(ids)) if len(ids) and isinstance(source, str | os.PathLike) else ()
        return edge_table(source, [*asked, *self.names], ids=known, **text)

    def graph(self, source: Any, first: Graph | None = None) -> Graph:
        """Two sides may share ids, so their rows are read as arcs, and so are triples."""
        if isinstance(source, Graph):
            if self.options and first is None:
                raise EdgewiseError(
                    f"The graph is read already. Give {next(iter(self.options))} to read_graph."
                )
            return source
        options, typed = dict(self.options), "relation_column" in self.options
        table = self._table(source, typed, () if first is None else first.ids)
        if first is not None:
            columns = self._columns(table, typed)
            options["edge_columns"] = columns[:2]
            options["relation_column"] = columns[2] if typed else None
            if len(table.columns) == len(columns):
                options.pop("time_column", None)
        if self.two_sided or typed:
            options["directed"] = True
        if self.two_sided and not table.has_header and "weight_column" not in options:
            options["unweighted"] = True  # A third column is most likely a rating.
        if not self.two_sided and not options.keys() & {"relation_column", "edge_columns"}:
            _warn_of_triples(table)
        return read_graph(table, **options)

    def later(self, given: dict[str, Any]) -> Reader:
        """For files that come after training, which may be saved another way and lack times."""
        inspect.signature(read_graph).bind(None, **given)
        kept = {n: v for n, v in self.options.items() if n not in (*_TEXT_OPTIONS, "time_column")}
        return replace(self, options=kept | given, insisted=list(given))

    def _named_ends(self, table: Table, taken: list[str]) -> list[str] | None:
        if "edge_columns" in self.insisted:
            return end_columns(table, self.options["edge_columns"], [])
        for names in (self.names[:2], *END_NAMES):
            if len(ends := [found for name in names if (found := table.named(name))]) == 2:
                return ends
        half = [table.named(name) for name in self.names[:2]]
        free = [name for name in table.columns if name not in (*half, *taken)]
        if not any(half) or not free:
            return None
        ends = [name or free[0] for name in half]
        notice(f"{table.name}: took edges from {ends[0]!r} to {ends[1]!r} (see --edge-columns).")
        return ends

    def _columns(self, table: Table, typed: bool) -> list[str]:
        """Of a later table: the source, the target and perhaps the relation.

        They are the ones insisted on, or so named, or named or placed as in the training file.
        """
        wanted, relation = self.options.get("relation_column"), []
        if "relation_column" in self.insisted:
            if not typed:
                raise EdgewiseError("--relation-column is for typed edges, and the model has none.")
            relation = [table.pick(str(wanted), "--relation-column")]
        elif typed and (found := table.named(*self.names[2:], "relation")):
            relation = [found]
        if typed and len(table.columns) < 3:
            raise EdgewiseError(f"{table.name} needs a relation column: the edges have types.")
        ends = self._named_ends(table, relation)
        if typed and not relation:
            usual = table.pick(str(wanted) if str(wanted).isdecimal() else 2, "--relation-column")
            relation = [name for name in (usual, *table.columns) if name not in (ends or ())][:1]
        places = [str(column) for column in self.options.get("edge_columns", ())]
        fit = places and all(p.isdecimal() and int(p) <= len(table.columns) for p in places)
        return (ends or end_columns(table, places if fit else None, relation)) + relation

    def pairs(self, source: Any, space: Space, given: dict[str, Any]) -> tuple[Table, list[str]]:
        """A table of pairs, and its columns of sources, targets and perhaps relations."""
        reader = self.later(given)
        table = reader._table(source, space.typed, joined(space.source_ids, space.target_ids))
        return table, reader._columns(table, space.typed)


def _listed_pairs(given: Any, typed: bool) -> dict[str, pl.Series]:
    roles, rows = ["source", "relation", "target"] if typed else ["source", "target"], list(given)
    if not rows or any(
        not isinstance(row, list | tuple | np.ndarray) or len(row) != len(roles) for row in rows
    ):
        raise EdgewiseError(f"Edges and pairs must be a table, or a list of ({', '.join(roles)}).")
    columns = zip(roles, zip(*rows, strict=True), strict=True)
    return {role: ids_as_column(id_array(ids), role) for role, ids in columns}


def links_of(graphs: list[Graph], two_sided: bool) -> list[Links]:
    """The edges of each graph, numbered alike. The first graph's nodes keep their order."""
    typed = _attribute(graphs[0], "relation") is not None
    directed = any(graph.directed for graph in graphs)
    if (two_sided or typed) and not all(graph.directed for graph in graphs):
        raise EdgewiseError(
            "An undirected graph does not tell an edge's source from its target, as two sides and "
            "relations need. Pass the edge list itself, or make the graph with directed=True."
        )
    if two_sided:
        sources = distinct([graph.ids[np.unique(graph.sources)] for graph in graphs])
        targets = distinct([graph.ids[np.unique(graph.targets)] for graph in graphs])
    else:
        sources = targets = distinct([graph.ids for graph in graphs])
    types = [_attribute(graph, "relation") for graph in graphs]
    if any((kinds is not None) != typed for kinds in types):
        raise EdgewiseError("Some of the edge lists have a relation column, and some have none.")
    names = (
        distinct([id_array(t.unique().sort()) for t in types if t is not None]) if typed else None
    )
    space = Space(sources, targets, names, two_sided, directed)
    if 2 * space.num_relations * len(sources) * len(targets) >= 2**63:
        raise EdgewiseError("Relations times sources times targets must stay below 2^62.")

    found = []
    for graph, kinds in zip(graphs, types, strict=True):
        times, weights = _attribute(graph, "time"), graph.weights
        if weights is None and graphs[0].weights is not None:
            weights = np.ones(graph.num_arcs)
        if times is None and _attribute(graphs[0], "time") is not None:
            times = pl.Series(np.full(graph.num_arcs, np.inf))  # Held-out edges come last.
        links = Links(
            space,
            positions(graph.ids, sources)[graph.sources],
            positions(graph.ids, targets)[graph.targets],
            np.zeros(graph.num_arcs, np.int64)
            if kinds is None or names is None
            else kinds.replace_strict(
                names.tolist(), range(len(names)), return_dtype=pl.Int64
            ).to_numpy(),
            weights,
            None if times is None else times.to_numpy(),
        )
        if not directed:  # A reader lists each row as it was typed, and then the mirrors.
            rows = graph.rows
            once = (
                graph.sources <= graph.targets
                if rows is None
                else np.unique(rows, return_index=True)[1]
            )
            links = links[once]
        if space.plain and (loops := links.sources == links.targets).any():
            inform(f"Left out {counted(int(loops.sum()), 'edge')} from a node to itself.")
            links = links[~loops]
        found.append(links)
    return found


def look_up(table: Table, columns: list[str], space: Space) -> tuple[pl.DataFrame, Links]:
    """The pairs as given, with an `error` for those that cannot be used, and the others."""
    known = {
        "source": space.source_ids,
        "target": space.target_ids,
        "relation": space.relation_names,
    }
    given, numbers, errors = {}, {"relation": np.zeros(len(table), np.int64)}, []
    for (role, ids), column in zip(known.items(), columns, strict=False):
        assert ids is not None
        given[role], text = table.columns[column], values.as_text(table.columns[column])
        numbers[role] = np.where(text.is_null(), -1, positions(text.to_numpy(), ids))
        problem = pl.when(text.is_null()).then(pl.lit(f"the {role} is empty"))
        errors.append(problem.when(pl.Series(numbers[role] < 0)).then(pl.lit(f"unknown {role}")))
    frame = pl.DataFrame(
        {role: given[role] for role in ("source", "relation", "target") if role in given}
    )
    error = pl.concat_str(errors, separator="; ", ignore_nulls=True).replace("", None)
    frame = frame.with_columns(error=error)
    pairs = Links(space, numbers["source"], numbers["target"], numbers["relation"])
    return frame, pairs[frame["error"].is_null().to_numpy()]


def true_pairs(table: Table, columns: list[str], known: Links) -> tuple[Links, Links]:
    """The table's new edges, and the pairs that its `label` column calls non-edges."""
    frame, pairs = look_up(table, columns, known.space)
    truth = np.ones(len(table))
    if (label := table.named("label")) and label not in columns:
        truth = values.booleans(table, label)
        if np.isnan(truth).any():
            raise EdgewiseError(
                f"{table.where(int(np.isnan(truth).argmax()))}: {label} must be 1 for an edge or 0 "
                "for a non-edge. Without that column, every row is an edge."
            )
    if failed := len(frame) - len(pairs):
        notice(f"Left out {counted(failed, 'pair')} with an empty or unknown id.")
    truth, old = truth[frame["error"].is_null().to_numpy()] == 1, pairs.among(known)
    if known.space.plain:
        old |= pairs.sources == pairs.targets
    if old.any():
        notice(f"Left out {counted(int(old.sum()), 'pair')} that the model knows to be linked.")
    if not (truth & ~old).any():
        raise EdgewiseError(f"{table.name} holds no new edge between known nodes to score on.")
    return pairs[truth & ~old].merged(), pairs[~truth & ~old].merged()
