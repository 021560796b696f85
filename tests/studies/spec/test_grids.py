import pytest
import torch

from holder.config.compose import compose
from holder.config.study.file import read_study
from holder.studies.reproduction import Reproduction
from holder.support.errors import HolderError
from holder.training.build.datasets import load_data
from holder.training.build.models import build_model, count_parameters, make_data_spec


@pytest.fixture
def planned(tmp_path):
    def planned(text):
        (tmp_path / "study.yaml").write_text(text)
        return Reproduction(read_study(str(tmp_path / "study.yaml")), tmp_path / "out")

    return planned


def test_a_grid_drops_and_counts_meaningless_cells_and_runs_equivalent_ones_once(planned):
    study = planned("recipe: common\ngrid: {model: [sortmpnn, gin], blank_method: [zero, iterative]}")
    assert {plan.cell.row: plan.cell.same_as for plan in study.plans} == {
        "sortmpnn blank_method=zero": None,
        "sortmpnn blank_method=iterative": "sortmpnn blank_method=zero",
        "gin": None,
    }
    assert len({trial.key for trial in study.trials.values()}) == 2
    assert "dropped from the grid: 1. blank_method has no meaning for model=gin" in study.remarks()[0]


def test_a_meaningless_cell_outside_a_grid_is_an_error(planned):
    with pytest.raises(HolderError, match=r"In the cell G/score.*combine=ltsum has no meaning"):
        planned("rows: {S: {model.depth: [1, 2]}, G: {model: gin, combine: ltsum}}")


@pytest.mark.parametrize("extra", ["model.depth=2", "aggregation.bias=true", "model.activation=sigmoid"])
def test_cells_are_marked_equivalent_exactly_when_their_models_agree(planned, extra):
    study = planned(f"settings: recipe=common {extra}\ngrid: {{blank_method: [zero, iterative]}}")
    outputs = []
    for blank in ("zero", "iterative"):
        config = compose(["recipe=common", extra, f"blank_method={blank}"])
        torch.manual_seed(0)
        model = build_model(config, make_data_spec(config, load_data(config).dataset))
        outputs.append(model.eval()(torch.ones(3, 1), torch.tensor([[0, 1], [1, 0]])))
    assert torch.allclose(*outputs) == (study.plans[1].cell.same_as is not None) == (extra == "model.depth=2")


def test_every_model_searches_equally_many_distinct_settings_that_it_reads(planned):
    space = "optimizer.lr: [1e-3, 3e-3, 1e-2], aggregation.collapse: [matrix, vector]"
    study = planned(f"rows: [sortmpnn, gin]\nsearch: {{trials: 3, {space}}}")
    sort, gin = (plan.trials[0].config.protocol.candidates for plan in study.plans)
    assert len({repr(point) for point in sort}) == 3 and "aggregation.collapse" in sort[0]
    assert sorted(point.pop("optimizer.lr") for point in gin) == [0.001, 0.003, 0.01] and not any(gin)
    with pytest.raises(HolderError, match=r"sortmpnn/score would try 6 settings and gin/score only 3"):
        planned(f"rows: [sortmpnn, gin]\nsearch: {{{space}}}")


@pytest.mark.parametrize("search", ["2", "space.yaml", "{file: space.yaml, trials: 2}"])
def test_a_search_is_a_count_or_a_sweep_file_and_spares_what_a_row_fixes(planned, tmp_path, search):
    parameters = "{dataset: {value: ptc}, model.depth: {values: [1, 2]}, optimizer.lr: {min: 0.001, max: 0.01}}"
    (tmp_path / "space.yaml").write_text(f"method: random\nrun_cap: 2\nparameters: {parameters}")
    (plan,) = planned(f"rows: [model=gin model.depth=7]\nsearch: {search}").plans
    points = plan.trials[0].config.protocol.candidates
    assert len(points) == 2 and all("optimizer.lr" in point and "model.depth" not in point for point in points)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("search: [1]", "`search` must be"),
        ("search: 0", "above 0"),
        ("search: {dataset: [mutag, ptc]}", "cannot vary 'dataset'"),
        ("search: {model.dept: [1, 2]}", "Did you mean 'model.depth'"),
        ("search: {model.depth: [1, 2]}\nsettings: {model.depth: 3}", "in `settings` and in `search`"),
    ],
)
def test_a_malformed_search(planned, text, message):
    with pytest.raises(HolderError, match=message):
        planned(f"rows: [gin]\n{text}")


@pytest.mark.parametrize(
    ("second", "reason"), [("protocol.split_seed=5", "different splits"), ("protocol=nested", "different protocols")]
)
def test_rows_that_would_not_share_splits_are_refused_before_they_run(planned, second, reason):
    text = f"dataset: mutag\nrows: [model=gin, model=gcn {second}]"
    with pytest.raises(HolderError, match=reason):
        planned(text)
    assert len(planned(f"{text}\nbaseline: false").trials) == 2


@pytest.mark.parametrize("dataset", ["mutag", "peptides_func", "zinc"])
def test_the_common_recipe_leaves_models_only_their_convolutions(dataset):
    sort, gine = (compose([f"model={model}", f"dataset={dataset}", "recipe=common"]) for model in ("sortmpnn", "gine"))
    differing = {key for key, value in vars(sort.model).items() if value != getattr(gine.model, key)}
    assert differing == {"name", "layer", "mlp_norm"}
    assert all(getattr(sort, key) == getattr(gine, key) for key in ("encoding", "optimizer", "schedule", "trainer"))


@pytest.mark.parametrize(
    "choice",
    [
        "recipe=common model=fswmpnn",
        "recipe=common model=gat",
        "recipe=common model=fgnn",
        "recipe=gcn_plus model=gcn",
        "recipe=gcn_plus model=sortmpnn",
        "recipe=gcn_plus model=mpnn aggregation=torch_geometric.nn.aggr.SoftmaxAggregation",
    ],
)
def test_a_budget_gives_the_largest_width_within_it(choice):
    config = compose([*choice.split(), "model.budget=20000", "dataset.pairs=10"])
    dataset = load_data(config).dataset
    config.model.width, config.model.budget = make_data_spec(config, dataset).width, None
    within = count_parameters(build_model(config, make_data_spec(config, dataset)))
    config.model.width += 1
    assert within <= 20000 < count_parameters(build_model(config, make_data_spec(config, dataset)))
