"""Run a benchmark, save its figures in docs/results/benchmarks/, and write the manual's tables from the saved figures.

A run replaces the figures of the same processor and number of threads, and leaves those of other machines.
"""

import argparse
from importlib import import_module

import torch

from benchmarks import figures
from benchmarks.timing import Options

BENCHMARKS = {
    "layers": "layers:layers",
    "readouts": "layers:readouts",
    "growth": "layers:growth",
    "steps": "steps:measure",
    "fast_paths": "fast_paths:measure",
    "epoch": "epoch:measure",
    "user_layer": "user_layer:measure",
    "nodes": "nodes:measure",
    "cores": "cores:measure",
    "data": "data:measure",
    "tmd": "tmd:measure",
    "fgnn": "fgnn:measure",
    "sort_step": "sort_step:measure",
    "replay": "replay:measure",
}
ON_A_GPU_TOO = ("layers", "readouts", "growth", "steps", "fgnn", "sort_step", "replay")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("name", nargs="?", default="layers", choices=[*BENCHMARKS, "tables"], help="`tables` runs none")
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--quick", action="store_true", help="small inputs, to check that it runs; nothing is saved")
    parser.add_argument("--no-save", action="store_true", help="only print the figures")
    given = parser.parse_args(arguments)
    if given.name == "tables":
        figures.write_tables()
        return
    if given.device.type != "cpu" and given.name not in ON_A_GPU_TOO:
        parser.error(f"{given.name} times a CPU. These also time a GPU: {', '.join(ON_A_GPU_TOO)}.")
    if given.device.type == "cuda" and not torch.cuda.is_available():
        parser.error("torch sees no CUDA device.")

    torch.set_num_threads(given.threads)
    torch.manual_seed(0)
    module, function = BENCHMARKS[given.name].split(":")
    measure = getattr(import_module(f"benchmarks.{module}"), function)
    rows = figures.labelled(measure(Options(given.device, given.quick)), given.device)
    if given.quick:
        print("A quick run, on small inputs.\n")
    print(figures.tables(rows))
    if not (given.quick or given.no_save):
        figures.save(given.name, rows)
        figures.write_tables()


if __name__ == "__main__":
    main()
