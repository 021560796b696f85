"""Second derivatives, torch.func, compilation and autocast through whole models, with the fast paths switched on."""

import copy
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch.func import functional_call, grad, jvp, vmap

from holder import nn as ours
from holder.kernels import products
from holder.kernels.products import tiles
from holder.nn.fast import conditions, whole_layers
from holder.nn.models.baselines import BASELINES

NORMED = {"norm": "batch", "activation": "tanh", "residual": True, "dropout": 0.25}
SORT = partial(ours.SortMPNN, max_degree=3, max_nodes=5, bias=True)
SORTS = ours.multiset_conv(ours.aggregation_factory(ours.SortAggregation, 3))
BAGS = partial(ours.ESAN, hops=1, set_channels=3, norm="batch", activation="tanh", jumping_knowledge="sum")
MODELS = {
    "sort": partial(SORT, **NORMED),
    "sort, whole layers": partial(SORT, blank="iterative", combine="ltsum", dropout=0.25),
    "adapt": partial(ours.AdaptMPNN, clamp=False, **NORMED),
    "adapt, whole layers": partial(ours.AdaptMPNN, clamp=False, combine="linear_combination"),
    "relu": ours.ReluMPNN,
    "smooth": partial(ours.SmoothMPNN, norm="batch"),
    "fsw": partial(ours.FSWMPNN, **NORMED),
    **{name: partial(ours.Baseline, name, **NORMED) for name in BASELINES},
    "pna": partial(ours.Baseline, "pna", deg=torch.tensor([1, 4, 3]), **NORMED),
    "virtual node": partial(ours.Baseline, "gin", virtual_node=True, **NORMED),
    "ds": partial(BAGS, conv=SORTS, policy="ego_plus"),
    "dss": partial(BAGS, conv=ours.baseline_conv("gin", mlp_activation="tanh"), architecture="dss"),
    "ds, shared trees": partial(BAGS, conv=SORTS, policy="node_deleted"),
    "dss, shared trees": partial(BAGS, conv=SORTS, architecture="dss"),
}
FUSED = ["sort", "sort, whole layers", "adapt, whole layers", "gin", "ds", "dss, shared trees"]
EDGES = torch.tensor([[0, 1, 1, 2, 2, 3, 1, 3, 5, 6, 6, 7, 8, 9], [1, 0, 2, 1, 3, 2, 3, 1, 6, 5, 7, 6, 9, 8]])
BATCH = torch.tensor([0, 0, 0, 0, 0, 1, 1, 1, 2, 2])


@pytest.fixture(autouse=True)
def fast_paths(monkeypatch):
    monkeypatch.setattr(conditions, "FUSE_FROM", 20)
    monkeypatch.setattr(whole_layers, "MIN_ENTRIES", 20)
    # The tiles take neither float64 nor such small matrices, so torch stands in for them under their autograd function.
    monkeypatch.setattr(products, "_tiles_pay", lambda rows, *_: rows > 4)
    monkeypatch.setattr(tiles, "products", lambda xs, ws, bias: F.linear(torch.cat(xs, 1), torch.cat(ws, 1), bias))
    monkeypatch.setattr(tiles, "parameter_gradients", lambda g, x, biased: (g.T @ x, g.sum(0) if biased else None))
    torch.manual_seed(0)


def build(name, dtype=torch.float64):
    """A model, and its loss as a function of x and the parameters, which draws the same dropout masks each time."""
    backbone = MODELS[name](3, 16 if "whole" in name else 4, 2)
    model = ours.GraphPredictor(backbone, ours.Head(backbone.out_channels, 2), share_trees="shared" in name).to(dtype)
    for key, parameter in model.named_parameters():
        if key.endswith("blank"):  # at 0 it ties with other zeros
            torch.nn.init.normal_(parameter)

    def run(x, *parameters):
        torch.default_generator.manual_seed(1)
        named = dict(zip(dict(model.named_parameters()), parameters, strict=False))
        return functional_call(model, named, (x, EDGES, BATCH), {"batch_size": 3}).sin()

    return model, run, torch.randn(len(BATCH), 3, dtype=dtype, requires_grad=True)


@pytest.mark.parametrize("name", MODELS)
def test_second_derivatives_are_right(name):
    model, run, x = build(name)
    inputs = x, *model.parameters()
    plain, recorded = (torch.autograd.grad(run(x).sum(), inputs, create_graph=flag) for flag in (False, True))
    torch.testing.assert_close(recorded, plain)

    def moved(x, step):  # along one direction for all parameters, which keeps the check cheap
        return run(x, *(p.detach() + step * d for p, d in zip(model.parameters(), directions, strict=True)))

    directions = [torch.randn_like(parameter) for parameter in model.parameters()]
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):  # torch's fused one has no such derivative
        assert torch.autograd.gradgradcheck(moved, (x, x.new_zeros(()).requires_grad_()), eps=1e-7, fast_mode=True)


@pytest.mark.parametrize("name", FUSED)
def test_torch_func_agrees_with_autograd(name):
    model, run, x = build(name)
    model.eval()
    (expected,), direction = torch.autograd.grad(run(x).sum(), x), torch.randn_like(x)
    torch.testing.assert_close(grad(lambda x: run(x).sum())(x), expected)
    torch.testing.assert_close(jvp(lambda x: run(x).sum(), (x,), (direction,))[1], (expected * direction).sum())
    torch.testing.assert_close(vmap(run)(torch.stack([x, direction])), torch.stack([run(x), run(direction)]))
    jacobians = (torch.autograd.functional.jacobian(run, x, vectorize=flag) for flag in (True, False))
    torch.testing.assert_close(*jacobians)


@pytest.mark.parametrize("name", FUSED)
def test_bfloat16_autocast_is_close(name):
    model, _, x = build(name, torch.float32)
    expected = model.eval()(x, EDGES, BATCH)
    with torch.autocast("cpu"):
        found = model(x, EDGES, BATCH)
        model.train()(x, EDGES, BATCH).float().sum().backward()
    assert (found - expected).norm() < 0.05 * expected.norm()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize(
    ("name", "whole"), [("sort", True), ("adapt, whole layers", True), ("ds, shared trees", False)]
)
def test_a_compiled_model_gives_the_same_gradients_and_statistics(name, whole):
    """The sizes of a bag depend on the data, so ESAN compiles in several graphs."""
    model, _, x = build(name)
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    twin, results = copy.deepcopy(model), []
    torch.compiler.reset()
    for each, call in ((model, model), (twin, torch.compile(twin, backend="eager", fullgraph=whole))):
        out = call(x, EDGES, BATCH, batch_size=3)
        results.append((out, torch.autograd.grad(out.sin().sum(), [x, *each.parameters()]), list(each.buffers())))
    torch.testing.assert_close(*results)
