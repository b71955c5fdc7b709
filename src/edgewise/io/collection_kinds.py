"""Tells from a path's name which kind of collection it holds."""

from __future__ import annotations

from pathlib import Path

_KINDS = {
    **dict.fromkeys((".g6", ".graph6"), "graph6"),
    **dict.fromkeys((".sdf", ".sd", ".mol"), "sdf"),
    **dict.fromkeys((".xyz", ".extxyz"), "xyz"),
    **dict.fromkeys((".smi", ".smiles"), "smi"),
}


def file_kind(path: Path) -> str | None:
    return _KINDS.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def is_collection(path: Path) -> bool:
    return path.is_dir() or file_kind(path) is not None
