"""wandb's sweep files: handing one to agents, and running a grid or random one with no account."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from holder.config.compose import compose
from holder.config.overrides import literal, to_command, to_overrides
from holder.config.search import expand
from holder.runs.protocols import protocol_class
from holder.runs.records import Record
from holder.runs.scores import format_score, sign
from holder.studies.report.notes import notes_of_runs
from holder.studies.reproduction import trial_label
from holder.studies.run.folder import StudyFolder
from holder.studies.run.runner import Outcome, local_pool, run_trials
from holder.studies.spec.trials import training_trial
from holder.support.errors import HolderError, check_choice
from holder.support.files import write_csv
from holder.support.tables import Table
from holder.training.logging.tracking import SUMMARY

MODULE_COMMAND = ["${env}", "${interpreter}", "-m", "${program}"]
TRAIN_COMMAND = [*MODULE_COMMAND, "train", "logger=wandb", "${args_no_hyphens}"]
_WANDB_DEFAULT = ["${env}", "${interpreter}", "${program}", "${args}"]
_SCORES = ("score", "validation_score")


def for_agents(sweep: Mapping[str, Any], overrides: list[str]) -> dict[str, Any]:
    """The sweep with a goal, and a command that ends in the overrides. By default that is `holder train`."""
    program = sweep.get("program", "holder")
    command = sweep.get("command") or (TRAIN_COMMAND if program == "holder" else _WANDB_DEFAULT)
    sweep = {**sweep, "program": program, "command": [*command, *overrides]}
    if "metric" in sweep and "goal" not in sweep["metric"]:  # wandb would minimize, whatever the metric
        sweep["metric"] = {**sweep["metric"], "goal": _goal(sweep)}
    return sweep


def _goal(sweep: Mapping[str, Any]) -> str:
    """The better direction of a sweep's metric, from the data of each of its points."""
    from holder.training.build.datasets import load_data

    name, directions = sweep["metric"].get("name"), set()
    if name in SUMMARY and sweep["program"] in ("holder", "train.py") and not swept_study(sweep):
        deciding = ("dataset", "experiment", "metric")
        axes = {key: entry for key, entry in sweep["parameters"].items() if key.lstrip("+").startswith(deciding)}
        for point in expand({"method": "grid", "parameters": axes}):
            config = compose([*to_overrides(point), *fixed_overrides(sweep)], _config_folders(sweep), reuse=True)
            directions.add(_direction(name, load_data(config).dataset.task.metric))
    if len(directions) != 1:
        raise HolderError(f"It is unclear whether a larger {name} is better. Add `goal: maximize` or `minimize`.")
    return "maximize" if directions == {1} else "minimize"


def _direction(name: str, metric: str) -> int:
    """1 if a larger value of the SUMMARY's `name` is better, in a run that is scored by `metric`, and else -1."""
    return sign(metric) if name in _SCORES else -1


def _config_folders(sweep: Mapping[str, Any]) -> list[Path]:
    words = pairwise(map(str, sweep.get("command", [])))
    return [Path(value) for flag, value in words if flag in ("--config-dir", "-cd")]


def swept_study(sweep: Mapping[str, Any]) -> str | None:
    """The study that a sweep was generated from, if any."""
    command = [*map(str, sweep.get("command", []))]
    return command[command.index("reproduce") + 1] if "reproduce" in command[:-1] else None


def swept_trials(sweep: Mapping[str, Any], count: int | None) -> list[str]:
    """The labels of the trials that a study's sweep would run."""
    if set(sweep["parameters"]) != {"cell", "seed"}:
        raise HolderError("A study's sweep varies `cell` and `seed`, and no more. Put other settings in its command.")
    return [trial_label(point["cell"], point["seed"]) for point in expand(sweep, count)]


def fixed_overrides(sweep: Mapping[str, Any]) -> list[str]:
    """The KEY=VALUE words of a sweep's command."""
    return [word for word in map(str, sweep.get("command", [])) if "=" in word and not word.startswith(("$", "-"))]


def run_local(
    name: str, sweep: Mapping[str, Any], out: Path, count: int | None, jobs: int | None, overrides: list[str]
) -> tuple[Table, Outcome]:
    """Run a sweep's points as `holder train` would, and rank them. Finished points are not run again."""
    folders = _config_folders(sweep)
    fixed, pinned = fixed_overrides(sweep), {word.partition("=")[0].lstrip("+") for word in overrides}
    metric = sweep.get("metric", {}).get("name", "validation_score")
    check_choice("sweep metric", metric, SUMMARY)
    check_choice("sweep goal", sweep.get("metric", {}).get("goal", "maximize"), ["maximize", "minimize"])
    points = [{key: value for key, value in point.items() if key not in pinned} for point in expand(sweep, count)]
    varied = [key for key in points[0] if any(point[key] != points[0][key] for point in points)]
    commands = {
        " ".join(f"{key}={literal(point[key])}" for key in varied or point): [*fixed, *to_overrides(point), *overrides]
        for point in points
    }
    trials = {label: training_trial(compose(words, folders, reuse=True)) for label, words in commands.items()}
    folder = StudyFolder(out)
    trials = {label: folder.as_stored(trial, []) for label, trial in trials.items()}
    folder.remember(name, {})
    with local_pool(jobs, list(trials.values())) as pool:
        outcome = run_trials(folder, trials, pool)

    records = folder.records()
    done = {label: records[trial.key] for label, trial in trials.items() if trial.key in records}
    if not done:
        raise HolderError("No point of the sweep finished, as shown above.")
    options = [word for path in folders for word in ("--config-dir", str(path))]
    notes = notes_of_runs({(label, ""): [record] for label, record in done.items()})
    values, rows, goal = [], [], sweep.get("metric", {}).get("goal")
    for group in _comparable(done):
        first = done[group[0]]
        direction = {"maximize": 1, "minimize": -1}.get(goal) or _direction(metric, first["metric"])
        ranked = sorted(group, key=lambda label: -direction * done[label][SUMMARY[metric]])
        for place, label in enumerate(ranked, 1):
            value = done[label][SUMMARY[metric]]
            values.append((place, label, value))
            rows.append([str(place), label, format_score("" if metric == "parameters" else first["metric"], value)])
        if metric == "score" and protocol_class(first["protocol"]).scored == "test":
            notes.append("This ranks by the test score, which makes the best one optimistic. Rank by validation_score.")
        if metric in _SCORES and direction != sign(first["metric"]):
            notes.append(f"The sweep's goal is to {goal} the {first['metric']}, which puts the worst point first.")
        best = [word for word in commands[ranked[0]] if not word.startswith("logger")]
        notes.append(f"Best{'' if len(group) == len(done) else ' of its kind'}: {to_command([*options, *best])}")
    write_csv(out / "ranking.csv", ("rank", "settings", metric), values)
    units = "" if metric == "parameters" else " or ".join(dict.fromkeys(record["metric"] for record in done.values()))
    title = f"{name}: {len(done)} of {len(trials)} points"
    table = Table(title, ["rank", "settings", f"{metric} {units}"], rows, list(dict.fromkeys(notes)))
    table.save(out / "ranking")
    return table, outcome


def _comparable(records: Mapping[str, Record]) -> list[list[str]]:
    """The labels in groups of equal data, protocol and metric, each of which is ranked by itself."""
    groups: dict[tuple[str, str, str], list[str]] = {}
    for label, record in records.items():
        groups.setdefault((record["data_hash"], record["protocol"], record["metric"]), []).append(label)
    return list(groups.values())
