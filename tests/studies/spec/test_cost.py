import pytest

from holder.config.compose import compose
from holder.studies.spec.cost import estimate
from holder.studies.spec.trials import training_trial


def hours(*overrides):
    return estimate(training_trial(compose(["model=sortmpnn", "dataset=zinc_esan", *overrides]))) / 3600


@pytest.mark.parametrize(
    ("overrides", "epoch_seconds"),
    [
        (["esan.policy=ego"], 10.4),
        (["esan.policy=node_deleted"], 16.3),
        (["esan.policy=ego", "share_trees=false"], 21.0),
        (["esan.policy=node_deleted", "share_trees=false"], 46.1),
        (["esan.policy=ego", "esan.architecture=dss"], 16.7),
        (["esan.policy=ego", "esan.architecture=dss", "model=gin"], 14.9),
        (["esan.policy=node_deleted", "esan.architecture=dss"], 21.6),
    ],
)
def test_the_estimate_for_esan_is_within_twice_the_measured_epochs(overrides, epoch_seconds):
    assert 0.5 < hours(*overrides) / (400 * epoch_seconds / 3600) < 2


@pytest.mark.parametrize("architecture", ["ds", "dss"])
def test_shared_trees_lower_the_estimate(architecture):
    ego, deleted = ([f"esan.architecture={architecture}", f"esan.policy={name}"] for name in ("ego", "node_deleted"))
    assert hours(*ego) < hours(*deleted) < hours(*deleted, "share_trees=false")
