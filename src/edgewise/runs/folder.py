"""Reads and writes the files of a run."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

import edgewise
from edgewise._feedback import EdgewiseError, notice
from edgewise.io.write import write_table

FORMAT = "edgewise-run"
FORMAT_VERSION = 1

_ARRAY_FILES = ("model.safetensors", "data.safetensors")
_OWN_FILES = {"model.json", "metrics.json", "predictions.csv", *_ARRAY_FILES}

Arrays = dict[str, np.ndarray]


@dataclass
class Run:
    """`kind` names the estimator. `data` is what it needs once the training files are gone."""

    kind: str
    description: dict[str, Any]
    weights: Arrays
    data: Arrays
    metrics: dict[str, Any] = field(default_factory=dict)


def damaged(path: Path, reason: str) -> EdgewiseError:
    return EdgewiseError(f"The run in {path} is damaged: {reason}. Restore it, or train again.")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _description_digest(head: dict[str, Any]) -> str:
    """Of what model.json says, and not of its bytes: a checkout may change its line ends."""
    rest = {name: value for name, value in head.items() if name != "checksums"}
    return hashlib.sha256(_as_json(rest).encode()).hexdigest()


def _is_run(path: Path) -> bool:
    try:
        return bool(json.loads((path / "model.json").read_bytes())["format"] == FORMAT)
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _set_aside(path: Path) -> Path:
    """Where the earlier run waits between the two renames that replace it."""
    return path.with_name(f".{path.name}.replaced")


def check_destination(path: Path) -> None:
    """Refuses a place where a run cannot go. Commands call this before they train."""
    place = path.resolve()
    if place.exists() and not _is_run(place) and (not place.is_dir() or any(place.iterdir())):
        raise EdgewiseError(
            f"{path} exists and is not a run, so it is left alone. Choose another name."
        )
    if Path.cwd().is_relative_to(place):
        raise EdgewiseError(f"A run cannot replace the current folder, {path}. Name a new one.")
    parent = next(folder for folder in place.parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise EdgewiseError(f"{path} cannot be written: {parent} is not a writable folder.")


def _as_json(value: Any) -> str:
    def plain(item: Any) -> Any:
        return item.tolist()  # NumPy's scalars and arrays.

    return json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False, default=plain) + "\n"


def _fill(folder: Path, run: Run, predictions: pl.DataFrame | None) -> None:
    (folder / "metrics.json").write_text(_as_json(run.metrics), "utf-8")
    for name, arrays in zip(_ARRAY_FILES, (run.weights, run.data), strict=True):
        save_file({key: np.asarray(a, order="C") for key, a in arrays.items()}, folder / name)
        shutil.copymode(folder / "metrics.json", folder / name)  # safetensors ignores the umask.
    if predictions is not None:
        write_table(predictions, folder / "predictions.csv")
    head = {"format": FORMAT, "format_version": FORMAT_VERSION, "kind": run.kind}
    head |= {"edgewise_version": edgewise.__version__} | run.description
    checksums = {name: _digest(folder / name) for name in _ARRAY_FILES}
    head["checksums"] = checksums | {"model.json": _description_digest(head)}
    (folder / "model.json").write_text(_as_json(head), "utf-8")
    for file in folder.iterdir():
        with file.open("rb+") as handle:
            os.fsync(handle.fileno())


def _retire(earlier: Path, place: Path) -> None:
    """Removes an earlier run, and hands on whatever the user had put in its folder."""
    for item in earlier.iterdir():
        if item.name not in _OWN_FILES:
            item.rename(place / item.name)
    shutil.rmtree(earlier)


def write_run(
    path: Path, run: Run, predictions: pl.DataFrame | None = None, keep_earlier: bool = False
) -> None:
    """With `keep_earlier`, a run that is there already moves to `<name>.earlier`."""
    check_destination(path)
    place = path.resolve()
    partial, earlier = place.with_name(f".{place.name}.{uuid.uuid4().hex}"), _set_aside(place)
    try:
        if earlier.exists():  # A crash cut the last replacement short.
            _retire(earlier, place) if _is_run(place) else earlier.rename(place)
        partial.mkdir(parents=True)
        _fill(partial, run, predictions)
        if place.exists():
            place.rename(earlier)
        partial.rename(place)
        if keep_earlier and _is_run(earlier):
            kept = place
            while kept.exists():
                kept = kept.with_name(f"{kept.name}.earlier")
            notice(f"The earlier run is kept as {earlier.rename(kept).name}.")
        elif earlier.exists():
            _retire(earlier, place)
    except (OSError, SafetensorError) as error:
        raise EdgewiseError(f"{path} cannot be written: {error}.") from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        if earlier.exists() and not place.exists():
            earlier.rename(place)


def _read_json(path: Path, name: str) -> dict[str, Any]:
    try:
        value = json.loads((path / name).read_bytes())
    except (OSError, ValueError):
        value = None
    if not isinstance(value, dict):
        raise damaged(path, f"{name} is missing or unreadable")
    return value


def read_run(path: Path) -> Run:
    if not path.exists() and _is_run(_set_aside(path.resolve())):
        path = _set_aside(path.resolve())
    if not path.exists():
        raise EdgewiseError(f"{path} does not exist. Give the folder that training wrote with -o.")
    if not any((path / name).exists() for name in _OWN_FILES):
        raise EdgewiseError(f"{path} is not a run. Give the folder that training wrote with -o.")
    head = _read_json(path, "model.json")
    version = head.get("format_version")
    if head.get("format") != FORMAT or not isinstance(version, int):
        raise damaged(path, "model.json does not describe an Edgewise run")
    if version > FORMAT_VERSION:
        raise EdgewiseError(
            f"{path} has format version {version}, but this Edgewise reads up to "
            f"{FORMAT_VERSION}. Upgrade Edgewise."
        )
    for name in ("model.json", *_ARRAY_FILES):
        try:
            found = _description_digest(head) if name == "model.json" else _digest(path / name)
            intact = found == head["checksums"][name]
        except (OSError, KeyError, TypeError, ValueError):
            raise damaged(path, f"{name} is missing or unreadable") from None
        if not intact:
            raise damaged(path, f"{name} has changed since it was saved")
    weights, data = (load_file(path / name) for name in _ARRAY_FILES)
    return Run(head["kind"], head, weights, data, _read_json(path, "metrics.json"))
