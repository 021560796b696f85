"""With a GPU these tests capture CUDA graphs. Without one they record the step's operations on a tape."""

from copy import deepcopy
from functools import partial

import pytest
import torch
from torch_geometric.data import Data

from benchmarks.workloads import molecules, predict
from holder import nn
from holder.data.store import GraphStore
from holder.training.cuda_graphs.errors import Mismatch, Unsuitable
from holder.training.cuda_graphs.padding import Padder
from holder.training.cuda_graphs.replayer import ROUGH_TOLERANCE, TOLERANCE, Replayer
from holder.training.cuda_graphs.shapes import Shapes
from holder.training.cuda_graphs.step import CapturableStep
from holder.training.cuda_graphs.tables import Tables
from tests.tape import Tape

GRAPHS, BATCH, WIDTH = torch.arange(14), 4, 8
STACK = {"norm": "batch", "edge_dim": WIDTH}
SORT = partial(nn.aggregation_factory, nn.SortAggregation, bias=True)


def esan(architecture, policy, **options):
    conv = nn.multiset_conv(SORT(4))
    options |= {"architecture": architecture, "policy": policy, "hops": 1, **STACK}
    return nn.ESAN(WIDTH, WIDTH, 2, conv=conv, readout=SORT(20), **options)


BACKBONES = {
    "sort": lambda **more: nn.SortMPNN(WIDTH, WIDTH, 2, max_degree=4, max_nodes=20, **STACK, **more),
    "sort with an iterative blank": lambda: nn.SortMPNN(WIDTH, WIDTH, 2, max_degree=4, max_nodes=20, blank="iterative"),
    "adapt": lambda: nn.AdaptMPNN(WIDTH, WIDTH, 2, residual=True, **STACK),
    "fsw": lambda: nn.FSWMPNN(WIDTH, WIDTH, 2, **STACK),
    "gine with a virtual node": lambda: nn.Baseline("gin", WIDTH, WIDTH, 2, virtual_node=True, **STACK),
    "gatedgcn": lambda: nn.Baseline("gatedgcn", WIDTH, WIDTH, 2, readout="mean", **STACK),
    "graphsage": lambda: nn.Baseline("graphsage", WIDTH, WIDTH, 2, readout="max"),
    "ds ego": partial(esan, "ds", "ego"),
    "dss ego_plus": partial(esan, "dss", "ego_plus"),
    "ds edge_deleted": partial(esan, "ds", "edge_deleted"),
    "dss node_deleted": partial(esan, "dss", "node_deleted"),
}


@pytest.fixture
def store(device):
    """Each graph has two labels, of which some are missing."""
    torch.manual_seed(0)
    graphs = [
        Data(torch.randint(5, (g.num_nodes, 1)), g.edge_index, torch.randint(3, (g.num_edges, 1)), torch.randn(1, 2))
        for g in molecules(len(GRAPHS), 10, 0.4, 20, 8)
    ]
    store = GraphStore.from_graphs(graphs)
    store.y[::3, 0] = torch.nan
    return store.with_columns("node", encoding=torch.rand(len(store.x), 3)).to(device)


def predictor(backbone, device):
    encoders = {"encoder": nn.CategoricalEncoder([5], WIDTH - 2), "edge_encoder": nn.CategoricalEncoder([3], WIDTH)}
    head = nn.Head(backbone.out_channels, 2)
    return nn.GraphPredictor(backbone, head, positional_encoder=nn.RWSEEncoder(3, 2), **encoders).to(device)


def loss_sum(outputs, y):
    return ((outputs.float() - y.nan_to_num()).square() * ~y.isnan()).sum()


def optimizer_of(model):
    # With this eps, rounding does not decide the direction in which a weight with no gradient moves.
    return torch.optim.AdamW(model.parameters(), lr=0.003, eps=1e-3, fused=True)


def replayer_of(model, store, recorder, loss=loss_sum, bfloat16=False):
    backbone = model.backbone if isinstance(model.backbone, nn.ESAN) else None
    tables = Tables(store, (~store.y.isnan()).sum(1), backbone)
    shapes = Shapes(tables, GRAPHS, BATCH, shuffle=False)
    shapes.all = [max(shapes.all[:-1], key=lambda shape: sum(shape.rows)), shapes.all[-1]]  # one for all full batches
    step = CapturableStep(model, optimizer_of(model), loss, 1.0, "bf16-mixed" if bfloat16 else "32-true")
    return Replayer(step, tables, shapes, recorder, ROUGH_TOLERANCE if bfloat16 else TOLERANCE)


def ordinary_step(model, optimizer, batch):
    optimizer.zero_grad()
    loss = loss_sum(predict(model, batch), batch.y)
    (loss / (~batch.y.isnan()).sum()).backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    return loss.detach()


def unlike_the_example(replayer):
    example = replayer.shapes.all[0].example
    return next(batch for batch in GRAPHS.split(BATCH) if batch[0] != example[0])


