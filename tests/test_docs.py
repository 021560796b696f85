"""The README's commands run and its numbers are the records', and the manual builds, with links that lead somewhere."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from mkdocs.commands.build import build
from mkdocs.config import load_config

import holder
from holder.cli.main import COMMANDS
from holder.config.schema import DEFAULTS
from scripts import quote_results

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
        if anchor and target.name != "keys.md":  # its headings are generated, and the site's build checks them
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], link


def test_the_files_that_the_manual_names_exist():
    pages = [page for page in PAGES if page.name != "contributing.md"]  # it names files for the reader to write
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    named = re.findall(r"[` ]((?:holder|tests|benchmarks|scripts|examples)/[\w/]+\.(?:py|sh))\b", text)
    assert named and [name for name in named if not (ROOT / name).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_quoted_numbers_are_those_of_the_results(page):
    text = page.read_text(encoding="utf-8")
    assert quote_results.with_numbers(text) == text, "make numbers"
    assert bool(quote_results.MARKED.search(text)) == (page in quote_results.PAGES)


def test_records_name_a_clean_commit():
    """The export's guard cannot tell for a record made outside git, which names no commit."""
    commits = {path: json.loads(path.read_bytes())["commit"] for path in ROOT.glob("docs/results/*/records/*.json")}
    unknown = [path.parts[-3] for path, commit in commits.items() if commit is None or "-edited" in commit]
    assert unknown == ["alignment"] * 2  # as contributing.md says


def test_quotes_follow_the_results(tmp_path, monkeypatch):
    monkeypatch.setattr(quote_results, "RESULTS", tmp_path)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "results.csv").write_text(
        "row,column,published,ours,std,runs,scale,verdict\n"
        "A,x,0.5,0.6,0.1,3,full,better\nA,y,0.7,0.7,,1,full,one seed: within\n"
        "B,x,,0.2,,1,1 of 4 seeds,\nB,y,,,,0,,not run\nC,x,0.1,,,0,quoted,not run\n"
    )
    for quote, text in {
        "mean:mine,A,ours": "65.0%",
        "score:mine,A,x": "0.600 ± 0.100 (3 runs; published 0.500)",
        "status:mine": "[3 of 4 run](../results/mine/table.md); 1 cut; 1 is better, 1 is close on a single seed",
        "verdicts:mine,A,B": "1 is better, 1 is close on a single seed, 2 have no verdict",
        "status:other": "Not run",
    }.items():
        assert quote_results.with_numbers(f"<!--{quote}-->old<!--end-->") == f"<!--{quote}-->{text}<!--end-->"


def test_the_site_builds_strictly_and_has_all_that_is_public(tmp_path):
    config = load_config(str(ROOT / "mkdocs.yml"), site_dir=str(tmp_path))
    assert config.strict
    build(config)
    pages = {path.stem: path.read_text(encoding="utf-8") for path in tmp_path.glob("reference/*.html")}
    modules = (holder, holder.nn, holder.distances, holder.stability, holder.testing)
    names = [f"{module.__name__}.{name}" for module in modules for name in module.__all__]
    assert [name for name in names if f'id="{name}"' not in pages["api"]] == []
    assert [name for name in COMMANDS if f'id="{name}"' not in pages["commands"]] == []
    assert [key for key in DEFAULTS if f"<code>{key}</code>" not in pages["keys"]] == []
    assert "the number of layers" in pages["keys"] and "--dry-run" in pages["commands"]
    for path in tmp_path.rglob("*.html"):
        assert not re.search(r'<(?:script|link|img)[^>]*(?:src|href)="(?:https?:)?//', path.read_text(encoding="utf-8"))
