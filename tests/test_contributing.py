"""Follows the guide in docs/contributing/ in a copy of the source, and checks the layout that it describes."""

import csv
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from sklearn.metrics import mean_poisson_deviance

from holder.config.known_safe import is_known_safe

ROOT = Path(__file__).parents[1]


def test_the_guides_model_and_task_train(tmp_path):
    for folder in ("holder", "configs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    guide = (ROOT / "docs" / "contributing/contributing.md").read_text(encoding="utf-8")
    edits = re.findall(r"(?ms)^```(?:py|yaml)\n# ([\w/.]+)\n(.*?)^```", guide)
    assert len(edits) == 3 and not any((ROOT / name).exists() for name, _ in edits)
    for name, text in edits:
        (tmp_path / name).write_text(text, "utf-8")
    molecules = [f"{'C1CC1' * rings}{'C' * tail},{rings}\n" for rings in range(5) for tail in range(1, 7)]
    (tmp_path / "rings.csv").write_text("smiles,rings\n" + "".join(molecules))

    (command,) = re.findall(r"(?ms)^```sh\n(.*?)^```", guide)
    words = [*shlex.split(command.replace("\\\n", "")), "trainer.max_epochs=3", "trainer=cpu", "model.norm=null"]
    subprocess.run([sys.executable, "-m", *words], cwd=tmp_path, check=True)

    result = json.loads((tmp_path / "outputs/rings/result.json").read_text())
    assert (result["model"], result["metric"]) == ("spreadmpnn", "poisson_deviance")
    path = result["settings"]["aggregation.name"]
    check = f"from holder.config.known_safe import is_known_safe; assert is_known_safe({path!r}, {{}})"
    subprocess.run([sys.executable, "-c", check], cwd=tmp_path, check=True, env=os.environ | {"PYTHONPATH": "."})
    assert not is_known_safe(path, {})
    rows = csv.DictReader((tmp_path / "outputs/rings/predictions.csv").read_text().splitlines())
    pairs = [(float(row["rings"]), float(row["predicted_rings"])) for row in rows if row["split"] == "test"]
    assert result["mean"] == pytest.approx(mean_poisson_deviance(*zip(*pairs, strict=True)), rel=1e-3)


def test_no_folder_has_more_than_15_modules():
    counts = Counter(path.parent for path in ROOT.glob("holder/**/*.py") if path.name != "__init__.py")
    assert {str(folder): count for folder, count in counts.items() if count > 15} == {}


@pytest.mark.parametrize("page", ["architecture.md", "contributing.md"])
def test_the_files_that_a_page_names_exist(page):
    names = re.findall(r"`([\w/]+/\w+\.py)`", (ROOT / "docs/contributing" / page).read_text(encoding="utf-8"))
    assert names and [name for name in names if not ((ROOT / name).exists() or (ROOT / "holder" / name).exists())] == []