@pytest.mark.parametrize("name", BACKBONES)
def test_replayed_steps_train_like_ordinary_ones(name, store, device, recorder):
    """The GPU's kernels take float32, in which rounding can swap two elements of a sort or flip a ReLU."""
    dtype, close = (torch.float32, 3e-3) if device.type == "cuda" else (torch.float64, 1e-6)
    store = store.with_columns("node", encoding=store.columns["encoding"].to(dtype))
    model = predictor(BACKBONES[name](), device).to(dtype)
    twin, replayer = deepcopy(model), replayer_of(model, store, recorder)
    optimizer = optimizer_of(twin)
    for number, graphs in enumerate(GRAPHS.split(BATCH)):
        optimizer.param_groups[0]["lr"] = replayer.step.group["lr"] = 0.003 / (1 + number)
        expected = ordinary_step(twin, optimizer, store.cut(graphs))
        torch.testing.assert_close(replayer(graphs), expected, rtol=close, atol=0)
    torch.testing.assert_close(model.state_dict(), twin.state_dict(), rtol=close, atol=close)
    assert replayer.step.optimizer.state_dict()["param_groups"] == optimizer.state_dict()["param_groups"]
    assert len(replayer.trusted) == 2


@pytest.mark.parametrize("name", BACKBONES)
def test_no_operation_of_the_step_waits_for_the_device(name, store, device):
    replayer, tape = replayer_of(predictor(BACKBONES[name](), device), store, None), Tape()
    padder = Padder(replayer.tables, shape := replayer.shapes.all[0])
    padder.load(shape.example)
    replayer.step(padder.cut())  # a kernel's first use is checked on the host
    tape.record(lambda: replayer.step(padder.cut()))
    assert tape.calls and tape.waits == []


@pytest.mark.parametrize("read", [float, lambda y: y.tolist(), torch.nonzero, lambda y: y[y > 0], torch.unique])
def test_a_step_that_waits_is_refused_and_changes_nothing(read, store, device, recorder):
    def waiting(outputs, y):
        read(outputs.detach()[0, :1])
        return loss_sum(outputs, y)

    model = predictor(BACKBONES["graphsage"](), device)
    before = deepcopy(model.state_dict())
    with pytest.raises(Unsuitable, match="wait for the"):
        replayer_of(model, store, recorder, waiting)(GRAPHS[:BATCH])
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_a_batch_size_that_is_baked_in_is_caught(store, device, recorder, monkeypatch):
    """The nodes' weights are made from their number in Python. Eagerly that is right; a replay keeps the first."""
    load, cut = Padder.load, Padder.cut

    def load_and_count(self, graphs):
        self.nodes = int(store.node_ptr.diff()[graphs].sum())
        load(self, graphs)

    def cut_with_count(self):
        given = cut(self)
        given.row_weights["nodes"] = (self.places[: self.rows["nodes"]] < self.nodes).float()
        return given

    monkeypatch.setattr(Padder, "load", load_and_count)
    monkeypatch.setattr(Padder, "cut", cut_with_count)
    eager, replayer = (replayer_of(predictor(BACKBONES["sort"](), device), store, way) for way in (None, recorder))
    assert eager(unlike_the_example(eager)) is not None
    with pytest.raises(Mismatch, match="replaying changed"):
        replayer(unlike_the_example(replayer))


def test_a_rate_that_is_baked_in_is_caught(store, device, recorder):
    replayer = replayer_of(predictor(BACKBONES["sort"](), device), store, None)

    def baking(run):
        rate, replayer.step.rate = replayer.step.rate, replayer.step.rate.clone()
        replay = recorder(run)
        baked, replayer.step.rate = replayer.step.rate, rate
        return lambda keep=baked: replay()

    replayer.recorder = baking
    with pytest.raises(Mismatch, match="replaying changed the update"):
        replayer(GRAPHS[:BATCH])


def test_a_model_that_mixes_padding_into_its_result_is_caught(store, device, recorder):
    model = predictor(BACKBONES["sort"](), device)
    model.head.register_forward_hook(lambda module, inputs, outputs: outputs - outputs.mean(0))
    replayer = replayer_of(model, store, recorder)
    with pytest.raises(Mismatch, match="padding changed"):
        replayer(unlike_the_example(replayer))


def test_gradients_that_are_only_rounding_give_no_mismatch(store, device, recorder):
    """A bias before a batch norm has no gradient, and Adam with its usual eps moves it as far as any other weight."""
    replayer = replayer_of(predictor(BACKBONES["gine with a virtual node"](), device), store, recorder)
    replayer.step.group["eps"] = 1e-12
    assert replayer(unlike_the_example(replayer)) is not None


def test_dropout_draws_new_masks_and_preparing_a_shape_draws_none(store, device, recorder):
    model, losses = predictor(BACKBONES["sort"](dropout=0.5), device), []
    for way in (recorder, None):
        replayer = replayer_of(deepcopy(model), store, way)
        replayer.step.group["lr"] = 0.0
        for _ in range(2):  # the second time, the shape is ready
            torch.manual_seed(0)
            losses.append(torch.stack([replayer(GRAPHS[:BATCH]) for _ in range(2)]))
    assert not torch.isclose(*losses[0], rtol=1e-3)
    torch.testing.assert_close(losses[1:], losses[:1] * 3, rtol=1e-4, atol=0)


def test_bfloat16_follows_the_changing_weights(store, device, recorder):
    model = predictor(BACKBONES["adapt"](), device)
    replayers = [replayer_of(deepcopy(model), store, way, bfloat16=True) for way in (recorder, None)]
    replayed, eager = ([replayer(GRAPHS[:BATCH]) for _ in range(4)] for replayer in replayers)
    assert replayed[-1] < 0.9 * replayed[0]
    torch.testing.assert_close(replayed, eager, rtol=0.03, atol=0)
