"""Each recipe of Tables 3 to 5 computes what the authors' own model computes.

The mirror's reference/ holds their numbers for one batch of six real graphs, in float64, with weights that follow from
each tensor's name and shape. docs/reference/paper-and-code.md gives the method.
"""

import json
import zlib
from dataclasses import replace

import numpy as np
import pytest
import torch

from holder.config.compose import compose
from holder.training.build.datasets import load_data
from holder.training.build.models import build_model, make_data_spec
from holder.training.tasks.base import objective_of

OURS = ("sortmpnn", "adaptmpnn")
RECIPES = {
    **{
        f"table{table}-{model}-{dataset}": [f"dataset={dataset}", f"model={model}"]
        for table, datasets in ((3, ["mutag", "proteins", "ptc", "nci1", "nci109"]), (4, ["peptides_func"]))
        for dataset in datasets
        for model in OURS
    },
    **{
        f"table5-{architecture}-{model}-{policy}": [
            *("dataset=zinc_esan", f"model={model}", f"esan.architecture={architecture}", f"esan.policy={policy}")
        ]
        for architecture in ("ds", "dss")
        for model in (*OURS, "gin")
        for policy in ("edge_deleted", "node_deleted", "ego", "ego_plus")
    },
}
SEEDS = 20  # as in the reference's initial_rms


@pytest.fixture
def recipe(mirror):
    """Gives the authors' numbers for a recipe, a function that builds our model, the batch and the task."""

    def load(name, *overrides):
        theirs = dict(np.load(mirror / "reference" / f"{name}.npz"))
        graphs = json.loads((mirror / "reference" / "index.json").read_text())[f"{name}.npz"]["graphs"]
        config = compose([*RECIPES[name], *overrides])
        dataset = load_data(replace(config, encoding=replace(config.encoding, kind=None))).dataset
        batch = dataset.store.cut(graphs)
        if "encoding" in theirs:  # ours differs by 1e-7, which reorders values that are almost tied
            batch = batch.with_columns("node", encoding=torch.from_numpy(theirs["encoding"]).double())
        if batch.x.is_floating_point():
            batch = batch.with_columns(x=batch.x.double())
        data_spec = make_data_spec(config, dataset)
        return theirs, lambda: build_model(config, data_spec), batch, objective_of(dataset.task)

    return load


def agreed_values(name, shape):
    generator, last = np.random.default_rng(zlib.crc32(name.encode())), name.rpartition(".")[2]
    if last == "t":
        return generator.random(shape)
    if last == "running_var" or name.endswith("norm.weight"):
        return 0.5 + generator.random(shape)
    if last in ("collapse_weight", "mix_weight"):
        return generator.standard_normal(shape) / shape[0]
    return generator.standard_normal(shape) * (shape[1] ** -0.5 if len(shape) == 2 else 0.2)


def largest_difference(theirs, build, batch, objective):
    """Over the outputs in both modes, the loss and the norm of each parameter's gradient, all relative."""
    model = build().double()
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            tensor.copy_(torch.as_tensor(agreed_values(name, tuple(tensor.shape))))
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    ours = {"eval_output": batch.feed(model.eval()), "train_output": batch.feed(model.train())}
    y = batch.y.double() if batch.y.is_floating_point() else batch.y
    ours["loss"] = objective.loss(ours["train_output"], y).mean()
    ours["loss"].backward()

    parameters = dict(model.named_parameters())
    assert sorted(parameters) == theirs["names"].tolist()
    norms = np.array([float(parameters[name].grad.norm()) for name in theirs["names"]])
    floor = 1e-6 * np.linalg.norm(theirs["gradient_norms"])  # before a batch norm, a bias's gradient is rounding alone
    differences = [
        abs(value.detach().numpy() - theirs[key]).max() / abs(theirs[key]).max() for key, value in ours.items()
    ]
    return np.max([*differences, *abs(norms - theirs["gradient_norms"]) / np.maximum(theirs["gradient_norms"], floor)])


def wrongly_scaled(theirs, build):
    """The parameters whose initial size differs from the authors' by more than the noise of their few values."""
    squares = []
    for seed in range(SEEDS):
        torch.manual_seed(seed)
        parameters = dict(build().requires_grad_(False).named_parameters())
        squares.append([float(parameters[name].square().mean()) for name in theirs["names"]])
    sizes = np.array([parameters[name].numel() for name in theirs["names"]])
    # The root mean square of n normal values has the relative deviation 1/√(2n). Allow four, of the difference of two.
    allowed = (0.01 + 4 / np.sqrt(SEEDS * sizes)) * theirs["initial_rms"]
    return theirs["names"][~(abs(np.sqrt(np.mean(squares, axis=0)) - theirs["initial_rms"]) <= allowed)].tolist()


def test_every_reference_file_has_its_recipe(mirror):
    assert sorted(path.stem for path in (mirror / "reference").glob("*.npz")) == sorted(RECIPES)


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_is_the_authors_model(name, recipe):
    theirs, build, batch, objective = recipe(name)
    assert largest_difference(theirs, build, batch, objective) < 1e-6
    assert wrongly_scaled(theirs, build) == []


def test_other_ego_nets_are_noticed(recipe):
    assert largest_difference(*recipe("table5-ds-sortmpnn-ego", "esan.hops=2")) > 1e-2


def test_small_initial_embeddings_are_noticed(recipe):
    theirs, build, *_ = recipe("table5-ds-sortmpnn-ego", "model.embedding_init=xavier")
    assert "encoder.weight" in wrongly_scaled(theirs, build)
