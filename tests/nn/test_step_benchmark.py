import pytest
import torch

from holder.nn.blocks.linear import Linear
from scripts.bench_steps import measure, products_of
from scripts.step_models import WORKLOADS, StockDSGIN, StockGCN, peptides_adapt, peptides_sort, zinc_gin, zinc_sort


@pytest.mark.parametrize(
    ("build", "parameters"),
    [
        (peptides_sort, 438270),
        (peptides_adapt, 478054),
        (StockGCN, 482686),
        (zinc_sort, 91525),
        (zinc_gin, 95621),
        (StockDSGIN, 95621),
    ],
)
def test_the_benchmark_times_the_published_models(build, parameters):
    assert sum(parameter.numel() for parameter in build().parameters()) == parameters


@pytest.mark.parametrize("rows", [7, 20_000])
def test_each_product_of_a_step_is_replayed_once(rows):
    layer, x = Linear(64, 64), torch.ones(rows, 64, requires_grad=True)
    assert products_of(lambda: layer(x).sum().backward())() == 3


def test_a_quick_run_gives_a_row_for_each_model():
    rows = measure(WORKLOADS["NCI1"], torch.device("cpu"), quick=True)
    assert [row.split("|")[2].strip() for row in rows] == ["PyG GIN 5×64", "Sort 5×64", "Adapt 5×32"]
