"""The tutorial of docs/guides/your-model.md, from the wheel, outside the checkout."""

import csv
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def test_the_wheel_compares_a_users_layer_and_model_with_four_others(mirror, tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    own = shutil.copytree(ROOT / "examples" / "own_model", tmp_path / "own")
    short = ["protocol.folds=2", "trainer.max_epochs=1", "trainer.accelerator=cpu"]
    command = [sys.executable, "-m", "holder", "reproduce", "study.yaml", *short]
    subprocess.run(command, cwd=own, env={**os.environ, "PYTHONPATH": str(tmp_path / "site")}, check=True)

    rows = list(csv.DictReader((own / "outputs/study/comparison.csv").read_text().splitlines()))
    assert [row["row"] for row in rows] == ["Sort", "My layer", "My model", "GATv2", "PNA", "GPS"]
    assert all(7500 < int(row["parameters"]) <= 10000 for row in rows)
    assert all(0 < float(row["p_holm"]) <= 1 for row in rows[1:])
    records = [json.loads(path.read_text()) for path in (own / "outputs/study/records").iterdir()]
    assert {record["commit"] for record in records} == {None}  # the checkout's copy would know its commit


def test_the_wheel_holds_every_module_and_config(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    sources = [path.relative_to(ROOT) for path in ROOT.glob("holder/**/*.*") if "__pycache__" not in path.parts]
    configs = ["holder" / path.relative_to(ROOT) for path in ROOT.glob("configs/**/*.yaml")]
    assert {*map(str, [*sources, *configs])} <= {*zipfile.ZipFile(wheel).namelist()}


def test_a_copy_from_a_git_url_records_its_commit(tmp_path):
    repository, site = tmp_path / "repository", tmp_path / "site"
    for folder in ("holder", "configs"):
        shutil.copytree(ROOT / folder, repository / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, repository)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "A copy"]):
        subprocess.run([*git, *command], check=True)
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-compile", "--disable-pip-version-check"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", site, f"git+{repository.as_uri()}"]
    subprocess.run(install, check=True)

    program = "from holder.runs.records import provenance; print(provenance()['commit'])"
    recorded = subprocess.check_output([sys.executable, "-c", program], cwd=site, text=True)
    assert recorded.strip() == subprocess.check_output([*git, "rev-parse", "HEAD"], text=True)[:10]
