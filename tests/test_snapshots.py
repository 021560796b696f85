"""What a refactoring must not change: trials' identities, seeded weights and loss curves.

tests/stored/snapshots.json holds what `take` gives with the code of cd73050. Never make it with later code: a
difference means that stored records or checkpoints no longer belong to their commands.
"""

import hashlib
import json
from pathlib import Path

import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from holder.config.compose import compose
from holder.config.identity import key_of, settings_of
from holder.runs.fits import fits_of
from holder.runs.folder import RunFolder
from holder.training.build.datasets import load_data
from holder.training.build.models import build_model, make_data_spec
from holder.training.experiment import train_fit

STORED = Path(__file__).parent / "stored"
TREES = "dataset=eps_trees dataset.height=3 dataset.pairs=10 shuffle=true"
RELEASED = "dataset.repeats=null dataset.scale_features=false dataset.mask_unseen=false model.sum_norm=false"
MOLECULES = f"dataset=file dataset.path={STORED / 'molecules.csv'} dataset.targets=[size] {RELEASED}"
PAIRS = "dataset=alignment dataset.nodes=10 dataset.train_pairs=8 dataset.val_pairs=2 dataset.test_pairs=2"
STACKS = "sortmpnn adaptmpnn relumpnn smoothmpnn fswmpnn gin gine gcn gat graphsage gatedgcn edge_free"
CASES = {
    **{name: f"{MOLECULES} model={name}" for name in STACKS.split()},
    **{f"{name} on trees": f"{TREES} model={name}" for name in ("sortmpnn", "adaptmpnn", "smoothmpnn", "gin", "lgnn")},
    **{name: f"{PAIRS} model={name}" for name in ("fgnn", "mgnn")},
    "iterative blank": f"{TREES} blank_method=iterative combine=ltsum model.width=16 model.dropout=0.1",
    "other readout": f"{MOLECULES} model=adaptmpnn model.readout=sort",
    "two activations": f"{MOLECULES} model=smoothmpnn aggregation.activation=tanh",
    "plain aggregation": f"{MOLECULES} model=mpnn aggregation=max",
    "PyG aggregation": f"{MOLECULES} model=mpnn aggregation=torch_geometric.nn.aggr.SoftmaxAggregation",
    "rwse": f"{MOLECULES} encoding.kind=rwse encoding.width=2",
    "budget": f"{MOLECULES} model.budget=5000",
    "DS sort": f"{MOLECULES} esan.policy=ego model.edge_features=per_layer",
    "DSS adapt": f"{MOLECULES} model=adaptmpnn esan.policy=node_deleted esan.architecture=dss",
    "DS gin": f"{MOLECULES} model=gine esan.policy=ego_plus",
}
SMALL = "model.width=8 model.depth=2 batch_size=8 trainer.max_epochs=2 optimizer.lr=0.001 trainer.accelerator=cpu"


def ignore_rounding_noise(optimizer, *_):
    """A bias before a batch norm has a gradient of zero, up to rounding that depends on the processor.

    With its usual eps, Adam turns that noise into a full step, which moves the validation loss by several percent.
    """
    for group in optimizer.param_groups:
        group["eps"] = 1e-3


def take(case, run_dir):
    config = compose([*SMALL.split(), *CASES[case].split(), f"run_dir={run_dir}"], reuse=True)
    data, folder = load_data(config), RunFolder(run_dir)
    torch.manual_seed(0)
    state = build_model(config, make_data_spec(config, data.dataset)).state_dict()
    shapes = repr([(name, list(value.shape)) for name, value in state.items()])
    weights = torch.cat([value.double().flatten() for value in state.values()])
    with register_optimizer_step_pre_hook(ignore_rounding_noise):
        train_fit(config, folder, fits_of(config)["holdout"], data, lambda message: None)
    history = json.loads((folder.fit_dir("holdout") / "fit.json").read_text())["history"]
    return {
        "identity": key_of(settings_of(config), {}),
        "names and shapes": hashlib.sha256(shapes.encode()).hexdigest()[:12],
        "weights": float(weights @ torch.arange(len(weights)).double().sin()),
        "losses": [row[key] for row in history for key in ("train_loss", "val_loss")],
    }


@pytest.mark.parametrize("case", CASES)
def test_a_model_starts_and_trains_as_in_the_release(case, tmp_path):
    then, now = json.loads((STORED / "snapshots.json").read_text())[case], take(case, tmp_path)
    assert (now["identity"], now["names and shapes"]) == (then["identity"], then["names and shapes"])
    assert now["weights"] == pytest.approx(then["weights"], abs=1e-4)
    assert now["losses"] == pytest.approx(then["losses"], rel=1e-4)
