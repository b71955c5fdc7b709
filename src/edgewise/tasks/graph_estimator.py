"""How a graph estimator fits, predicts, scores and saves, whatever its target."""

from __future__ import annotations

import math
import os
import time
from dataclasses import KW_ONLY, asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from edgewise._feedback import (
    EdgewiseError,
    counted,
    inform,
    notice,
    require_choice,
    require_count,
    require_share,
)
from edgewise._kernels.threads import limit_threads
from edgewise.features.descriptors import descriptor_names
from edgewise.features.graph_checks import report_differences, require_same_kind
from edgewise.features.graph_encoder import GraphEncoder
from edgewise.features.graph_inputs import GraphInputs, flattened, with_positions
from edgewise.graph.ids import ids_as_column
from edgewise.io import Table
from edgewise.io.graphs import read_samples
from edgewise.io.samples import Samples
from edgewise.io.table import Column, Columns, listed
from edgewise.runs import Run, write_run
from edgewise.runs.graphs import pack_ids, unpack_ids
from edgewise.tasks import graph_data
from edgewise.tasks.classes import Classes
from edgewise.tasks.estimator import Estimator
from edgewise.tasks.graph_baselines import GraphBaselines
from edgewise.tasks.graph_fitting import Fitting
from edgewise.tasks.graph_member import Member
from edgewise.tasks.graph_splits import HELD_SHARE, Splitter, molecule_groups, scaffold_groups
from edgewise.tasks.numbers import Numbers
from edgewise.tasks.splits import TEST, TRAIN, VALIDATION, read_split
from edgewise.tasks.target import Target
from edgewise.training.device import usable_device
from edgewise.training.graph_recipes import GRAPH_SETTINGS, GraphRecipe, graph_recipe

_TARGETS = {kind.__name__: kind for kind in (Classes, Numbers)}
UNANSWERED = "so have an error and no prediction"
_WL_ROUNDS = [3, 1, 5]


