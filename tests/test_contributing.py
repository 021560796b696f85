"""Follows docs/contributing.md in a copy of the source, and checks the layout that docs/architecture.md describes."""

import csv
import json
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from sklearn.metrics import mean_poisson_deviance

ROOT = Path(__file__).parents[1]


def test_the_guides_aggregation_and_task_train(tmp_path):
    for folder in ("holder", "configs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    guide = (ROOT / "docs" / "contributing.md").read_text(encoding="utf-8")
    edits = re.findall(r"(?ms)^```(?:py|yaml)\n# ([\w/.]+)(?:, in (\w+))?\n(.*?)^```", guide)
    assert len(edits) == 4
    for name, table, text in edits:
        if table:
            text = (tmp_path / name).read_text("utf-8").replace(f"\n{table} = {{\n", f"\n{table} = {{\n{text}")
        (tmp_path / name).write_text(text, "utf-8")
    molecules = [f"{'C1CC1' * rings}{'C' * tail},{rings}\n" for rings in range(5) for tail in range(1, 7)]
    (tmp_path / "rings.csv").write_text("smiles,rings\n" + "".join(molecules))

    (command,) = re.findall(r"(?ms)^```sh\n(.*?)^```", guide)
    words = [*shlex.split(command.replace("\\\n", "")), "trainer.max_epochs=3", "trainer=cpu", "model.norm=null"]
    subprocess.run([sys.executable, "-m", *words], cwd=tmp_path, check=True)

    result = json.loads((tmp_path / "outputs/rings/result.json").read_text())
    assert (result["settings"]["aggregation.name"], result["metric"]) == ("spread", "poisson_deviance")
    rows = csv.DictReader((tmp_path / "outputs/rings/predictions.csv").read_text().splitlines())
    pairs = [(float(row["rings"]), float(row["predicted_rings"])) for row in rows if row["split"] == "test"]
    assert result["mean"] == pytest.approx(mean_poisson_deviance(*zip(*pairs, strict=True)), rel=1e-3)


def test_no_folder_has_more_than_15_modules():
    counts = Counter(path.parent for path in ROOT.glob("holder/**/*.py") if path.name != "__init__.py")
    assert {str(folder): count for folder, count in counts.items() if count > 15} == {}


@pytest.mark.parametrize("page", ["architecture.md", "contributing.md"])
def test_the_files_that_a_page_names_exist(page):
    names = re.findall(r"`([\w/]+/\w+\.py)`", (ROOT / "docs" / page).read_text(encoding="utf-8"))
    assert names and [name for name in names if not ((ROOT / name).exists() or (ROOT / "holder" / name).exists())] == []
