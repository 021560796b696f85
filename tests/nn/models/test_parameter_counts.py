"""The published models have the published number of parameters, less those that the authors' models never use."""

from functools import partial

import pytest

from holder.nn import (
    ESAN,
    AdaptiveReLUAggregation,
    AdaptMPNN,
    Baseline,
    CategoricalEncoder,
    GraphPredictor,
    Head,
    LapPEEncoder,
    RWSEEncoder,
    SortAggregation,
    SortMPNN,
    aggregation_factory,
    baseline_conv,
    multiset_conv,
)

ATOMS, BONDS = (119, 5, 12, 12, 10, 6, 6, 2, 2), (5, 6, 2)
SORT = partial(SortMPNN, max_degree=5, max_nodes=444, norm="batch", residual=True, init="lrgb")
SORT_RELEASED = partial(SORT, collapse="vector", bias=True)
SORT_STRUCT = partial(SORT, combine="linear_combination")
ADAPT = partial(
    AdaptMPNN, combine="linear_combination", add_sum=True, mix="vector", norm="batch", residual=True, init="lrgb"
)


def baseline(name, **options):
    def build(width, _, depth):
        edge_dim = None if name == "gcn" else width
        return Baseline(name, width, width, depth, edge_dim=edge_dim, readout="mean", residual=True, **options)

    return build


def count(model):
    return sum(parameter.numel() for parameter in model.parameters())


def peptides(task, backbone, depth, width, encoded=None):
    positional = RWSEEncoder(20, 28) if task == "func" else LapPEEncoder(encoded or 16)
    return GraphPredictor(
        backbone(width, width, depth),
        Head(width, 10 if task == "func" else 11, 3, activation="gelu"),
        encoder=CategoricalEncoder(ATOMS, width - positional.out_channels),
        positional_encoder=positional,
        edge_encoder=CategoricalEncoder(BONDS, width),
    )


@pytest.mark.parametrize(
    ("task", "backbone", "depth", "width", "published", "dead"),
    [
        ("func", SORT_RELEASED, 4, 165, 494865, 2145 + 54450),  # bond embeddings, the readout's combine
        ("func", partial(ADAPT, bias=True), 6, 220, 480915, 2860 + 1),
        ("struct", SORT_STRUCT, 6, 200, 493858, 1),
        ("struct", SORT_RELEASED, 4, 165, 494970, 54450),
        ("struct", ADAPT, 6, 220, 478813, 1),
        ("func", baseline("gcn"), 6, 235, 485741, 13 * 235),
        ("struct", baseline("gcn"), 6, 235, 488061, 13 * 235),
        ("func", baseline("gine"), 8, 160, 490966, 0),
        ("struct", baseline("gine"), 10, 145, 492301, 0),
        ("func", baseline("gatedgcn", norm="batch"), 10, 95, 492521, 2 * 95),  # the norm of the last edge states
        ("struct", baseline("gatedgcn", norm="batch"), 8, 100, 445051, 2 * 100),
    ],
)
def test_table_4(task, backbone, depth, width, published, dead):
    assert count(peptides(task, backbone, depth, width)) == published - dead


@pytest.mark.parametrize(
    ("backbone", "depth", "dead", "cells"),
    [
        (SORT_RELEASED, 4, lambda d: 2 * d * d, {70: 95970, 48: 47328, 34: 24942, 17: 6718, 3: 922}),
        (ADAPT, 6, lambda d: 1, {95: 98688, 65: 49308, 44: 24381, 22: 6781, 5: 982}),
        (baseline("gcn"), 6, lambda d: 13 * d, {100: 98451, 68: 48851, 46: 24255, 23: 6821, 5: 915}),
    ],
)
def test_table_6(backbone, depth, dead, cells):
    for width, published in cells.items():
        assert count(peptides("struct", backbone, depth, width, 2 if published < 1000 else 16)) == published - dead(
            width
        )


def zinc(kind, architecture, policy, depth, width, set_layers):
    if kind == "gin":
        conv = baseline_conv("gin", train_eps=True, mlp_norm="batch")
        readout, jump = ("sum", "cat") if architecture == "ds" else ("mean", None)
    else:
        if kind == "sort":
            sort = partial(aggregation_factory, SortAggregation, project_blank=False, bias=True, init="esan")
            layers, readout = sort(4), sort(37)
        else:
            layers = readout = aggregation_factory(
                AdaptiveReLUAggregation, add_sum=True, mix="vector", bias=True, init="esan"
            )
        conv, jump = multiset_conv(layers, init="esan"), "sum" if architecture == "ds" else None
    backbone = ESAN(
        width,
        width,
        depth,
        conv=conv,
        readout=readout,
        architecture=architecture,
        policy=policy,
        set_layers=set_layers,
        edge_encoder=partial(CategoricalEncoder, [4]),
        norm="batch",
        activation="relu",
        jumping_knowledge=jump,
        jumping_input=True,
    )
    head = Head(backbone.out_channels, 1, 2, hidden_channels=2 * backbone.out_channels)
    return GraphPredictor(backbone, head, encoder=CategoricalEncoder([21], width))


@pytest.mark.parametrize(
    ("kind", "architecture", "depth", "width", "set_layers", "published", "published_plus"),
    [
        ("sort", "ds", 5, 50, 1, 91525, 91833),
        ("sort", "dss", 5, 45, None, 95356, 95912),
        ("adapt", "ds", 5, 45, 2, 96565, 96843),
        ("adapt", "dss", 5, 45, None, 91957, 92513),
        ("gin", "ds", 4, 64, 1, 95621, 95949),
        ("gin", "dss", 4, 64, None, 80457, 80729),
    ],
)
def test_table_5(kind, architecture, depth, width, set_layers, published, published_plus):
    assert count(zinc(kind, architecture, "ego", depth, width, set_layers)) == published
    assert count(zinc(kind, architecture, "ego_plus", depth, width, set_layers)) == published_plus
