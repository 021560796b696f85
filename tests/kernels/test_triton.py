"""Triton fixes its mode when it is imported, so the interpreter and the compiler each get a process."""

import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

HERE = Path(__file__).parent
ROOT = HERE.parents[1]

pytestmark = pytest.mark.skipif(importlib.util.find_spec("triton") is None, reason="Triton is for Linux only")


def run(*arguments, **variables):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    done = subprocess.run([sys.executable, *arguments], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_kernels_equal_the_oracle():
    interpret = "0" if torch.cuda.is_available() else "1"
    run("-m", "pytest", "-q", "-p", "no:cacheprovider", HERE / "triton_cases.py", TRITON_INTERPRET=interpret)


def test_every_kernel_compiles_for_the_a40_and_the_h100_without_atomics(tmp_path):
    sources = "".join(path.read_text() for path in (ROOT / "holder" / "kernels" / "triton").glob("*.py"))
    kernels = set(re.findall(r"@kernel\ndef (\w+)", sources))
    built = json.loads(run(HERE / "triton_compile.py", TRITON_INTERPRET="0", TRITON_CACHE_DIR=str(tmp_path)))
    assert kernels
    for target in ("86", "90"):
        assert {code["name"] for code in built[target]} == kernels
        for code in built[target]:
            assert code["target"] == target and code["bytes"] > 0 and not code["atomics"]
