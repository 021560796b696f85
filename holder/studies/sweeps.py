"""wandb's sweep files: handing one to agents, and running a grid or random one with no account."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from holder.config.compose import compose
from holder.config.overrides import literal, to_command, to_overrides
from holder.config.search import expand
from holder.runs.protocols import protocol_class
from holder.runs.records import describe_protocol
from holder.runs.scores import format_score, sign
from holder.studies.reproduction import trial_label
from holder.studies.run.folder import StudyFolder
from holder.studies.run.runner import Outcome, local_pool, run_trials
from holder.studies.spec.trials import training_trial
from holder.studies.tables import Table
from holder.support.console import say
from holder.support.errors import HolderError, check_choice
from holder.support.files import write_csv
from holder.training.tracking import SUMMARY

MODULE_COMMAND = ["${env}", "${interpreter}", "-m", "${program}"]
TRAIN_COMMAND = [*MODULE_COMMAND, "train", "logger=wandb", "${args_no_hyphens}"]
_WANDB_DEFAULT = ["${env}", "${interpreter}", "${program}", "${args}"]


def for_agents(sweep: Mapping[str, Any], overrides: list[str]) -> dict[str, Any]:
    """The sweep with a command that ends in the overrides. With no command and no script, it runs `holder train`."""
    metric = sweep.get("metric", {})
    if metric.get("name") in ("score", "validation_score") and "goal" not in metric:
        say(f"The sweep names no goal, so wandb minimizes {metric['name']}. If larger is better, add `goal: maximize`.")
    program = sweep.get("program", "holder")
    command = sweep.get("command") or (TRAIN_COMMAND if program == "holder" else _WANDB_DEFAULT)
    return {**sweep, "program": program, "command": [*command, *overrides]}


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
    command = [str(word) for word in sweep.get("command", [])]
    folders = [Path(command[i + 1]) for i, word in enumerate(command[:-1]) if word in ("--config-dir", "-cd")]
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
    folder.remember(name, {})
    with local_pool(jobs, list(trials.values())) as pool:
        outcome = run_trials(folder, trials, pool)

    records = folder.records()
    done = {label: records[trial.key] for label, trial in trials.items() if trial.key in records}
    if not done:
        raise HolderError("No point of the sweep finished, as shown above.")
    first = next(iter(done.values()))
    if len({(record["metric"], record["protocol"], record["data_hash"]) for record in done.values()}) > 1:
        notes = ["These points differ in their data or protocol, so their scores are not all comparable."]
    else:
        notes = [f"Protocol {describe_protocol(first)}."]
    goal = sweep.get("metric", {}).get("goal")
    direction = {"maximize": 1, "minimize": -1}.get(goal) or (-1 if metric == "parameters" else sign(first["metric"]))
    ranked = sorted(done, key=lambda label: -direction * done[label][SUMMARY[metric]])
    if metric == "score" and protocol_class(first["protocol"]).scored == "test":
        notes.append("This ranks by the test score, which makes the best one optimistic. Rank by validation_score.")
    if metric in ("score", "validation_score") and direction != sign(first["metric"]):
        notes.append(f"The sweep's goal is to {goal} the {first['metric']}, which puts the worst point first.")
    best = [word for word in commands[ranked[0]] if not word.startswith("logger")]
    notes.append(f"Best: {to_command([*(word for path in folders for word in ('--config-dir', str(path))), *best])}")
    values = [(place, label, done[label][SUMMARY[metric]]) for place, label in enumerate(ranked, 1)]
    write_csv(out / "ranking.csv", ("rank", "settings", metric), values)
    unit = "" if metric == "parameters" else first["metric"]
    rows = [[str(place), label, format_score(unit, value)] for place, label, value in values]
    table = Table(f"{name}: {len(done)} of {len(trials)} points", ["rank", "settings", f"{metric} {unit}"], rows, notes)
    table.save(out / "ranking")
    return table, outcome
