"""`holder reproduce --launcher slurm`. The node's GPUs are stand-ins, so the trials that run use trainer=cpu."""

import csv
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from holder.config.study.file import read_study
from holder.studies.reproduction import Reproduction
from holder.studies.run.slurm import SlurmLauncher

pytestmark = pytest.mark.slurm

ROOT = Path(__file__).parents[2]
A40 = ["--launcher", "slurm", "--slurm", "slurm_gres=gpu:a40:1", "--slurm", "slurm_mem_per_cpu=2G"]


def start(*arguments):
    command = [sys.executable, "-m", "holder", "reproduce", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def line_with(text, runner):
    lines = []
    for line in runner.stdout:
        if text in line:
            return line
        lines.append(line)
    pytest.fail("".join(lines))


@pytest.fixture
def submit(cluster, monkeypatch, holder_command):
    """Run the command on a held cluster, as far as its jobs are submitted."""
    cluster.hold(True)

    def run(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(SlurmLauncher, "_wait", lambda self, submissions: iter(()))
            patch.setattr("holder.studies.run.runner.prepare_data", lambda *arguments: {})
            return holder_command("reproduce", *arguments, "--launcher", "slurm")

    return run


def test_a_quick_table3_finishes_and_repeating_the_command_submits_nothing_twice(
    cluster, mirror, tmp_path, holder_command
):
    table = ["table3", "--quick", "trainer=cpu", "--out", tmp_path]
    cluster.hold(True)
    with start(*table, *A40) as first:
        assert "Jobs submitted: 20." in line_with("Jobs submitted", first)
        first.kill()
    queued = cluster.jobs()
    assert set(cluster.jobs(columns="%b %m")) == {"gres:gpu:a40:1 2G"}
    assert "0 running, 10 queued, 0 failed, 0 left" in holder_command("reproduce", *table, "--status")[1]

    cluster.hold(False)
    cluster.wait_until(lambda: any(tmp_path.glob("trials/*/fits/*/fit.json")))
    with start(*table, *A40) as second:  # some folds are done, some running and some queued
        assert "Jobs submitted: 0." in line_with("Jobs submitted", second)
        printed = second.stdout.read()
    assert second.returncode == 0, printed
    assert {job.partition("_")[0] for job in cluster.jobs("--states=all") if job not in queued} <= earlier_than(queued)
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    assert sum(row["runs"] == "2" and row["scale"] == "quick smoke run" for row in rows) == 10


def earlier_than(jobs):
    return {str(number) for number in range(int(jobs[0].partition("_")[0]))}


def test_a_job_that_is_suspended_times_out_and_is_requeued_reaches_the_same_score(
    cluster, tiny, tmp_path, holder_command, monkeypatch
):
    study, out = tmp_path / "study.yaml", tmp_path / "out"
    study.write_text(yaml.safe_dump({"rows": {"Sort": [*tiny, "model.dropout=0.1", "trainer.max_epochs=400"]}}))
    with start(study, "--out", out, *A40, "--slurm", "slurm_time=12:00:00") as runner:
        line_with("Jobs submitted: 1.", runner)
        (job,) = cluster.jobs()
        assert cluster.jobs(columns="%l") == ["12:00:00"]
        cluster.wait_until(lambda: any(out.glob("trials/*/fits/*/last.ckpt")))
        cluster.command("scontrol", "suspend", job)
        status = holder_command("reproduce", study, "--out", out, "--status")[1]
        assert "is suspended" in status and "1 queued, 0 failed" in status
        with pytest.raises(subprocess.TimeoutExpired):  # longer than the command waits for an ended job's result
            runner.wait(20)
        cluster.command("scontrol", "resume", job)

        cluster.command("scancel", "--signal=USR2", job)  # what Slurm sends ahead of the time limit
        cluster.wait_until(lambda: "Restarts=1" in cluster.command("scontrol", "show", "job", job))
        assert not list(out.glob("trials/*/fits/*/fit.json"))
        printed = runner.stdout.read()
    assert runner.returncode == 0, printed

    Reproduction(read_study(str(study)), tmp_path / "whole").run_here()
    fits = [next(folder.glob("trials/*/fits/*/fit.json")) for folder in (out, tmp_path / "whole")]
    requeued, whole = (json.loads(path.read_text()) for path in fits)
    assert requeued["scores"] == whole["scores"]
    assert [row["train_loss"] for row in requeued["history"]] == [row["train_loss"] for row in whole["history"]]


def test_a_cancelled_job_fails_its_trial_and_the_command_submits_it_again(cluster, submit, tmp_path, holder_command):
    study = ["figure6", "--only", "trial=" + next(iter(Reproduction(read_study("figure6"), tmp_path).trials))]
    with start(*study, "--out", tmp_path, "--launcher", "slurm") as runner:
        line_with("Jobs submitted: 1.", runner)
        cluster.command("scancel", *cluster.jobs())
        printed = runner.stdout.read()
    assert runner.returncode == 1 and "ended as CANCELLED" in printed
    assert "1 failed" in holder_command("reproduce", *study, "--out", tmp_path, "--status")[1]
    assert "Jobs submitted: 1." in submit(*study, "--out", tmp_path)[1]
    assert "1 queued, 0 failed" in holder_command("reproduce", *study, "--out", tmp_path, "--status")[1]


@pytest.mark.parametrize(
    ("options", "asked"),
    [
        ([], "gres:gpu:1 32G 4:00:00"),
        (["trainer.devices=2"], "gres:gpu:2 32G 4:00:00"),
        (["trainer=cpu"], "N/A 32G 4:00:00"),
        (["--slurm", "slurm_gres=gpu:a40:2", "--slurm", "slurm_mem=8G"], "gres:gpu:a40:2 8G 4:00:00"),
        (["--slurm", "slurm_mem_per_gpu=8G", "--slurm", "slurm_time=1-12"], "gres:gpu:1 0 1-12:00:00"),
        (["--slurm", "slurm_additional_parameters={gpus:1,mem-per-cpu:1G}"], "N/A 1G 4:00:00"),
    ],
)
def test_slurm_takes_the_options(options, asked, cluster, submit, tmp_path):
    status, printed = submit("zinc_common", "--only", "seed=0", "--out", tmp_path, *options)
    assert status == 0, printed
    assert set(cluster.jobs(columns="%b %m %l")) == {asked}


def test_the_manuals_commands(cluster, submit, mirror, tmp_path, monkeypatch, holder_command):
    monkeypatch.chdir(tmp_path)
    (block,) = re.findall(r"(?ms)^```bash\n(.*?)^```", (ROOT / "docs/guides/clusters.md").read_text(encoding="utf-8"))
    fetch, launch, status = (shlex.split(line, comments=True)[1:] for line in block.splitlines())
    assert holder_command(*fetch)[0] == 0
    assert "Jobs submitted: 100." in submit(*launch[1:])[1]
    assert set(cluster.jobs(columns="%P %b %l")) == {"gpu gres:gpu:a40:1 12:00:00"}
    assert "10 queued" in holder_command(*status)[1]


def test_the_script_for_a_whole_node(cluster, tiny, tmp_path):
    (tmp_path / "study.yaml").write_text(yaml.safe_dump({"rows": {"Sort": tiny}}))
    holder = tmp_path / ".venv/bin/holder"
    holder.parent.mkdir(parents=True)
    holder.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m holder "$@"\n')
    holder.chmod(0o755)
    this_node = ["--gres=gpu:a40:2", "--cpus-per-task=2", f"--chdir={tmp_path}"]
    cluster.command("sbatch", "--wait", *this_node, ROOT / "scripts/eight_a40s.sbatch", "study.yaml", "--out", "out")
    assert len(list(tmp_path.glob("out/records/*.json"))) == 1


def test_hydras_launcher(cluster, tiny, tmp_path):
    launcher = ["hydra/launcher=submitit_slurm", "hydra.launcher.mem_gb=4"]
    subprocess.run([sys.executable, ROOT / "train.py", "-m", *tiny, *launcher], cwd=tmp_path, check=True, timeout=900)
    assert len(list(tmp_path.rglob("result.json"))) == len(list(tmp_path.rglob("*_submission.sh"))) == 1


def test_slurms_refusal_is_passed_on(cluster, submit, tmp_path):
    status, printed = submit("figure6", "--out", tmp_path, "--slurm", "slurm_partition=none")
    assert status == 1 and "Slurm refused" in printed and "nvalid partition" in printed


def test_only_trials_that_train_ask_for_a_gpu_and_alignment_gets_the_gpus_budget(
    cluster, submit, tmp_path, holder_command
):
    rows = ["--only", "row=ER: FGNN", "--only", "row=ER: FAQ from the centre", "--out", tmp_path]
    assert submit("alignment", *rows)[0] == 0
    assert sorted(cluster.jobs(columns="%b")) == ["N/A", "gres:gpu:1"]
    assert "14 queued" in holder_command("reproduce", "alignment", *rows, "--status")[1]
    trial = Reproduction(read_study("alignment"), tmp_path, as_before=True).trials["ER: FGNN/0 seed 0"]
    assert trial.config.dataset.train_pairs == 20000
