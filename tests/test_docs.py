"""The README's commands and the manual's Python run, and the manual's links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted({*ROOT.glob("docs/**/*.md")} - {*ROOT.glob("docs/results/**/*.md")})]
# What is added to a command to keep it to seconds.
SHORT = {
    "train": ["trainer.max_epochs=1", "jobs=1"],
    "reproduce": ["--quick", "--only", "cell=SortMPNN/width 64"],
}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


def readme_commands():
    return [line for block in blocks(PAGES[0], "bash") for line in block.splitlines()]


def test_the_readmes_make_targets(tmp_path):
    assert [shlex.split(line, comments=True) for line in readme_commands()[:2]] == [["make", "demo"], ["make", "test"]]
    make = ["make", "-C", ROOT, f"PYTHON={sys.executable}"]
    demo = subprocess.run([*make, "demo", f"ARGS=run_dir={tmp_path}"], capture_output=True, text=True, check=True)
    assert re.search(r"accuracy\W+100.00%", demo.stdout) and "pip" not in demo.stdout
    plan = subprocess.run([*make, "--dry-run", "test"], capture_output=True, text=True, check=True).stdout
    assert all(tool in plan for tool in ("ruff", "mypy", "importlinter", "pytest"))


def test_the_readmes_other_commands(mirror, tmp_path, monkeypatch, holder_command):
    monkeypatch.chdir(tmp_path)
    for line in readme_commands()[2:]:
        words = shlex.split(line.replace("python train.py", "holder train"), comments=True)
        if words[0] == "holder":
            status, printed = holder_command(*words[1:], *SHORT.get(words[1], []))
            assert status == 0, printed
        else:
            subprocess.run(line, shell=True, check=True)
    assert len(Path("outputs/predicted.csv").read_text().splitlines()) == 3
    assert list(Path("outputs/audit").glob("*.html")) and Path("outputs/table2-quick/results.csv").exists()


def test_the_readmes_python(capsys):
    (block,) = blocks(PAGES[0], "python")
    exec(block, {})
    assert f"# {capsys.readouterr().out}" in block


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", text):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], link


def test_the_files_that_the_manual_names_exist():
    pages = [page for page in PAGES if page.name != "contributing.md"]  # it names files for the reader to write
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    named = re.findall(r"[` ]((?:holder|tests|benchmarks|scripts|examples)/[\w/]+\.(?:py|sh))\b", text)
    assert named and [name for name in named if not (ROOT / name).exists()] == []
