import pytest
import torch

from holder.config.compose import compose
from holder.config.identity import settings_of
from holder.runs.migrations import earlier_defaults
from holder.training.build.optimizers import make_scheduler


@pytest.mark.parametrize(
    ("command", "share"),
    [
        ("dataset=mutag recipe=common", 1 / 3),
        ("dataset=peptides_func recipe=common", 1 / 3),
        ("dataset=zinc", 1 / 3),
        ("dataset=esol schedule.warmup=3", 1 / 4),
        ("dataset=peptides_func", 1e-6),
    ],
)
def test_only_the_papers_recipes_start_from_zero(command, share):
    config = compose(command.split(), reuse=True)
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1.0)
    assert make_scheduler(config, optimizer).get_last_lr() == pytest.approx([share])
    assert earlier_defaults(config, []).get("schedule.from_zero", False) == (share > 1e-6)


@pytest.mark.parametrize("dataset", ["esol", "mutag"])
def test_a_run_with_no_warm_up_keeps_its_identity(dataset):
    assert "schedule.from_zero" not in settings_of(compose([f"dataset={dataset}"], reuse=True))
