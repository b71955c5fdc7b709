"""The estimator that predicts edges."""

from __future__ import annotations

import math
import os
import time
from dataclasses import KW_ONLY, asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import torch

from edgewise._feedback import (
    EdgewiseError,
    counted,
    notice,
    require_choice,
    require_count,
    require_share,
)
from edgewise._kernels.threads import limit_threads
from edgewise.io.table import Column, Columns
from edgewise.links.baselines import baselines
from edgewise.links.edges import Links
from edgewise.links.exam import TEST_CELLS, VALIDATION_CELLS, Exam, set_exams
from edgewise.links.reading import Reader, links_of, look_up, true_pairs
from edgewise.links.recommend import Chances, recommend
from edgewise.links.scorers import Scorer, Vectors
from edgewise.links.splits import SHARES, SPLITS, Split, split_links
from edgewise.runs import Run, write_run
from edgewise.tasks.estimator import Estimator
from edgewise.tasks.link_encoder import Encoded
from edgewise.tasks.link_models import LEARNERS, SETTINGS, check_settings, choose_learner
from edgewise.tasks.link_nodes import LinkNodes
from edgewise.training.device import seeded, usable_device
from edgewise.training.loop import report_stop
from edgewise.training.recipes import Recipe
from edgewise.training.weights import weights_of


