"""`metric=`: each score is its library's, and it makes the choices."""

import json
from functools import partial

import pandas as pd
import pytest
import torch
from scipy.stats import spearmanr
from sklearn import metrics
from torch_geometric.data import Data

import holder
from holder.config.compose import compose
from holder.data.schema import Task
from holder.runs.scores import sign
from holder.studies.sweeps import for_agents
from holder.training.build.datasets import load_data
from holder.training.tasks.base import objective_of

QUANTITIES = {
    "mae": metrics.mean_absolute_error,
    "rmse": metrics.root_mean_squared_error,
    "r2": metrics.r2_score,
    "spearman": lambda y, predicted: spearmanr(y, predicted).statistic,
}
CLASSES = {
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "f1": metrics.f1_score,
    "mcc": metrics.matthews_corrcoef,
}
RANKS = {"auroc": metrics.roc_auc_score, "ap": metrics.average_precision_score}
LABELS = {
    "regression": lambda values: values[:1],
    "two quantities": lambda values: values * torch.tensor([1.0, 100.0]),
    "binary": lambda values: (values[:1] > 0.2).long(),
    "multilabel": lambda values: (values > 0.2).float(),
    "multiclass": lambda values: torch.bucketize(values[:1], torch.tensor([-0.3, 0.3])),
}
SMALL = {"model": "gin", "width": 8, "depth": 1, "max_epochs": 4, "lr": 0.03, "fractions": [0.4, 0.3, 0.3]}


def graphs(kind, seed=0):
    generator = torch.Generator().manual_seed(seed)
    features, noise = torch.randn(100, 3, 2, generator=generator), torch.randn(100, 2, generator=generator)
    ys = map(LABELS[kind], features.mean(1) + 0.4 * noise)
    return [Data(x, torch.tensor([[0, 1], [1, 0]]), y=y[None]) for x, y in zip(features, ys, strict=True)]


def library_scores(kind, targets, table):
    """Every metric of the task, from the columns of predictions.csv."""

    def of(target):
        y, predicted = table[target], pd.to_numeric(table[f"predicted_{target}"])
        if kind in ("regression", "two quantities"):
            return {name: score(y, predicted) for name, score in QUANTITIES.items()}
        probabilities = table[[name for name in table if name.startswith(f"probability_{target}=")]].squeeze(axis=1)
        classes, ranks = dict(CLASSES), dict(RANKS)
        if kind == "multiclass":
            classes["f1"] = partial(metrics.f1_score, average="macro")
            ranks["auroc"] = partial(metrics.roc_auc_score, multi_class="ovr")
        found = {name: score(y, predicted) for name, score in classes.items()}
        return found | {name: score(y, probabilities) for name, score in ranks.items()}

    return pd.DataFrame(map(of, targets)).mean().to_dict()


@pytest.mark.parametrize(
    ("kind", "metric"),
    [
        ("regression", "spearman"),
        ("two quantities", "r2"),
        ("binary", "mcc"),
        ("multilabel", "f1"),
        ("multiclass", "ap"),
    ],
)
def test_each_metric_is_its_librarys_and_the_chosen_one_picks_the_epoch(kind, metric, tmp_path, capsys):
    model = holder.fit(graphs(kind), metric=metric, run_dir=tmp_path, **SMALL)
    result, table = model.result, pd.read_csv(tmp_path / "predictions.csv")
    expected = library_scores(kind, model.task.targets, table[table.split == "test"])
    assert result["metric"] == metric
    assert {metric: result["mean"], **result["other_metrics"]} == pytest.approx(expected, abs=1e-6)
    printed = capsys.readouterr().out
    assert all(name in printed for name in expected)

    curve = pd.read_csv(tmp_path / "metrics.csv")[f"val_{metric}"]
    assert curve[result["epochs"][0] - 1] == curve.max() == pytest.approx(result["validation"], abs=1e-6)

    new = graphs(kind, seed=1)
    table, evaluated = model.predict_table(new), model.evaluate(new)
    table[list(model.task.targets)] = torch.cat([graph.y for graph in new]).numpy()
    expected = library_scores(kind, model.task.targets, table)
    assert {metric: evaluated["mean"], **evaluated["other_metrics"]} == pytest.approx(expected, abs=1e-6)


def test_the_metric_picks_the_candidate_of_a_benchmark(tiny, tmp_path):
    sweep = tmp_path / "rates.yaml"
    sweep.write_text("{method: grid, parameters: {optimizer.lr: {values: [0.0001, 0.01]}}}")
    result = holder.train(*tiny, "metric=auroc", f"protocol.search={sweep}", f"run_dir={tmp_path / 'run'}").result
    fits = [json.loads(path.read_text()) for path in tmp_path.glob("run/fits/*/fit.json")]
    assert [fit["metric"] for fit in fits] == ["auroc", "auroc"]
    assert result["validation"] == max(fit["scores"]["val"] for fit in fits)


def test_two_logits_score_as_their_difference_does():
    outputs, y = torch.randn(40, 2, generator=torch.Generator().manual_seed(0)), torch.arange(40) % 3 // 2
    for metric in (*CLASSES, *RANKS):
        two, one = (objective_of(Task(kind, metric, ("y",), (("0", "1"),))) for kind in ("multiclass", "binary"))
        assert two.score(outputs, y) == pytest.approx(one.score(outputs.diff(), y[:, None].float()))


def test_what_labels_leave_undefined_is_refused_or_left_out():
    objective, outputs = objective_of(Task("regression", "spearman", ("y",))), torch.zeros(3, 1)
    assert objective.score(outputs, torch.arange(3.0)[:, None]) == 0
    assert objective.other_scores([(outputs, torch.ones(3, 1))]) == {"mae": 1, "rmse": 1}
    with pytest.raises(holder.HolderError, match="spearman is undefined"):
        objective.score(outputs, torch.ones(3, 1))


@pytest.mark.parametrize(
    ("kind", "metric", "message"),
    [
        ("regression", "auroc", "metric=auroc does not suit this regression task. Choose from mae, rmse, r2, spearman"),
        ("binary", "r2", "metric=r2 does not suit this binary task"),
        ("binary", "auc", "auroc"),
    ],
)
def test_an_unsuitable_metric_is_refused_before_a_folder_is_made(kind, metric, message, tmp_path):
    with pytest.raises(holder.HolderError, match=message):
        holder.fit(graphs(kind), metric=metric, run_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_only_errors_are_minimised(tmp_path):
    assert [name for name in (*QUANTITIES, *CLASSES, *RANKS) if sign(name) < 0] == ["mae", "rmse"]
    torch.save(graphs("regression"), tmp_path / "graphs.pt")
    sweep = {"metric": {"name": "validation_score"}, "parameters": {"seed": {"values": [0]}}}
    data = ["dataset=file", f"dataset.path={tmp_path / 'graphs.pt'}"]
    goals = [for_agents(sweep, [*data, f"metric={name}"])["metric"]["goal"] for name in ("mae", "r2")]
    assert goals == ["minimize", "maximize"]


def test_a_benchmark_takes_the_same_metric_by_name_and_as_a_file(mirror):
    def metric(*overrides):
        return load_data(compose(overrides)).dataset.task.metric

    file = "dataset=file", f"dataset.path={mirror / 'MUTAG.zip'}"
    assert metric("dataset=mutag") == metric(*file, "metric=accuracy") == "accuracy"
    assert metric("dataset=mutag", "metric=auroc") == metric(*file) == "auroc"
