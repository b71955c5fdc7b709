"""Fits a member and its baselines to each split, and sums up their scores."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from edgewise.features.graph_encoder import GraphEncoder
from edgewise.features.graph_inputs import GraphInputs
from edgewise.ops._buffers import release_idle
from edgewise.tasks.graph_baselines import GraphBaselines
from edgewise.tasks.graph_data import graph_keys
from edgewise.tasks.graph_member import Member
from edgewise.tasks.metrics import Scores
from edgewise.tasks.splits import TEST, TRAIN, VALIDATION
from edgewise.tasks.target import Loss, Target
from edgewise.training.graph_recipes import GraphRecipe
from edgewise.training.loop import Outcome, report_stop

_PARTS = {"validation": VALIDATION, "test": TEST}


@dataclass
class Fit:
    """One split's parts, and the member's and each baseline's predictions for every graph."""

    member: Member
    parts: np.ndarray
    prediction: np.ndarray
    others: dict[str, np.ndarray]


@dataclass
class Fitting:
    """`target` is the run's own, by which all members are scored. `rounds` are those of "wl"."""

    inputs: GraphInputs
    outline: GraphEncoder
    target: Target
    y: np.ndarray
    recipe: GraphRecipe
    rounds: list[int]
    seed: int
    device: torch.device
    patience: int | None
    fits: list[Fit] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    baselines: GraphBaselines = field(init=False)
    keys: np.ndarray = field(init=False)

    def _interrupted(self) -> bool:
        return any(outcome.stopped == "interrupted" for outcome in self.outcomes)

    def _fit(
        self, parts: np.ndarray, target: Target, loss: Loss, seconds: float, title: str
    ) -> None:
        inputs, y, started = self.inputs, self.y, time.monotonic()
        sets = train, valid = np.flatnonzero(parts == TRAIN), np.flatnonzero(parts == VALIDATION)
        encoder = self.outline.fitted(inputs, train)
        encoded = encoder.transform(inputs)
        # The baselines come first, so that Ctrl-C leaves little to do.
        baselines, others = GraphBaselines.fit(
            (inputs, encoder, encoded), target, y, *sets, self.seed, started + seconds / 4
        )
        if not self.fits:
            self.baselines, self.keys = baselines, graph_keys(inputs, encoded)
        member = Member.blank(encoder, encoded, target)
        deadline = max(started + seconds, time.monotonic() + seconds / 2)
        seed = (self.seed + len(self.fits) * self.recipe.ensemble) % 2**31
        if self.recipe.model == "wl":
            unseen = member.fit_subtrees(inputs, encoded, y, sets, self.rounds, seed, deadline)
            prediction = member.predict(inputs, encoded, self.device)
            prediction[valid] = unseen
            late = time.monotonic() >= deadline
            self.outcomes.append(Outcome(stopped="time limit" if late else "converged"))
        else:
            for outcome in member.fit_networks(
                *(inputs, encoded, y, sets, loss, self.recipe, seed, title),
                device=self.device,
                deadline=deadline,
                patience=self.patience,
            ):
                self.outcomes.append(outcome)
                if self._interrupted():
                    break
            member.calibrate(encoded, y, valid, self.device)
            prediction = member.predict(inputs, encoded, self.device)
        self.fits.append(Fit(member, parts, prediction, others))

    def run(self, splits: list[np.ndarray], seconds: float) -> None:
        """Ctrl-C keeps the splits that are done."""
        deadline = time.monotonic() + seconds
        # A split that leaves too little to learn from is refused before any other is trained.
        targets = [deepcopy(self.target) for _ in splits]
        losses = [t.fit_loss(self.y[p == TRAIN]) for t, p in zip(targets, splits, strict=True)]
        for index, split in enumerate(zip(splits, targets, losses, strict=True)):
            left = len(splits) - index
            share = max((deadline - time.monotonic()) / left, seconds / len(splits) / 2)
            title = f"Training {self.recipe.model}"
            try:
                self._fit(*split, share, title + f", fold {index + 1}" * (len(splits) > 1))
            except KeyboardInterrupt:
                if not self.fits:
                    raise
                self.outcomes.append(Outcome(stopped="interrupted"))
            if self._interrupted():
                break
        release_idle()

    def held(self, part: int, pick: Callable[[Fit], np.ndarray]) -> list[tuple[Any, Any]]:
        """For each split, the predictions and the true values of that part."""
        return [(pick(fit)[fit.parts == part], self.y[fit.parts == part]) for fit in self.fits]

    def _scores(self, pick: Callable[[Fit], np.ndarray]) -> Scores:
        """Over folds, each score is the mean of theirs, and the counts by class are pooled."""
        found: Scores = {}
        for name, part in _PARTS.items():
            if (self.fits[0].parts == part).any():
                held = self.held(part, pick)
                found[name] = self.target.scores(*map(np.concatenate, zip(*held, strict=True)))
        if len(self.fits) > 1:
            folds = [self.target.scores(*pair) for pair in self.held(TEST, pick)]
            names = [name for name, value in found["test"].items() if not isinstance(value, dict)]
            found["folds"] = [{name: fold.get(name) for name in names} for fold in folds]
            found["standard_error"] = dict.fromkeys(names)
            for name in names:
                if len(each := [f[name] for f in found["folds"] if f[name] is not None]) > 1:
                    found["test"][name] = float(np.mean(each))
                    found["standard_error"][name] = np.std(each, ddof=1) / math.sqrt(len(each))
        return found

    def metrics(self) -> Scores:
        parts, outcome = self.fits[0].parts, self.outcomes[0]
        stops = [each.stopped for each in self.outcomes]
        counts = {
            name: int((parts == part).sum()) for name, part in ({"train": TRAIN} | _PARTS).items()
        }
        counts["test"] = sum(int((fit.parts == TEST).sum()) for fit in self.fits)
        counts["skipped"] = len(self.inputs.samples.errors)
        baselines = {
            name: {"model": form} | self._scores(lambda fit, name=name: fit.others[name])  # type: ignore[misc]
            for name, form in self.baselines.chosen.items()
        }
        scores = self._scores(lambda fit: fit.prediction)
        return {
            "counts": counts,
            **scores,
            "baselines": baselines,
            "training": report_stop(outcome, stops),
        }

    def prediction(self) -> np.ndarray:
        """For each graph, from the member that was tested on it, or else from all of them."""
        prediction = np.mean([fit.prediction for fit in self.fits], axis=0)
        for fit in self.fits:
            prediction[fit.parts == TEST] = fit.prediction[fit.parts == TEST]
        return prediction
