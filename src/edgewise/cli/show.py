"""Prints results. Everything is plain text, so that nothing in a user's data is read as markup."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from edgewise._feedback import counted

_LABELS = {
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro F1",
    "micro_f1": "micro F1",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "r2": "R2",
    "mae": "MAE",
    "rmse": "RMSE",
    "mrr": "filtered MRR",
}
_SPLITS = {
    "random": " drawn at random",
    "time": " after one moment",
    "latest": ", each source's latest",
}
_MOST_CLASSES_SHOWN = 12


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}" if 0.01 <= abs(value) < 1e4 or not value else f"{value:.3g}"
    if isinstance(value, int):
        return f"{value:,}"
    text = "-" if value is None else str(value)
    return text if text.isprintable() else repr(text)


def print_rows(rows: Sequence[Sequence[Any]]) -> None:
    cells = [list(map(_cell, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *rest in cells:
        print("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]))


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_facts(facts: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(facts)
    else:
        print_rows([(name.replace("_", " "), value) for name, value in facts.items()])


def _print_heading(metrics: dict[str, Any], item: str, how: str = "") -> str:
    """Returns the part that the scores are of."""
    part = "test" if "test" in metrics else "validation"
    caveat = "" if part == "test" else ", which also chose the model and so flatter it"
    print(f"Scores on {counted(metrics['counts'][part], f'{part} {item}')}{how}{caveat}:\n")
    return part


def print_link_scores(metrics: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(metrics)
        return
    part = _print_heading(metrics, "edge", _SPLITS.get(metrics.get("split", ""), ""))
    columns = {metrics["model"]: metrics} | metrics["baselines"]
    rows = [
        (_LABELS.get(name, name), *(scores[part][name] for scores in columns.values()))
        for name in metrics[part]
    ]
    print_rows([("", *columns), *rows])


def print_scores(metrics: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(metrics)
        return
    part = _print_heading(metrics, "node")
    ours, baseline = metrics[part], metrics["baseline"]
    names = [name for name, value in ours.items() if not isinstance(value, dict)]
    rows = [(_LABELS.get(name, name), ours[name], baseline[part][name]) for name in names]
    for target, scores in ours.get("targets", {}).items():
        other = baseline[part]["targets"][target][names[0]]
        rows.append((f"{_LABELS.get(names[0], names[0])}: {target}", scores[names[0]], other))
    print_rows([("", metrics["model"], "without the graph"), *rows])
    print(f"\nWithout the graph: {baseline['model']}.")
    _print_classes(ours, "nodes")


def print_graph_scores(metrics: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(metrics)
        return
    how = " with scaffolds that training lacked" * (metrics.get("split") == "scaffold")
    if folds := len(metrics.get("folds", ())):
        how += f", as the mean of {folds} folds and its standard error"
    part = _print_heading(metrics, "graph", how)
    columns = {metrics["model"]: metrics} | metrics["baselines"]

    def cell(scores: dict[str, Any], name: str) -> str:
        error = scores.get("standard_error", {}).get(name)
        return _cell(scores[part][name]) + ("" if error is None else f" ± {_cell(error)}")

    names = [name for name, value in metrics[part].items() if not isinstance(value, dict)]
    rows = [(_LABELS.get(n, n), *(cell(scores, n) for scores in columns.values())) for n in names]
    chief = next(name for name in ("roc_auc", "rmse", names[0]) if name in names)
    for target in metrics[part].get("targets", ()):
        each = (scores[part]["targets"][target][chief] for scores in columns.values())
        rows.append((f"{_LABELS.get(chief, chief)}: {target}", *each))
    print_rows([("", *columns), *rows])
    print()
    for name, scores in metrics["baselines"].items():
        print(f"{name}: {scores['model']}.")
    if skipped := metrics["counts"]["skipped"]:
        print(f"Skipped {counted(skipped, 'row')} that could not be read.")
    _print_classes(metrics[part], "graphs")


def print_forecast_scores(metrics: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(metrics)
        return
    part = _print_heading(metrics, "window")
    columns = {metrics["model"]: metrics} | metrics["baselines"]
    count = len(metrics[part]["steps"])
    shown = range(count) if count <= 12 else sorted({k * (count - 1) // 11 for k in range(12)})
    rows = []
    for name in ("mae", "rmse"):
        rows.append((_LABELS[name], *(scores[part][name] for scores in columns.values())))
        for step in shown if count > 1 else ():
            each = (scores[part]["steps"][step][name] for scores in columns.values())
            rows.append((f"  step {step + 1}", *each))
    print_rows([("", *columns), *rows])
    if part == "test" and (coverage := metrics[part]["coverage"]) is not None:
        print(f"\nThe 90% intervals held {coverage:.0%} of these values.")


def _print_classes(ours: dict[str, Any], items: str) -> None:
    if classes := list(ours.get("classes", {}).items()):
        title = "class"
        if len(classes) > _MOST_CLASSES_SHOWN:
            classes.sort(key=lambda item: item[1]["count"])
            title, classes = "rarest classes", classes[:_MOST_CLASSES_SHOWN]
        print()
        body = [(name, row["count"], row["precision"], row["recall"]) for name, row in classes]
        print_rows([(title, items, "precision", "recall"), *body])
