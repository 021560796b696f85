import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder


def test_the_wheel_trains_outside_the_checkout(tiny, tmp_path):
    (wheel,) = WheelBuilder(str(Path(__file__).parents[1])).build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    command = [sys.executable, "-m", "holder", "train", *tiny, "model=gcn", "run_dir=run"]
    subprocess.run(command, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(tmp_path / "site")}, check=True)
    result = json.loads((tmp_path / "run" / "result.json").read_text())
    assert (result["recipe"], result["commit"]) == ("Table 2", None)  # the checkout's copy would know its commit
