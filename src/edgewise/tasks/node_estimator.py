"""How a node estimator fits, predicts, scores and saves, whatever its target."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterable
from dataclasses import KW_ONLY, asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
import torch

from edgewise._feedback import (
    EdgewiseError,
    notice,
    require_choice,
    require_count,
    require_share,
)
from edgewise._kernels.threads import limit_threads
from edgewise.features.edges import EdgeFeatures
from edgewise.features.encodings import Encodings
from edgewise.features.matrix import Matrix, same_rows
from edgewise.features.structure import GraphFeatures
from edgewise.graph import Graph
from edgewise.graph.ids import ids_as_column, positions
from edgewise.io import Table
from edgewise.io.edges import as_graph
from edgewise.io.read import as_table
from edgewise.io.table import Column, Columns, listed
from edgewise.runs import Run, write_run
from edgewise.runs.graphs import pack_graph, unpack_graph
from edgewise.tasks import node_network
from edgewise.tasks.baselines import baselines, fit_baseline
from edgewise.tasks.classes import Classes, Labels
from edgewise.tasks.estimator import Estimator
from edgewise.tasks.node_data import NodeData, gather, report_unlinked
from edgewise.tasks.node_features import NodeFeatures, feature_columns
from edgewise.tasks.numbers import Numbers
from edgewise.tasks.splits import TEST, TRAIN, VALIDATION, split_nodes
from edgewise.tasks.target import Target
from edgewise.training.device import usable_device
from edgewise.training.networks import WITHOUT_WEIGHTS, build, fourier_basis
from edgewise.training.recipes import RECIPE_SETTINGS, Recipe, candidates
from edgewise.training.weights import load_weights, weights_of

_TARGETS = {kind.__name__: kind for kind in (Classes, Labels, Numbers)}
_UNPLACED = "no path to a node of the training graph, so the prediction is a guess"


@dataclass(eq=False, repr=False)
class NodeEstimator(Estimator):
    model: str = "gcn"
    _: KW_ONLY
    hidden: int | None = None
    depth: int | None = None
    heads: int | None = None
    degree: int | None = None
    eigenvectors: int | None = None
    dropout: float | None = None
    residual: bool | None = None
    norm: str | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    epochs: int = 1000
    patience: int = 100
    time_limit: float | None = None
    split: str | None = None
    test_size: float | None = None
    seed: int = 0
    threads: int | None = None
    device: str = "cpu"

    _task: ClassVar[str]
    _command = "train nodes"

    def _read_target(self, table: Table, columns: list[str], owners: np.ndarray) -> Target:
        raise NotImplementedError

    def _recipes(self, widths: dict[str, int], labels: int) -> list[Recipe]:
        given = {name: getattr(self, name) for name in RECIPE_SETTINGS}
        given["edge_features"] = self._edges.known.shape[1] if self._edges else 0
        return candidates(self.model, widths, labels, given | {"positions": self._dimensions})

    def _check_settings(self) -> None:
        self._recipes({"own": 1}, labels=1)
        require_count("epochs", self.epochs)
        require_count("patience", self.patience)
        require_share("test_size", self.test_size or 0)
        if self.split is not None:
            require_choice("split", self.split, ("random",))
        self._check_common()

    def fit(
        self,
        graph: Any,
        nodes: Any,
        target: Columns,
        *,
        features: Columns = None,
        ignore: Columns = None,
        sparse_features: Any = None,
        edge_features: Columns = None,
        positions: Columns = None,
        graph_features: str | Iterable[str] | None = None,
        id_column: Column | None = None,
        split_column: Column | None = None,
    ) -> Self:
        """Learn from the nodes that have a target, and score on those held out.

        Args:
            graph: a `Graph`, or anything that `read_graph` takes.
            nodes: a path or a data frame with a row for each node.
            target: the column, or columns, to predict.
            features, ignore: the only columns to learn from, or those to leave out.
            sparse_features: a path or a data frame of `id,feature,value` rows.
            edge_features: columns of the edge list, for the models that can use them.
            positions: the columns that hold coordinates, for "egnn".
            graph_features: positional encodings to add: "laplacian", "random-walk" or both.
            split_column: holds train, val and test. By default the one named `split`, if any.
        """
        started, graph = time.monotonic(), as_graph(graph, edge_features=edge_features)
        self._edges, self._dimensions = EdgeFeatures.fit(graph), len(set(listed(positions)))
        self._check_settings()
        if graph.weights is not None and self.model in WITHOUT_WEIGHTS:
            notice(f"{self.model} cannot use the edges' weights. Every other model can.")
        table = as_table(nodes, "node table", listed(target))
        targets = table.pick_all(target, "--target")
        if not targets:
            raise EdgewiseError("There is nothing to predict. Name a column with --target.")
        data = gather(graph, table, id_column, targets, sparse_features)
        report_unlinked(data)
        self._target = self._read_target(table, targets, data.owners)
        self._y = self._target.encode(table, data.owners, data.graph.num_nodes)
        marks = (
            table.named("split")
            if split_column is None
            else table.pick(split_column, "--split-column")
        )
        if self.split and split_column is not None:
            raise EdgewiseError("--split and --split-column contradict each other. Pass one.")
        self._parts = split_nodes(
            data,
            None if self.split or marks in targets else marks,
            self._target,
            self._y,
            self.test_size,
            self.seed,
        )
        axes = table.pick_all(positions, "--positions")
        feature_columns(table, axes, None, [data.id_column, marks, *targets])
        columns = feature_columns(table, features, ignore, [data.id_column, marks, *targets, *axes])
        self.graph_, self._id_column = data.graph, data.id_column
        with limit_threads(self.threads):
            train = np.flatnonzero(self._parts == TRAIN)
            self._features = NodeFeatures.fit(data, table, columns, bool(features), axes, train)
            self._encodings = Encodings.fit(self.graph_, listed(graph_features), train)
            self._train(started + (self.time_limit or math.inf))
        return self

    def _offers(self, deadline: float) -> dict[str, Matrix]:
        """The inputs that a network may be given: the nodes' own, or some made from the graph."""
        self._made: GraphFeatures | None = None
        if self._features.known.shape[1]:
            return {"own": self._features.known}
        notice("There are no features, so they are made from the graph.")
        limit = self.time_limit and max(deadline - time.monotonic(), 1e-3) / 2
        train = np.flatnonzero(self._parts == TRAIN)
        made = self._made = GraphFeatures.fit(self.graph_, train, self.seed, limit)
        kinds = ["vectors", "both", "structure"] if made.embedding else ["structure"]
        return {kind: made.transform(self.graph_, kind) for kind in kinds}

    def _train(self, deadline: float) -> None:
        graph, own, target, y = self.graph_, self._features.known, self._target, self._y
        offers, device = self._offers(deadline), usable_device(self.device)
        offers, edge_x = self._encodings.added(graph, offers), self._edge_rows(graph)
        held = {"validation": self._parts == VALIDATION, "test": self._parts == TEST}
        held = {name: np.flatnonzero(nodes) for name, nodes in held.items() if nodes.any()}
        # The baseline comes first, so that Ctrl-C or the time limit leaves little to do.
        train = np.flatnonzero(self._parts == TRAIN)
        loss = target.fit_loss(y[train])
        checked = held["validation"]
        fitted = {name: self._baseline(name) for name in self._baselines()}
        best = max(fitted, key=lambda name: target.merit(fitted[name](own[checked]), y[checked]))
        self.network_, self._recipe, training = node_network.train_best(
            self._recipes({name: x.shape[1] for name, x in offers.items()}, len(train)),
            *(graph, offers, edge_x, target, loss, y, self._parts),
            seed=self.seed,
            device=device,
            deadline=deadline,
            epochs=self.epochs,
            patience=self.patience,
        )
        x = offers[self._recipe.inputs]
        self._width = x.shape[1]
        if self._made is not None and self._recipe.inputs == "structure":
            self._made.embedding = None
        prediction = node_network.predict(self.network_, target, graph, x, edge_x, device)
        target.fit_margins(prediction[checked], y[checked])
        if None in target.margins:
            notice("There are too few validation nodes for sets or intervals, so there are none.")
        self.metrics_ = {
            "task": self._task,
            "model": self.model,
            "counts": {"train": len(train)} | {name: len(nodes) for name, nodes in held.items()},
            **{name: target.scores(prediction[nodes], y[nodes]) for name, nodes in held.items()},
            "baseline": {"model": best}
            | {name: target.scores(fitted[best](own[n]), y[n]) for name, n in held.items()},
            "training": training,
        }

    def _baselines(self) -> dict[str, Any]:
        count = int((self._parts == TRAIN).sum())
        return baselines(self._target, self._features.known, count, self.seed)

    def _baseline(self, name: str) -> Any:
        """Fitted anew when needed, as a run holds no pickle."""
        train = np.flatnonzero(self._parts == TRAIN)
        x, y = self._features.known[train], self._y[train]
        return fit_baseline(self._baselines()[name], self._target, x, y)

    def _column_names(self) -> list[str]:
        return [self._id_column or "id", *self._target.names, *self._features.columns.names]

    def _gather(self, graph: Any, nodes: Any, sparse: Any, id_column: Column | None) -> NodeData:
        self._require_fitted()
        table = None
        if nodes is not None:
            table = as_table(nodes, "node table", self._column_names())
            if id_column is None and self._id_column is not None:
                id_column = table.named(self._id_column)
        graph = self.graph_ if graph is None else as_graph(graph, self.graph_)
        taken = [] if table is None else [table.named(name) or name for name in self._target.names]
        return gather(graph, table, id_column, taken, sparse)

    def _predict(self, graph: Graph, own: Matrix) -> tuple[np.ndarray, np.ndarray]:
        """The prediction, and which nodes it cannot be trusted for."""
        with limit_threads(self.threads):
            x = self._made.transform(graph, self._recipe.inputs) if self._made else own
            unplaced = self._made.unplaced(graph, x) if self._made else np.zeros(x.shape[0], bool)
            x, rows = self._encodings.added(graph, {"": x})[""], slice(None)
            if self.model == "spectral":
                graph, x, rows = node_network.in_training_order(graph, x, self.graph_)
            inputs = (graph, x, self._edge_rows(graph), usable_device(self.device))
            return node_network.predict(self.network_, self._target, *inputs)[rows], unplaced

    def _edge_rows(self, graph: Graph) -> np.ndarray | None:
        if self._edges is None:
            return None
        stored = graph._reading is self.graph_._reading and graph.num_arcs == self.graph_.num_arcs
        return self._edges.known if stored else self._edges.transform(graph)

    def predict(
        self,
        graph: Any = None,
        nodes: Any = None,
        *,
        sparse_features: Any = None,
        id_column: Column | None = None,
    ) -> pl.DataFrame:
        """A row for each node of `graph`, which is the training graph unless given.

        Rows follow `nodes`; then come the nodes that only the edges name.
        """
        data = self._gather(graph, nodes, sparse_features, id_column)
        prediction, unplaced = self._predict(data.graph, self._features.own(data))
        frame = pl.DataFrame([ids_as_column(data.graph.ids), *self._target.columns(prediction)])
        return frame.with_columns(error=pl.when(pl.Series(unplaced)).then(pl.lit(_UNPLACED)))

    def evaluate(
        self,
        graph: Any = None,
        nodes: Any = None,
        *,
        sparse_features: Any = None,
        id_column: Column | None = None,
    ) -> dict[str, Any]:
        """Score the model and its baseline on the true values in `nodes`.

        Nodes that the model was fitted or chosen on are left out: those with the same id, the same
        features and the same target as then.
        """
        data = self._gather(graph, nodes, sparse_features, id_column)
        if data.table is None:
            raise EdgewiseError("Scoring needs true values. Pass a table of them with --nodes.")
        y = self._target.encode(data.table, data.owners, data.graph.num_nodes)
        own, before = self._features.own(data), positions(data.graph.ids, self.graph_.ids)
        labelled = ~np.isnan(y).all(axis=1)
        seen = labelled & (before >= 0) & np.isin(self._parts[before], (TRAIN, VALIDATION))
        seen &= np.isclose(y, self._y[before], equal_nan=True).all(axis=1)
        seen &= same_rows(own, self._features.known[before])
        scored = np.flatnonzero(labelled & ~seen)
        if not len(scored):
            reason = "only nodes that the model was trained on" if seen.any() else "no true values"
            raise EdgewiseError(f"{data.table.name} holds {reason}, so there is nothing to score.")
        if seen.any():
            notice(f"Left out the {seen.sum():,} labelled nodes that the model was trained on.")
        name = self.metrics_["baseline"]["model"]
        with limit_threads(self.threads):
            baseline = self._target.scores(self._baseline(name)(own[scored]), y[scored])
        return {
            "task": self._task,
            "model": self.model,
            "counts": {"test": len(scored)},
            "test": self._target.scores(self._predict(data.graph, own)[0][scored], y[scored]),
            "baseline": {"model": name, "test": baseline},
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a run folder that `edgewise.load` opens. It replaces a run, and nothing else."""
        self._require_fitted()
        features, arrays = self._features.pack()
        encodings, vectors = self._encodings.pack()
        made, made_arrays = self._made.pack() if self._made else (None, {})
        description = {
            "settings": self._portable_settings(),
            "recipe": asdict(self._recipe),
            "in_features": self._width,
            "id_column": self._id_column,
            "target": {"kind": type(self._target).__name__, **asdict(self._target)},
            "features": features,
            "graph_features": made,
            "encodings": encodings,
            "edge_features": self._edges and self._edges.columns.specs,
        }
        weights = weights_of(self.network_)
        arrays |= (
            made_arrays | vectors | pack_graph(self.graph_) | {"y": self._y, "split": self._parts}
        )
        arrays |= {"edge_x": self._edges.known} if self._edges else {}
        run = Run(type(self).__name__, description, weights, arrays, self.metrics_)
        write_run(Path(path), run, self.predict(), keep_earlier=self._was_interrupted())

    @classmethod
    def _from_run(cls, run: Run) -> Self:
        saved = run.description
        self = cls(**saved["settings"])
        self.graph_, self._y, self._parts = unpack_graph(run.data), run.data["y"], run.data["split"]
        self._id_column, self._width = saved["id_column"], saved["in_features"]
        self._target = _TARGETS[saved["target"].pop("kind")](**saved["target"])
        self._features = NodeFeatures.unpack(saved["features"], run.data, self.graph_.ids)
        made = saved["graph_features"]
        self._made = made and GraphFeatures.unpack(made, run.data, self.graph_)
        self._encodings = Encodings.unpack(saved["encodings"], run.data, self.graph_)
        self._edges = EdgeFeatures.unpack(saved["edge_features"], run.data)
        self._recipe = Recipe(**saved["recipe"])
        basis = fourier_basis(self._recipe, self.graph_, run.weights)
        with torch.random.fork_rng([]):
            self.network_ = build(self._recipe, self._width, self._target.width, basis)
        load_weights(self.network_, run.weights)
        self._take_metrics(run, "baseline")
        return self