@dataclass(eq=False, repr=False)
class LinkPredictor(Estimator):
    """Scores pairs of nodes as edges, and lists the likeliest new ones.

    Args:
        model: an encoder that `NodeClassifier` takes, "node2vec", "ease" or "lightgcn" for two
            sides, or "complex" for triples. By default "gcn", "ease" or "complex", as suits.
        decoder: for an encoder: "dot", "mlp", or "neighbors", which sees common neighbours too.
        hidden, depth, ..., patience: as for `NodeClassifier`. Each model has its own defaults.
        p, q: as for `Node2Vec`.
        split: "random", "time" (at one moment) or "latest" (each source's latest edges). By
            default "time" if the edges have times.
        valid_size, test_size: the shares of the edges to hold out.

    Attributes:
        metrics_: the scores on held-out edges, beside those of simple rules.

    >>> from edgewise import Graph
    >>> ring = Graph.from_edges([(i, (i + step) % 40) for i in range(40) for step in (1, 2)])
    >>> LinkPredictor(epochs=3).fit(ring).recommend(2, sources=[0]).columns
    ['source', 'target', 'rank', 'score']
    """

    model: str | None = None
    _: KW_ONLY
    decoder: str | None = None
    hidden: int | None = None
    depth: int | None = None
    heads: int | None = None
    degree: int | None = None
    dropout: float | None = None
    residual: bool | None = None
    norm: str | None = None
    p: float | None = None
    q: float | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    epochs: int | None = None
    patience: int | None = None
    time_limit: float | None = None
    split: str | None = None
    valid_size: float | None = None
    test_size: float | None = None
    seed: int = 0
    threads: int | None = None
    device: str = "cpu"

    _command = "train links"

    def _given(self) -> dict[str, Any]:
        return {name: value for name in SETTINGS if (value := getattr(self, name)) is not None}

    def fit(
        self,
        graph: Any,
        nodes: Any = None,
        *,
        bipartite: bool = False,
        valid: Any = None,
        test: Any = None,
        features: Columns = None,
        ignore: Columns = None,
        sparse_features: Any = None,
        positions: Columns = None,
        id_column: Column | None = None,
        **reading: Any,
    ) -> Self:
        """Learn from some edges, score on the others, and then take those in too.

        Args:
            graph: a `Graph`, or anything that `read_graph` takes.
            nodes, features, ..., id_column: as for `NodeClassifier.fit`.
            bipartite: sources and targets are different things, even where they share an id.
            valid, test: edges to hold out, given as `graph` is.
            reading: options of `read_graph`, such as `relation_column` and `time_column`.
        """
        started = time.monotonic()
        self._check_common()
        check_settings(self.model, self._given())
        reader = Reader(bipartite, {name: v for name, v in reading.items() if v is not None})
        first = reader.graph(graph)
        reader.names = list(first._end_names)
        later = [reader.graph(source, first) for source in (valid, test) if source is not None]
        described = LinkNodes.gather([first, *later], nodes, sparse_features, id_column, bipartite)
        rows, *held = links_of([described.graph if described else first, *later], bipartite)
        learner = choose_learner(
            self.model, self._given(), rows, self.seed, usable_device(self.device)
        )
        split, way = self._split(rows, *(None if s is None else held.pop(0) for s in (valid, test)))
        with limit_threads(self.threads), seeded(self.seed, learner.device):
            self._nodes = LinkNodes.fit(described, learner, features, ignore, positions)
            if isinstance(learner, Encoded):
                learner.use_features(self._nodes and self._nodes.features.known)
                learner.build(split.train, self._nodes.dimensions if self._nodes else 0)
            self._reader, self._learner = reader, learner
            self._learn(split, way, started + (self.time_limit or math.inf))
        return self

    def _split(self, rows: Links, valid: Links | None, test: Links | None) -> tuple[Split, str]:
        way = self.split or ("random" if rows.times is None else "time")
        require_choice("split", way, SPLITS)
        if way != "random" and rows.times is None:
            raise EdgewiseError(f"--split {way} needs each edge's time. Pass --time-column.")
        files = valid is not None and test is not None
        sizes = {"valid": (self.valid_size, valid), "test": (self.test_size, test)}
        for name, (size, edges) in sizes.items():
            require_share(f"{name}_size", size or 0)
            if size is not None and edges is not None:
                raise EdgewiseError(f"--{name} and --{name}-size contradict each other. Pass one.")
        if files and self.split:
            raise EdgewiseError("--valid and --test leave nothing for --split to do. Leave it out.")
        for_validation = SHARES[way][0] if self.valid_size is None else self.valid_size
        for_test = SHARES[way][1] if self.test_size is None else self.test_size
        if not for_validation or for_validation + for_test >= 1:
            raise EdgewiseError("--valid-size must be above 0, and with --test-size below 1.")
        split = split_links(rows, valid, test, way, (for_validation, for_test), self.seed)
        return split, "files" if test is not None else way

    def _learn(self, split: Split, way: str, deadline: float) -> None:
        learner, earlier = self._learner, split.train + split.validation
        parts = [(split.validation, split.train, split.train, VALIDATION_CELLS)]
        parts += [(split.test, split.before_test, earlier, TEST_CELLS)] * bool(len(split.test))
        exams = set_exams(parts, split.whole, self.seed, learner.has_features)

        def until(share: float) -> float:
            return time.monotonic() + share * (deadline - time.monotonic())

        scorer = learner.fit(split.train, exams[0].merit, until(learner.first_share))
        self._chances = Chances.fit(*exams[0].pair_values(scorer))
        scores = {"validation": exams[0].scores(scorer)}
        if len(split.test):
            if split.before_test is not split.train:
                scorer = learner.extend(split.before_test, until(0.4))
            scores["test"] = exams[-1].scores(scorer)
        self._tested = (
            exams[-1].edges + exams[-1].non_edges,
            np.concatenate(exams[-1].pair_values(scorer)),
        )
        self._true_count = len(exams[-1].edges)
        others = _baseline_scores(exams[-1], [*scores][-1])
        exams[-1].report_newcomers(scorer)
        self._known, self._scorer = split.whole, learner.extend(split.whole, until(0.9))
        self.metrics_ = {
            "task": "links",
            "model": learner.model,
            "split": way,
            "counts": {name: len(getattr(split, name)) for name in ("train", *scores)},
            **scores,
            "baselines": others,
            "training": report_stop(learner.outcome),
        }

    def _column_names(self) -> list[str]:
        return self._nodes.column_names if self._nodes else []

    def _on(self, graph: Any, reading: dict[str, Any], **tables: Any) -> tuple[Links, Scorer]:
        """The edges and the scorer for the training graph, or for another one."""
        self._require_fitted()
        if graph is None and all(table is None for table in tables.values()):
            return self._known, self._scorer
        learner, space = self._learner, self._known.space
        if not isinstance(learner, Encoded) or space.two_sided:
            raise EdgewiseError(
                f"This {learner.model} model belongs to the nodes and edges that it was trained "
                "on. Pass the pairs alone, or train again with the new edges."
            )
        trained = self._known.as_graph()
        edges, x = (
            trained if graph is None else self._reader.later(reading).graph(graph, trained),
            None,
        )
        if self._nodes is not None:
            edges, x = self._nodes.transform(edges, **tables)
        elif any(table is not None for table in tables.values()):
            raise EdgewiseError("The model was trained without features, so cannot use any.")
        known = links_of([edges], two_sided=False)[0].merged()
        if known.space.directed != space.directed or known.space.typed:
            raise EdgewiseError(
                "The new graph's edges differ in direction or type from the model's."
            )
        other = replace(learner, device=usable_device(self.device))
        other.network = learner.network
        other.use_features(x)
        return known, other.extend(known)

    def predict(
        self,
        pairs: Any,
        graph: Any = None,
        nodes: Any = None,
        *,
        sparse_features: Any = None,
        id_column: Column | None = None,
        **reading: Any,
    ) -> pl.DataFrame:
        """`source,target,score,error` for each pair, in order. A score is between 0 and 1.

        Args:
            pairs: a table, or a list of (source, target) or (source, relation, target).
            graph, nodes: for an encoder, a graph to use in place of the training graph.
            reading: options of `read_graph`, where these files differ from the training file.
        """
        with limit_threads(self.threads):
            known, scorer = self._on(
                graph, reading, nodes=nodes, sparse_features=sparse_features, id_column=id_column
            )
            frame, usable = look_up(*self._reader.pairs(pairs, known.space, reading), known.space)
            scores = np.full(len(frame), np.nan)
            scores[frame["error"].is_null().to_numpy()] = self._chances(scorer.pairs(usable))
        if failed := len(frame) - len(usable):
            notice(f"{counted(failed, 'pair')} could not be scored. The error column says why.")
        return frame.insert_column(-1, pl.Series("score", scores, nan_to_null=True))

    def recommend(
        self, top: int = 10, *, sources: Any = None, relations: Any = None
    ) -> pl.DataFrame:
        """`source,target,rank,score`: each source's likeliest targets among those it lacks.

        A source that has no edges or features, or is unknown, gets the most linked targets. Their
        score is then their share of all edges.

        Args:
            sources: an id or a list of ids. By default all.
            relations: for triples. By default, those that each source has already.
        """
        self._require_fitted()
        require_count("top", top)
        with limit_threads(self.threads):
            return recommend(self._scorer, self._chances, self._known, top, sources, relations)

    def evaluate(
        self,
        pairs: Any,
        graph: Any = None,
        nodes: Any = None,
        *,
        sparse_features: Any = None,
        id_column: Column | None = None,
        **reading: Any,
    ) -> dict[str, Any]:
        """Score the model and its baselines on new edges. The arguments are `predict`'s.

        Every pair is a true edge, unless a column named `label` says 0 or no.
        """
        with limit_threads(self.threads):
            known, scorer = self._on(
                graph, reading, nodes=nodes, sparse_features=sparse_features, id_column=id_column
            )
            edges, non_edges = true_pairs(*self._reader.pairs(pairs, known.space, reading), known)
            part = (edges, known, known, TEST_CELLS)
            exam = set_exams([part], known + edges, self.seed, self._learner.has_features)[0]
            if len(non_edges):
                exam = replace(exam, edges=edges, non_edges=non_edges)
            return {
                "task": "links",
                "model": self._learner.model,
                "counts": {"test": len(edges)},
                "test": exam.scores(scorer),
                "baselines": _baseline_scores(exam, "test"),
            }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a run folder that `edgewise.load` opens. It replaces a run, and nothing else."""
        self._require_fitted()
        learner, (tested, scores) = self._learner, self._tested
        nodes, arrays = self._nodes.pack() if self._nodes else (None, {})
        description = {
            "settings": self._portable_settings(),
            "learner": {"model": learner.model, "given": learner.given, "chosen": learner.settings},
            "reader": asdict(self._reader),
            "chances": asdict(self._chances),
            "nodes": nodes,
            "tested_edges": self._true_count,
        }
        if isinstance(learner, Encoded):
            description["recipe"] = asdict(learner.recipe)
            weights = weights_of(learner.network)
        else:
            assert isinstance(self._scorer, Vectors)
            weights = self._scorer.pack()
        arrays |= self._known.pack() | {"tested.keys": tested.keys, "tested.scores": scores}
        predictions = tested.frame().with_columns(
            score=self._chances(scores),
            error=pl.lit(None, pl.String),
            label=(np.arange(len(tested)) < self._true_count).astype(np.int8),
        )
        run = Run(type(self).__name__, description, weights, arrays, self.metrics_)
        write_run(Path(path), run, predictions, keep_earlier=self._was_interrupted())

    @classmethod
    def _from_run(cls, run: Run) -> Self:
        saved = run.description
        self, known = cls(**saved["settings"]), Links.unpack(run.data)
        self._known, self._true_count = known, saved["tested_edges"]
        self._tested = known.space.from_keys(run.data["tested.keys"]), run.data["tested.scores"]
        self._reader, self._chances = Reader(**saved["reader"]), Chances(**saved["chances"])
        self._nodes = saved["nodes"] and LinkNodes.unpack(saved["nodes"], run.data, known)
        model, given, chosen = (saved["learner"][name] for name in ("model", "given", "chosen"))
        self._learner = learner = LEARNERS[model](model, given, self.seed, torch.device("cpu"))
        learner.settings = chosen
        if isinstance(learner, Encoded):
            learner.use_features(self._nodes and self._nodes.features.known)
            learner.restore(known, Recipe(**saved["recipe"]), run.weights)
            self._scorer = learner.extend(known)
        else:
            self._scorer = Vectors.unpack(known.space, run.weights)
        self._take_metrics(run, "baselines")
        return self


def _baseline_scores(exam: Exam, part: str) -> dict[str, Any]:
    return {name: {part: exam.scores(rule)} for name, rule in baselines(exam.seen).items()}
