"""What needs no cluster. tests/slurm/ gives these options to a real one."""

import pytest

from holder.studies.run.slurm_options import minutes, submitit_parameters, withholds_gpus
from holder.studies.run.slurm_queue import Submission, write_submissions
from holder.support.errors import HolderError


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        (90, 90),
        ("10:30", 11),
        ("12:00:00", 720),
        ("2-6", 3240),
        ("1-0:30", 1470),
        ("1-01:00:01", 1501),
        ("UNLIMITED", 0),
    ],
)
def test_every_form_of_a_time_limit_reaches_submitit_as_minutes(limit, expected):
    parameters = submitit_parameters({"slurm_time": limit}, gpus=1)
    assert parameters["timeout_min"] == expected and "slurm_time" not in parameters


def test_a_short_job_is_not_warned_of_its_end_as_it_starts():
    delays = [submitit_parameters({"timeout_min": limit}, 0)["slurm_signal_delay_s"] for limit in (1, 60)]
    assert delays == [15, 90]


@pytest.mark.parametrize(
    ("given", "dropped"),
    [
        ({}, set()),
        ({"slurm_gres": "gpu:a40:1"}, {"gpus_per_node"}),
        ({"slurm_gres": "scratch:10"}, set()),
        ({"slurm_mem_per_cpu": "4G"}, {"mem_gb"}),
        ({"slurm_gpus_per_task": 1, "slurm_cpus_per_gpu": 8}, {"gpus_per_node", "cpus_per_task"}),
        ({"slurm_additional_parameters": {"mem-per-gpu": "4G"}}, {"mem_gb"}),
        ({"mem_gb": None, "gpus_per_node": 0}, {"mem_gb", "gpus_per_node"}),
    ],
)
def test_a_default_gives_way_to_any_other_request_for_its_resource(given, dropped):
    assert {"gpus_per_node", "mem_gb", "cpus_per_task"} - submitit_parameters(given, gpus=1).keys() == dropped


def test_sbatchs_variables_count_as_requests(monkeypatch):
    monkeypatch.setenv("SBATCH_GRES", "gpu:1")
    assert "gpus_per_node" not in submitit_parameters({}, gpus=1)


def test_whether_jobs_get_a_gpu():
    options = [{}, {"slurm_gres": "gpu:1"}, {"gpus_per_node": 0}, {"gpus_per_node": None}]
    assert list(map(withholds_gpus, options)) == [False, False, True, True]


def test_what_cannot_work_is_refused():
    with pytest.raises(HolderError, match="time limit '12h'"):
        minutes("12h")
    with pytest.raises(HolderError, match="one task on one node"):
        submitit_parameters({"tasks_per_node": 2}, gpus=1)


def test_the_status_on_a_machine_without_slurm_says_that_it_cannot_see_the_queue(tmp_path, monkeypatch, holder_command):
    write_submissions(tmp_path / "slurm", [Submission("1_0", "batch", "trial", None)])
    monkeypatch.setenv("PATH", str(tmp_path))
    status, printed = holder_command("reproduce", "figure6", "--status", "--out", tmp_path)
    assert status == 0 and "queue cannot be read" in printed
