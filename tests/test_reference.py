import re
from pathlib import Path
from types import ModuleType

import edgewise as ew


def test_the_reference_lists_just_the_public_names():
    text = (Path(__file__).parents[1] / "docs" / "reference.md").read_text().split("## Python")[1]
    modules = [value for name in ew.__all__ if isinstance(value := getattr(ew, name), ModuleType)]
    public = {name for module in (ew, *modules) for name in module.__all__}
    assert set(re.findall(r"`(\w+)`", text)) - {"edgewise", "ValueError"} == public
