"""Epochs of DS-Sort on ZINC under `holder train`, with and without shared trees, in CPU seconds of one thread.

    python scripts/bench_bags.py [--policies ego node_deleted] [OVERRIDE ...]

An epoch includes validation. The cache starts empty, so the first epoch with shared trees also numbers them.
"""

import argparse
import contextlib
import os
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from holder.config.compose import compose
from holder.training.build.datasets import LoadedData, load_data
from holder.training.experiment import run_experiment


def epoch_seconds(overrides: list[str], data: LoadedData, epochs: int) -> list[float]:
    """The first epochs of a run, which is then stopped."""
    marks = []

    def report(message: dict) -> None:
        if "row" in message or ("epochs" in message and not marks):  # the start of the fit, and the end of an epoch
            marks.append(time.process_time())
        if len(marks) > epochs:
            raise InterruptedError

    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(InterruptedError):
        os.environ["HOLDER_DATA"] = f"{folder}/cache"
        run_experiment(compose([*overrides, f"run_dir={folder}/run"]), data=data, report=report)
    return [end - start for start, end in pairwise(marks)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--policies", nargs="+", default=["ego", "node_deleted"])
    options = parser.parse_args()
    torch.set_num_threads(1)
    overrides = ["dataset=zinc_esan", "model=sortmpnn", "trainer.accelerator=cpu", *options.overrides]
    data = load_data(compose(overrides))
    epoch_seconds([*overrides, "trainer.limit_train_batches=2"], data, 1)  # loads the kernels
    print("| Policy | First epoch, s | Second, s | share_trees=false, s | First ÷ that | Second ÷ that |")
    print("|---|--:|--:|--:|--:|--:|")
    for policy in options.policies:
        first, second = epoch_seconds([*overrides, f"esan.policy={policy}"], data, 2)
        print(f"| `{policy}` | {first:.1f} | {second:.1f} | ", end="", flush=True)
        (plain,) = epoch_seconds([*overrides, f"esan.policy={policy}", "share_trees=false"], data, 1)
        print(f"{plain:.1f} | {first / plain:.2f} | {second / plain:.2f} |", flush=True)


if __name__ == "__main__":
    main()
