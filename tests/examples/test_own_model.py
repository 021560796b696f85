"""The single runs of docs/guides/your-model.md. Its study runs from the wheel, in tests/test_wheel.py."""

import re
import shlex
import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_tutorials_runs(mirror, tmp_path, monkeypatch, holder_command):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples" / "own_model", tmp_path / "own"))
    monkeypatch.setattr(sys, "path", [*sys.path])
    lines = re.findall(r"(?m)^holder (train .*)", (ROOT / "docs" / "guides/your-model.md").read_text(encoding="utf-8"))
    for line in lines:
        status, printed = holder_command(*shlex.split(re.sub(r"max_epochs=\d+", "max_epochs=1", line)))
        assert status == 0, printed
    assert len(lines) == 3 and len(list(Path("outputs").glob("*/result.json"))) == 2
    for name in ("mine", "clouds"):
        del sys.modules[name]
