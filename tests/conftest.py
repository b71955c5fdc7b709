import hashlib
import os
import shlex
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DATA = ROOT.parent / "shared" / "data"

# Numba's cache misses edits to helpers in other files, and ignores the bounds-check setting.
_sources = sorted((ROOT / "src" / "edgewise" / "_kernels").glob("*.py"))
_key = b"".join(map(Path.read_bytes, _sources)) + os.environ.get("NUMBA_BOUNDSCHECK", "").encode()
os.environ["NUMBA_CACHE_DIR"] = str(
    Path(tempfile.gettempdir()) / f"edgewise-tests-{hashlib.sha256(_key).hexdigest()[:16]}"
)


@pytest.fixture(autouse=True)
def seeded():
    import torch

    torch.manual_seed(0)


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip("the real data sets are not here")
    return DATA


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs `edgewise ...` in a scratch folder, checks its status, and returns what it printed."""
    from edgewise.cli import main

    monkeypatch.chdir(tmp_path)

    def command(line, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return command
