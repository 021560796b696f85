import sys

import pytest
import torch

from holder.config.compose import compose
from holder.data.schema import Task
from holder.support.errors import HolderError
from holder.training.build.optimizers import make_optimizer, make_scheduler
from holder.training.results.run_record import select
from holder.training.tasks.base import objective_of

AP = objective_of(Task("multilabel", "ap", ("a", "b")))
NAN = float("nan")


def test_ap_skips_missing_labels_and_labels_with_one_class():
    y = torch.tensor([[1, 0], [NAN, 0], [0, 0.0]])
    assert AP.score(torch.tensor([[1.0, 0], [2, 1], [0, 2]]), y) == 1.0
    with pytest.raises(HolderError, match="both classes"):
        AP.score(y.nan_to_num(), torch.zeros(3, 2))


def test_ap_ranks_logits_that_a_sigmoid_would_tie():
    assert AP.score(torch.tensor([[30.0], [25], [20], [18]]), torch.tensor([[1.0], [1], [0], [0]])) == 1.0


def test_ap_equals_ogbs_evaluator(monkeypatch):
    monkeypatch.setitem(sys.modules, "outdated", None)  # or importing ogb asks the network for its version
    from ogb.graphproppred import Evaluator

    generator = torch.Generator().manual_seed(0)
    logits, y = torch.randn(50, 4, generator=generator), torch.randint(3, (50, 4), generator=generator).float()
    y[y == 2], y[:, 3] = NAN, 0
    assert AP.score(logits, y) == pytest.approx(Evaluator("ogbg-molpcba")._eval_ap(y.numpy(), logits.numpy())["ap"])


def test_a_missing_label_gives_no_loss_and_no_gradient():
    outputs = torch.tensor([[1.0, 5.0]], requires_grad=True)
    loss = objective_of(Task("regression", "mae", ("a", "b"))).loss_sum(outputs, torch.tensor([[3.0, NAN]]))
    assert (loss.item(), torch.autograd.grad(loss, outputs)[0].tolist()) == (2, [[-1, 0]])


@pytest.mark.parametrize(
    ("dataset", "factors"),
    [("peptides_func", {0: 1e-6, 1: 0.2, 5: 1, 250: 0}), ("peptides_struct", {19: 1, 20: 0.1, 40: 0.01, 240: 1e-11})],
)
def test_the_schedules_of_the_peptides(dataset, factors):
    config = compose([f"dataset={dataset}"])
    factor = make_scheduler(config, make_optimizer(config, torch.nn.Linear(1, 1))).lr_lambdas[0]
    assert {epoch: factor(epoch) for epoch in factors} == pytest.approx(factors, rel=1e-9, abs=1e-20)


def test_xu_takes_the_first_best_epoch_of_the_mean_curve():
    curves = {"fold0": [1.0, 0.6, 0.8], "fold1": [0.0, 0.8, 0.6]}
    summaries = {
        name: {"metric": "accuracy", "history": [{"val_accuracy": v} for v in curve]} for name, curve in curves.items()
    }
    chosen = select(compose(["dataset=mutag", "protocol.folds=2"]), summaries)
    assert (chosen["epochs"], chosen["mean"], chosen["std"]) == ([2, 2], pytest.approx(0.7), pytest.approx(0.1))
