"""A `Fit` owns all that it needs, and leaves the process as it found it."""

import os
from functools import partial
from pathlib import Path

import pytest
import torch

import holder
from holder.config.compose import compose
from holder.runs.fits import fits_of
from holder.training.build.datasets import load_data
from holder.training.build.optimizers import make_loss
from holder.training.experiment import new_fit
from tests.tape import Tape, as_on_a_gpu

RANDOM = ["model.dropout=0.3", "model.norm=batch", "schedule.name=cosine", "schedule.warmup=1"]


def started(*overrides):
    config = compose(list(overrides))
    fit = new_fit(config, fits_of(config)["holdout"], load_data(config).dataset)
    fit.start(torch.device("cpu"))
    return fit


def steps(fit):
    """The loop in the docstring of training/fit.py, which pauses after each batch."""
    while not fit.is_finished:
        fit.begin_epoch()
        fit.model.train()
        yield from map(fit.train_on, fit.training)
        fit.model.eval()
        yield from map(fit.validate_on, fit.validation)
        fit.end_epoch()


def weights(run_dir):
    return torch.load(run_dir / "fits/holdout/last.ckpt", weights_only=True)["state_dict"]


def test_two_fits_in_turn_end_as_each_does_alone_under_lightning(tiny, tmp_path):
    settings = [[*tiny, *RANDOM, "seed=0"], [*tiny, *RANDOM, "seed=1", "model=adaptmpnn"]]
    before = torch.get_rng_state()
    fits = [started(*each) for each in settings]
    assert len(list(zip(*map(steps, fits), strict=True))) == 15
    assert torch.equal(torch.get_rng_state(), before)
    for number, (fit, each) in enumerate(zip(fits, settings, strict=True)):
        holder.train(*each, run_dir=tmp_path / str(number))
        torch.testing.assert_close(fit.state()["state_dict"], weights(tmp_path / str(number)), rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), before)


def test_two_accumulated_batches_are_one_of_twice_the_size(tiny, tmp_path):
    tiny += ["optimizer.name=sgd", "optimizer.lr=1e-4", "trainer.gradient_clip_val=1"]
    holder.train(*tiny, batch_size=16, run_dir=tmp_path / "whole")
    holder.train(*tiny, batch_size=8, accumulate_grad_batches=2, run_dir=tmp_path / "halves")
    holder.train(*tiny, batch_size=8, run_dir=tmp_path / "small")
    torch.testing.assert_close(weights(tmp_path / "halves"), weights(tmp_path / "whole"), rtol=0, atol=1e-6)
    with pytest.raises(AssertionError):
        torch.testing.assert_close(weights(tmp_path / "small"), weights(tmp_path / "whole"), rtol=0, atol=1e-6)


def test_a_scaled_loss_is_unscaled_before_clipping_and_its_scale_is_saved(tiny, tmp_path, monkeypatch):
    """Only a GPU scales the loss, so a CPU is made to. A power of two changes no digit."""
    tiny += ["trainer.precision=16-mixed", "trainer.gradient_clip_val=1", "optimizer.name=sgd"]
    holder.train(*tiny, run_dir=tmp_path / "plain")
    scaler = partial(torch.amp.GradScaler, init_scale=1024)
    monkeypatch.setattr(torch.amp, "GradScaler", lambda device, enabled: scaler(device))
    holder.train(*tiny, run_dir=tmp_path / "scaled")
    torch.testing.assert_close(weights(tmp_path / "scaled"), weights(tmp_path / "plain"))
    assert torch.load(tmp_path / "scaled/fits/holdout/last.ckpt", weights_only=True)["precision"]["scale"] == 1024


def test_an_optimiser_that_evaluates_the_loss_again_trains(tiny):
    fit = started(*tiny, "optimizer.name=lbfgs", "optimizer.options.max_iter=3", "batch_size=32", "model.norm=batch")
    list(steps(fit))
    assert fit.history[-1]["train_loss"] < fit.history[0]["train_loss"]


def test_callbacks_see_each_step_and_count_epochs_on_after_a_break(tiny, own_module):
    own_module(
        "watching",
        """
        import pytorch_lightning
        SEEN = []

        class Watch(pytorch_lightning.Callback):
            def on_after_backward(self, trainer, module):
                SEEN.append((trainer.current_epoch, trainer.max_epochs, "backward"))
            def on_before_optimizer_step(self, trainer, module, optimizer):
                SEEN.append((trainer.current_epoch, trainer.max_epochs, "step"))
        """,
    )
    for epochs in (1, 2):
        holder.train(*tiny, "+callbacks.own._target_=watching.Watch", batch_size=32, max_epochs=epochs, run_dir="run")
    assert __import__("watching").SEEN == [(0, 1, "backward"), (0, 1, "step"), (1, 2, "backward"), (1, 2, "step")]


def test_a_weighted_loss_keeps_its_weights_on_each_device():
    def weighted(outputs, y, weight):
        used.append(weight)
        return outputs * weight

    used, name = [], holder.config.user_classes.path_of(weighted)
    loss = make_loss(compose([f"loss.name={name}", "loss.options.weight=[2.0]"]))
    for device in ("meta", "cpu", "meta"):
        loss(torch.ones(1, device=device), torch.ones(1, device=device))
    assert [weight.device.type for weight in used] == ["meta", "cpu", "meta"] and used[0] is used[2]


@pytest.mark.parametrize(("callers", "setting"), [(True, False), (False, True)])
def test_the_callers_choice_of_deterministic_algorithms_stays(callers, setting, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    torch.use_deterministic_algorithms(callers)
    try:
        holder.train(*tiny, deterministic=setting, max_epochs=1, run_dir=tmp_path)
        assert torch.are_deterministic_algorithms_enabled() == callers
    finally:
        torch.use_deterministic_algorithms(False)


def test_a_lone_fit_sends_nothing_to_the_callers_process_group(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.distributed.init_process_group("gloo", f"file://{tmp_path / 'group'}", rank=0, world_size=1)
    try:
        monkeypatch.setattr(torch.distributed, "all_gather_object", lambda *_: pytest.fail("it used the group"))
        assert holder.train(*tiny, max_epochs=1, run_dir=tmp_path / "run").result["epochs"] == [1]
    finally:
        torch.distributed.destroy_process_group()


@pytest.mark.parametrize("model", ["sortmpnn", "adaptmpnn", "gine"])
def test_validation_never_waits_for_the_device(model):
    molecules = Path(__file__).parents[1] / "stored" / "molecules.csv"
    fit = started("dataset=file", f"dataset.path={molecules}", "dataset.targets=[size]", f"model={model}")
    fit.begin_epoch()
    fit.model.eval()
    own, tape = next(iter(fit.validation)), Tape()
    assert len(own.batch.x)  # cut now, by numbers that stay on the CPU
    with as_on_a_gpu():
        tape.record(lambda: fit.validate_on(own))
    assert tape.calls and tape.waits == []


@pytest.mark.parametrize(("name", "own"), [("WeightAveraging", {}), ("StochasticWeightAveraging", {"swa_lrs": 0.1})])
def test_a_callback_that_averages_weights_is_refused(tiny, name, own):
    settings = {"_target_": f"pytorch_lightning.callbacks.{name}", **own}
    with pytest.raises(holder.HolderError, match="averages weights"):
        holder.train(*tiny, *(f"+callbacks.mean.{key}={value}" for key, value in settings.items()), run_dir="run")