@dataclass(eq=False, repr=False)
class GraphEstimator(Estimator):
    model: str | None = None
    _: KW_ONLY
    hidden: int | None = None
    depth: int | None = None
    heads: int | None = None
    readout: str | None = None
    dropout: float | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    epochs: int | None = None
    batch_size: int | None = None
    ensemble: int | None = None
    patience: int | None = None
    time_limit: float | None = None
    split: str | None = None
    folds: int | None = None
    valid_size: float | None = None
    test_size: float | None = None
    seed: int = 0
    threads: int | None = None
    device: str = "cpu"

    _task: ClassVar[str]
    _command = "train graphs"

    def _read_target(self, table: Table, columns: list[str]) -> Target:
        raise NotImplementedError

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in GRAPH_SETTINGS}

    def _check_settings(self) -> None:
        if self.model is not None:
            graph_recipe(self.model, self._settings())
        if self.patience is not None:
            require_count("patience", self.patience)
            if self.model == "wl":
                raise EdgewiseError("--patience has no meaning for wl.")
        if self.split is not None:
            require_choice("split", self.split, ("random", "scaffold"))
        if self.folds is not None:
            require_count("folds", self.folds, least=2, most=1000)
            if self.test_size is not None:
                raise EdgewiseError("--folds tests every graph, so --test-size has no effect.")
        require_share("valid_size", self.valid_size or 0)
        require_share("test_size", self.test_size or 0)
        if not self.folds and sum(self._shares()) >= 1:
            raise EdgewiseError("--valid-size and --test-size leave no graphs to train on.")
        self._check_common()

    def _shares(self) -> list[float]:
        return [HELD_SHARE if size is None else size for size in (self.valid_size, self.test_size)]

    def _inputs(self, samples: Samples, model: str, consequence: str = "") -> GraphInputs:
        spatial = model == "egnn"
        samples = with_positions(samples, self._axes) if spatial else flattened(samples)
        graph_data.report_errors(samples, consequence)
        return GraphInputs.of(samples, spatial, self._descriptors)

    def _splits(self, inputs: GraphInputs, y: np.ndarray, marks: str | None) -> list[np.ndarray]:
        scaffold, table = self.split == "scaffold", inputs.samples.table
        groups = scaffold_groups(inputs) if scaffold else molecule_groups(inputs)
        labelled = ~np.isnan(y).all(axis=1)
        splitter = Splitter(groups, labelled, self._target.strata(y), self.seed, scaffold)
        valid, test = self._shares()
        if self.folds is not None:
            return splitter.folds(self.folds, valid)
        if marks is None:
            return [splitter.once(valid, test)]
        parts = read_split(table, marks)[inputs.rows]
        if self.test_size is not None or (self.valid_size is not None and VALIDATION in parts):
            flag = "--valid-size" if self.test_size is None else "--test-size"
            raise EdgewiseError(
                f"{table.name} sets its own split in {marks!r}, so {flag} has no effect. Add "
                "--split random to ignore that column."
            )
        return [splitter.given(parts, valid)]

    def fit(
        self,
        graphs: Any,
        target: Any = None,
        *,
        features: Columns = None,
        ignore: Columns = None,
        positions: Columns = None,
        split_column: Column | None = None,
        **reading: Any,
    ) -> Self:
        """Learn from the graphs that have a target, and score on those held out.

        Args:
            graphs: a `GraphCollection`, or anything that `read_graphs` takes.
            target: the column or columns to predict, or the values themselves. By default the
                column named `label`, `y`, `target` or `class`.
            features, ignore: the only columns to learn from, or those to leave out. If `features`
                names none of the nodes or edges, all of those are used.
            positions: the nodes' columns that hold coordinates, for "egnn".
            split_column: holds train, val and test. By default the one named `split`, if any.
            reading: options of `read_graphs`, such as `smiles_column`, `id_column` and `labels`.
        """
        started = time.monotonic()
        self._check_settings()
        if split_column is not None and (self.split or self.folds):
            raise EdgewiseError("--split-column contradicts --split and --folds. Pass one.")
        samples = read_samples(graphs, graph_data.names_in(target), **reading)
        samples, targets = graph_data.with_target(samples, target)
        table, self._axes = samples.table, listed(positions)
        model = self.model or ("egnn" if self._axes or samples.is_spatial else "gin")
        if self._axes and model != "egnn":
            raise EdgewiseError(f"--positions is for egnn, and {model} cannot use coordinates.")
        self._descriptors = [] if samples.smiles is None else descriptor_names()
        self._reading = samples.reading
        marks = table.named("split")
        marks = marks if split_column is None else table.pick(split_column, "--split-column")
        samples, columns = graph_data.choose_columns(
            samples, features, ignore, [marks, *targets], self._axes
        )
        marks = None if self.split or self.folds or marks in targets else marks
        self._target = self._read_target(table, targets)
        y = self._target.encode(table, np.arange(len(table)), len(table))
        with limit_threads(self.threads):
            inputs = self._inputs(samples, model)
            splits = self._splits(inputs, y := y[inputs.rows], marks)
            outline = GraphEncoder.outline(inputs, columns, chosen=features is not None)
            count, size = int((splits[0] == TRAIN).sum()), inputs.graph.num_nodes / len(inputs)
            self._recipe = graph_recipe(
                model,
                self._settings(),
                count,
                size,
                described=bool(samples.smiles),
                folded=bool(self.folds),
            )
            inform(f"Training {model} on {counted(count, 'graph')}.")
            if model == "wl" and outline.has_numbers(inputs):
                notice("wl uses the categories of nodes and edges, and no numbers or weights.")
            rounds = _WL_ROUNDS if self.depth is None else [self.depth]
            fitting = Fitting(
                *(inputs, outline, self._target, y, self._recipe, rounds, self.seed),
                *(usable_device(self.device), self.patience),
            )
            limit = self.time_limit or math.inf
            fitting.run(splits, max(started + limit - time.monotonic(), limit / 2))
        self._keep(fitting, "column" if marks else self.split or "random")
        return self

    def _keep(self, fitting: Fitting, split: str) -> None:
        fits, samples = fitting.fits, fitting.inputs.samples
        self._members, self._baselines = [fit.member for fit in fits], fitting.baselines
        # Under cross-validation the test graphs chose nothing, and there are many more of them.
        held = fitting.held(TEST if self.folds else VALIDATION, lambda fit: fit.prediction)
        self._target.fit_margins(*map(np.concatenate, zip(*held, strict=True)))
        if None in self._target.margins:
            notice("There are too few validation graphs for sets or intervals, so there are none.")
        used = np.any([np.isin(fit.parts, (TRAIN, VALIDATION)) for fit in fits], axis=0)
        self._seen = np.unique(fitting.keys[used])
        self._known = (samples.ids, samples.errors, fitting.prediction())
        self.splits_ = np.zeros((len(fits), len(samples)), np.int8)
        self.splits_[:, fitting.inputs.rows] = [fit.parts for fit in fits]
        about = {"task": self._task, "model": self._recipe.model, "split": split}
        self.metrics_ = about | fitting.metrics()

    def _read(self, graphs: Any, reading: dict[str, Any], consequence: str) -> GraphInputs:
        """New graphs, read as the training graphs were where they come in the same form."""
        self._require_fitted()
        encoder = self._members[0].encoder
        names = [spec["name"] for spec in encoder.graphs] + self._target.names * (not consequence)
        samples = read_samples(graphs, names or None, remembered=self._reading, **reading)
        require_same_kind(encoder, samples, spatial=self._recipe.model == "egnn")
        inputs = self._inputs(samples, self._recipe.model, consequence)
        report_differences(encoder, inputs)
        return inputs

    def _predict(self, inputs: GraphInputs) -> np.ndarray:
        if not len(inputs):
            return self._known[2][:0]
        device = usable_device(self.device)
        each = [m.predict(inputs, m.encoder.transform(inputs), device) for m in self._members]
        return np.mean(each, axis=0)

    def _frame(self, ids: np.ndarray, errors: dict[int, str], prediction: Any) -> pl.DataFrame:
        failed = pl.Series("error", [errors.get(row) for row in range(len(ids))], pl.String)
        places = (failed.is_null().cum_sum().cast(pl.Int64) - 1).set(failed.is_not_null(), None)
        columns = self._target.columns(prediction if len(prediction) else self._known[2][:1])
        return pl.DataFrame([ids_as_column(ids), *(c.gather(places) for c in columns), failed])

    def predict(self, graphs: Any = None, **reading: Any) -> pl.DataFrame:
        """A row for each graph, in order. One that cannot be used has only its `error`.

        Without `graphs` they are the training graphs. After cross-validation each of those is
        predicted by the fold that did not see it, and new graphs by the mean of all folds.
        """
        self._require_fitted()
        if graphs is None:
            return self._frame(*self._known)
        return self._answers(self._read(graphs, reading, UNANSWERED))

    def _answers(self, inputs: GraphInputs) -> pl.DataFrame:
        with limit_threads(self.threads):
            return self._frame(inputs.samples.ids, inputs.samples.errors, self._predict(inputs))

    def _vectors(self, inputs: GraphInputs) -> np.ndarray:
        if self._recipe.model == "wl":
            raise EdgewiseError("wl has no dense vectors. Its counts are ew.wl.SubtreeFeatures.")
        member = self._members[0]
        vectors = np.full((len(inputs.samples), 2 * self._recipe.hidden), np.nan, np.float32)
        if len(inputs):
            with limit_threads(self.threads):
                encoded = member.encoder.transform(inputs)
                vectors[inputs.rows] = member.vectors(encoded, usable_device(self.device))
        return vectors

    def transform(self, graphs: Any, **reading: Any) -> np.ndarray:
        """A vector for each graph: what the network's last layer reads. NaN if it is unusable."""
        return self._vectors(self._read(graphs, reading, "so have no vector"))

    def evaluate(self, graphs: Any, target: Any = None, **reading: Any) -> dict[str, Any]:
        """Score the model and its baselines, leaving out graphs that it was fitted or chosen on.

        Args:
            target: the true values, unless they are in the columns that the model was trained on.
        """
        with limit_threads(self.threads):
            inputs = self._read(graphs, reading, "")
            table, encoder = inputs.samples.table, self._members[0].encoder
            if target is not None:
                samples, names = graph_data.with_target(inputs.samples, target)
                if len(names) != len(self._target.names):
                    raise EdgewiseError(
                        f"The model has {counted(len(self._target.names), 'target')}."
                    )
                renamed = samples.table.frame[names].rename(
                    dict(zip(names, self._target.names, strict=True))
                )
                table = Table(renamed, table.name)
            y = self._target.encode(table, np.arange(len(table)), len(table))[inputs.rows]
            encoded, labelled = encoder.transform(inputs), ~np.isnan(y).all(axis=1)
            seen = labelled & np.isin(graph_data.graph_keys(inputs, encoded), self._seen)
            if not len(scored := np.flatnonzero(labelled & ~seen)):
                held = (
                    "only graphs that the model was trained on" if seen.any() else "no true values"
                )
                raise EdgewiseError(f"{table.name} holds {held}, so there is nothing to score.")
            if seen.any():
                notice(
                    f"Left out {counted(int(seen.sum()), 'graph')} that the model was trained on."
                )
            others = self._baselines.predict((inputs, encoder, encoded), self._target, self.seed)
            prediction = self._predict(inputs)

        def scores(found: np.ndarray) -> dict[str, Any]:
            return {"test": self._target.scores(found[scored], y[scored])}

        forms = self._baselines.chosen
        return {
            "task": self._task,
            "model": self._recipe.model,
            "counts": {"test": len(scored), "skipped": len(inputs.samples.errors)},
            **scores(prediction),
            "baselines": {name: {"model": forms[name]} | scores(p) for name, p in others.items()},
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a run folder that `edgewise.load` opens. It replaces a run, and nothing else."""
        self._require_fitted()
        members = [member.pack(f"member.{index}") for index, member in enumerate(self._members)]
        (ids, errors, prediction), (baselines, arrays) = self._known, self._baselines.pack()
        description = {
            "settings": self._portable_settings(),
            "recipe": asdict(self._recipe),
            "target": {"kind": type(self._target).__name__, **asdict(self._target)},
            "reading": self._reading,
            "positions": self._axes,
            "descriptors": self._descriptors,
            "members": [saved for saved, _ in members],
            "baselines": baselines,
            "errors": list(errors.items()),
        }
        weights = {name: array for _, own in members for name, array in own.items()}
        arrays |= {"prediction": prediction, "seen": self._seen, "split": self.splits_}
        run = Run(type(self).__name__, description, weights, arrays | pack_ids(ids), self.metrics_)
        write_run(Path(path), run, self.predict(), keep_earlier=self._was_interrupted())

    @classmethod
    def _from_run(cls, run: Run) -> Self:
        saved = run.description
        self = cls(**saved["settings"])
        self._recipe = GraphRecipe(**saved["recipe"])
        self._target = _TARGETS[saved["target"].pop("kind")](**saved["target"])
        self._reading = saved["reading"]
        self._axes, self._descriptors = saved["positions"], saved["descriptors"]
        self._members = [
            Member.unpack(f"member.{index}", member, run.weights, self._target, self._recipe)
            for index, member in enumerate(saved["members"])
        ]
        self._baselines = GraphBaselines.unpack(saved["baselines"], run.data, self._target)
        self._known = (unpack_ids(run.data), dict(saved["errors"]), run.data["prediction"])
        self._seen, self.splits_ = run.data["seen"], run.data["split"]
        self._take_metrics(run, "baselines")
        return self
