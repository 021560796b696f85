from unittest import mock

import torch
from hypothesis import given
from hypothesis import strategies as st

from holder import nn
from holder.nn.combine import COMBINES
from holder.nn.fast import models
from tests.tape import as_on_a_gpu


@given(
    seed=st.integers(0, 99),
    combine=st.sampled_from(COMBINES),
    jump=st.sampled_from([None, "cat", "cat_project"]),
    norm=st.sampled_from([None, None, "batch", "layer"]),
    switches=st.tuples(*[st.booleans()] * 4),
)
def test_the_blank_as_a_node_gives_the_plain_outputs_and_gradients(seed, combine, jump, norm, switches):
    torch.manual_seed(seed)
    bias, bonds, residual, feed_forward = switches
    options = {"combine": combine, "jumping_knowledge": jump, "norm": norm, "bias": bias, "feed_forward": feed_forward}
    options |= {"edge_dim": 2 if bonds else None, "residual": residual and combine != "concat"}
    model = nn.SortMPNN(3, 4, 2, max_degree=12, max_nodes=7, blank="iterative", **options).double()
    x, edge_index = torch.randn(7, 3).double(), torch.randint(7, (2, 12))
    edge_attr = torch.randn(12, 2).double() if bonds else None

    def results():
        out = model(x, edge_index, edge_attr=edge_attr)
        return out, torch.autograd.grad(out.sin().sum(), list(model.parameters()), materialize_grads=True)

    expected = results()
    with as_on_a_gpu(), mock.patch.object(models, "run_with_blank_row", wraps=models.run_with_blank_row) as fast:
        torch.testing.assert_close(results(), expected)
    assert fast.called == (norm is None)
