import copy
from unittest.mock import patch

import torch
from hypothesis import given
from hypothesis import strategies as st

from holder.nn.fast import attention
from holder.nn.models.gps import GPS


@given(st.lists(st.integers(1, 30), max_size=6), st.booleans())
def test_gps_in_groups_of_like_size_equals_gps_on_one_padded_batch(sizes, training):
    torch.manual_seed(0)
    sizes = torch.tensor([3, *sizes, 40])
    layer = GPS(8, 8, heads=2).double().train(training)
    plain = copy.deepcopy(layer)
    plain.conv.attn.__class__ = torch.nn.MultiheadAttention
    batch = torch.repeat_interleave(sizes)
    x, direction = torch.randn(2, len(batch), 8, dtype=torch.float64)
    inputs = x.requires_grad_(), torch.tensor([[0, 1], [1, 0]]), None, batch

    def results(module):
        with torch.no_grad():
            alone = module(*inputs)[0]  # torch has another kernel for this
        out = module(*inputs)[0]
        return alone, out, torch.autograd.grad(out, [x, *module.parameters()], direction)

    shapes, attend = [], layer.conv.attn._attend
    layer.conv.attn._attend = lambda rows, padding: (shapes.append(rows.shape[:2]), attend(rows, padding))[1]
    with patch.object(attention, "SAVED_PAIRS", 1):
        torch.testing.assert_close(results(layer), results(plain))
    assert sum(graphs * rows for graphs, rows in shapes) <= 2 * 1.5 * len(batch)  # two passes, with little padding
