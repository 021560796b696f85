"""The published counts, less the parameters that the authors' models never use, through the command line's configs."""

import pytest
import torch

from holder.config.compose import compose
from holder.data.schema import Features, Task
from holder.nn.models.gcn_plus import GCNPlus
from holder.studies.measurements.peptides import allocated, parameters
from holder.training.build.data_spec import DataSpec
from holder.training.build.models import build_model, count_parameters


@pytest.mark.parametrize(
    ("model", "dataset", "count"),
    [
        ("sortmpnn", "func", 438_270),
        ("adaptmpnn", "func", 478_054),
        ("sortmpnn", "struct", 493_857),
        ("adaptmpnn", "struct", 478_812),
        ("gcn", "func", 485_741 - 13 * 235),
        ("gcn", "struct", 488_061 - 13 * 235),
        ("gine", "func", 490_966),
        ("gine", "struct", 492_301),
        # Nothing reads the edge states of the last layer, so they have no batch norm.
        ("gatedgcn", "func", 492_521 - 2 * 95),
        ("gatedgcn", "struct", 445_051 - 2 * 100),
    ],
)
def test_table4(model, dataset, count):
    assert allocated(compose([f"model={model}", f"dataset=peptides_{dataset}"])) == count


def test_gcn_plus_is_the_published_network():
    assert allocated(compose(["model=gcn", "dataset=peptides_func", "recipe=gcn_plus"])) == 507_351
    conv, x, bonds = GCNPlus(1, 1, 1), torch.tensor([[1.0], [2.0], [-3.0]]), torch.tensor([[0.5], [1.0]])
    conv.load_state_dict({"linear.weight": torch.tensor([[2.0]]), "bias": torch.tensor([0.25])})
    assert conv(x, torch.tensor([[1, 2], [0, 0]]), bonds)[0].flatten().tolist() == [4.75, 0.25, 0.25]


@pytest.mark.parametrize(
    ("model", "counts"),
    [
        ("sortmpnn", [922, 6718, 24942, 47328, 95970, 494970]),
        ("adaptmpnn", [982, 6781, 24381, 49308, 98688]),
        ("gcn", [915, 6821, 24255, 48851, 98451]),
    ],
)
def test_table6(model, counts):
    for budget, count in zip(["1k", "7k", "25k", "50k", "100k", "released"], counts, strict=False):
        assert parameters(None, 0, model, budget)["data"]["with_unused"] == count


@pytest.mark.parametrize(
    ("architecture", "model", "counts"),
    [
        ("ds", "sortmpnn", (91525, 91833)),
        ("dss", "sortmpnn", (95356, 95912)),
        ("ds", "adaptmpnn", (96565, 96843)),
        ("dss", "adaptmpnn", (91957, 92513)),
        ("ds", "gin", (95621, 95949)),
        ("dss", "gin", (80457, 80729)),
    ],
)
def test_table5(architecture, model, counts):
    atoms, bonds = Features("categorical", 1, (21,)), Features("categorical", 1, (4,))
    for policy, count in zip(["ego", "ego_plus"], counts, strict=True):
        config = compose(
            [f"model={model}", "dataset=zinc_esan", f"esan.architecture={architecture}", f"esan.policy={policy}"]
        )
        data_spec = DataSpec(Task("regression", "mae", ("y",)), atoms, bonds, 4, 37, config.model.width)
        assert count_parameters(build_model(config, data_spec)) == count
