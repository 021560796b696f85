"""Test the kernels and the replayed step on a GPU, time layers and training steps there, and write one report.

    python scripts/gpu_check.py [--device cpu] [--quick] [--only HEADING] [--out FILE.md]

It installs nothing and needs no data or network. `--device cpu --quick` rehearses it on Triton's interpreter, with
a tape for each CUDA graph. The exit status is 1 if a part fails. Speed depends on the machine, so it is only reported.
"""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
import time
from importlib import metadata, util
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from holder.support.files import write_text  # noqa: E402

# What a bare CUDA image lacks. A rehearsal hides these, to show that only one part depends on them.
HIDDEN = ("hydra", "omegaconf", "wandb", "ogb", "rdkit")
WHOLE_RUNS = "Replayed runs"  # that part
PART_SECONDS = 600


def parts(device: str, quick: bool) -> dict[str, list[str]]:
    """The arguments to Python of each part, by its heading."""
    pytest = ["-m", "pytest", "-q", "-p", "no:cacheprovider"]
    tests = [*pytest, "tests/kernels/triton_cases.py"]
    if device != "cpu" and util.find_spec("xdist"):  # most of the time goes to the compiler
        tests += ["-p", "xdist", "-n", str(min(12, os.cpu_count() or 1))]

    def benchmark(name: str) -> list[str]:
        return ["-m", "benchmarks", name, "--no-save", "--device", device, *(["--quick"] if quick else [])]

    return {
        "Kernel tests": tests,
        "Replay tests": [*pytest, "tests/training/cuda_graphs/test_replayer.py"],
        WHOLE_RUNS: [*pytest, "tests/training/cuda_graphs/test_choice.py"],
        "Replayed steps": benchmark("replay"),
        "The Sort step": benchmark("sort_step"),
        "Layers": benchmark("layers"),
        "Readouts": benchmark("readouts"),
        "Growth": benchmark("growth"),
        "Training steps": benchmark("steps"),
    }


def run_part(arguments: list[str], environment: dict[str, str]) -> tuple[bool, str]:
    """Whether the part passed, and its section of the report."""
    try:
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=ROOT,
            env=environment,
            capture_output=True,
            text=True,
            timeout=PART_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return False, f"Stopped after {PART_SECONDS} s."
    if done.returncode:
        return False, f"```\n{done.stdout}{done.stderr}```"
    text = done.stdout.strip()
    return True, text.splitlines()[-1] if "pytest" in arguments else text


def describe(device: str) -> str:
    """The hardware and the versions. Exits if the machine cannot run the check."""
    import torch

    if missing := [name for name in ("triton", "pytest", "hypothesis") if not util.find_spec(name)]:
        sys.exit(f"The check needs {', '.join(missing)}. Install that into {sys.executable}.")
    if device == "cpu":
        hardware = "A rehearsal on the CPU, with the kernels interpreted: nothing here was measured on a GPU"
    elif not torch.cuda.is_available():
        sys.exit(f"torch {torch.__version__} cannot use a GPU. To rehearse without a GPU: --device cpu --quick")
    else:
        card = torch.cuda.get_device_properties(device)
        hardware = f"{card.name} (sm_{card.major}{card.minor}, {card.total_memory / 2**30:.0f} GiB)"
    versions = f"Triton {metadata.version('triton')}, PyG {metadata.version('torch_geometric')}"
    return f"{hardware}. Python {platform.python_version()}, torch {torch.__version__}, {versions}."


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--quick", action="store_true", help="small inputs and few rounds")
    parser.add_argument("--only", action="append", choices=list(parts("cpu", True)), metavar="HEADING", help="one part")
    parser.add_argument("--out", type=Path, default=ROOT / "outputs" / "gpu-check.md")
    options = parser.parse_args()
    start, machine = time.monotonic(), describe(options.device)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    on_gpu, sections, failed, skipped = options.device != "cpu", [], [], []
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(filter(None, [folder, str(ROOT), os.environ.get("PYTHONPATH")])),
            "HOLDER_BACKEND": "triton" if on_gpu else "numba",  # a fallback is an error
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "TRITON_INTERPRET": "0" if on_gpu else "1",
        }
        for heading, arguments in parts(options.device, options.quick).items():
            if options.only and heading not in options.only:
                continue
            if heading == WHOLE_RUNS and not all(map(util.find_spec, ("hydra", "pytorch_lightning"))):
                skipped.append(heading)
                continue
            if not on_gpu:
                hiding = f"import sys\nsys.modules.update(dict.fromkeys({HIDDEN}))\n"
                Path(folder, "sitecustomize.py").write_text("" if heading == WHOLE_RUNS else hiding)
            passed, text = run_part(arguments, environment)
            sections.append(f"## {heading}{'' if passed else ': FAILED'}\n\n{text}")
            failed += [] if passed else [heading]
            print(sections[-1], end="\n\n", flush=True)
    verdict = f"{'FAILED: ' + '; '.join(failed) if failed else 'Passed'}, in {time.monotonic() - start:.0f} s."
    if skipped:
        verdict += f" Not run, since Hydra or Lightning is missing: {'; '.join(skipped)}."
    if options.only:
        verdict += f" Only these parts were asked for: {'; '.join(options.only)}."
    write_text(options.out, "\n\n".join(["# GPU check", machine, verdict, *sections]) + "\n")
    print(f"{verdict} The report is {options.out}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
