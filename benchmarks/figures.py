"""The saved figures, and the manual's tables, which stand between `<!-- benchmark NAME -->` and `<!-- end -->`."""

import csv
import platform
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

import torch

from benchmarks.timing import Row

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
FOLDER = DOCS / "results" / "benchmarks"
LABELS = ("processor", "threads", "commit")
MARKED = re.compile(r"(?s)(<!-- benchmark (\w+) -->\n).*?(<!-- end -->)")


def labelled(rows: Iterable[Row], device: torch.device) -> list[Row]:
    """The rows as text, each with where it was measured."""
    on_gpu = device.type == "cuda"
    processor = torch.cuda.get_device_name(device) if on_gpu else _processor()
    labels = {"processor": processor, "threads": "" if on_gpu else str(torch.get_num_threads()), "commit": _commit()}
    return [{heading: _text(value) for heading, value in row.items()} | labels for row in rows]


def load(name: str) -> list[Row]:
    with (FOLDER / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def save(name: str, rows: list[Row]) -> None:
    """Put the rows first, in place of any from the same processor and number of threads."""
    path, machine = FOLDER / f"{name}.csv", (rows[0]["processor"], rows[0]["threads"])
    if path.exists():
        rows = rows + [row for row in load(name) if (row["processor"], row["threads"]) != machine]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, [*_headings(rows), *LABELS], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def tables(rows: list[Row]) -> str:
    """A Markdown table for each machine."""
    by_machine: dict[tuple, list[Row]] = {}
    for row in rows:
        by_machine.setdefault(tuple(row[label] for label in LABELS), []).append(row)
    return "\n".join(_table(own, *labels) for labels, own in by_machine.items())


def with_tables(page: str) -> str:
    return MARKED.sub(lambda match: f"{match[1]}{tables(load(match[2]))}{match[3]}", page)


def write_tables() -> None:
    for path in DOCS.rglob("*.md"):
        page = path.read_text(encoding="utf-8")
        if (fresh := with_tables(page)) != page:
            path.write_text(fresh, encoding="utf-8")


def _table(rows: list[Row], processor: str, threads: str, commit: str) -> str:
    headings = _headings(rows)
    rule = ["--:" if rows[-1].get(heading, "")[:1] in "0123456789" else "---" for heading in headings]
    lines = [headings, rule, *([row.get(heading, "") for heading in headings] for row in rows)]
    machine = f"{processor}, {threads} thread{'' if threads == '1' else 's'}" if threads else processor
    return f"{machine}, at commit {commit}:\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _headings(rows: list[Row]) -> list[str]:
    """Those of the figures' columns that are not empty."""
    headings = dict.fromkeys(heading for row in rows for heading in row if heading not in LABELS)
    return [heading for heading in headings if any(row.get(heading) for row in rows)]


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _processor() -> str:
    """A virtual machine may only say "AMD EPYC", so the family and the vector instructions are added."""
    info = Path("/proc/cpuinfo")
    fields = dict(re.findall(r"(?m)^(model name|cpu family)\s*: (.*)", info.read_text() if info.exists() else ""))
    name = f"{fields['model name']}, family {fields['cpu family']}" if len(fields) == 2 else platform.machine()
    return f"{name}, {torch.backends.cpu.get_cpu_capability()}"


def _commit() -> str:
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        return "unknown"
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=ROOT, text=True).strip()
    changed = subprocess.check_output(["git", "status", "--porcelain", "holder", "benchmarks"], cwd=ROOT)
    return f"{commit} with changes" if changed else commit
