import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from holder.nn import CategoricalEncoder, Head, LapPEEncoder, make_encoder
from holder.support.errors import HolderError
from tests.tape import as_on_a_gpu


@given(cardinalities=st.lists(st.integers(1, 300), min_size=1, max_size=4), rows=st.sampled_from([0, 1, 7, 2000]))
def test_categories_are_a_sum_of_embeddings(cardinalities, rows):
    torch.manual_seed(0)
    encoder = CategoricalEncoder(cardinalities, 5).double()
    x = torch.stack([torch.randint(size, (rows,)) for size in cardinalities], dim=1)
    plain = sum(table[column] for table, column in zip(encoder.weight.split(cardinalities), x.T, strict=True))
    out, direction = encoder(x), torch.randn_like(plain)
    torch.testing.assert_close(out, plain)
    torch.testing.assert_close(*(torch.autograd.grad(y, encoder.weight, direction) for y in (out, plain)))


@pytest.mark.parametrize("value", [-1, 3])
def test_a_category_never_reads_another_columns_table(value):
    with pytest.raises(HolderError, match=f"column 1 holds the category {value}.*0 to 2"):
        CategoricalEncoder([2, 3, 4], 5)(torch.tensor([[0, value, 0]]))


def test_bad_features_and_widths_are_refused():
    with pytest.raises(HolderError, match="integers of shape"):
        CategoricalEncoder([2, 3], 5)(torch.zeros(4, 2))
    with pytest.raises(HolderError, match="integers of shape"):
        CategoricalEncoder([2, 3], 5)(torch.zeros(4, 1, dtype=torch.long))
    with pytest.raises(HolderError, match="wider than its positional encoding"):
        make_encoder(9, [2] * 9, 16 - 28)


def test_lappe_sums_only_the_pairs_that_exist():
    torch.manual_seed(0)
    encoder, pairs = LapPEEncoder(8).eval(), torch.randn(3, 2, 2)
    padded = torch.cat([pairs, torch.tensor([0.0, torch.nan]).expand(3, 4, 2)], dim=1)
    torch.testing.assert_close(encoder(padded), encoder.mlp(pairs).sum(dim=1))
    encoder(padded).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in encoder.parameters())


def test_lappe_flips_whole_eigenvectors_in_training():
    torch.manual_seed(0)
    encoder, pairs = LapPEEncoder(8), torch.randn(5, 2, 2)
    flips = [torch.tensor([[a, 1], [b, 1]]) for a in (1, -1) for b in (1, -1)]
    possible = [encoder.mlp(pairs * flip).sum(dim=1) for flip in flips]
    drawn = [encoder(pairs) for _ in range(40)]
    assert {[torch.allclose(out, one) for one in possible].index(True) for out in drawn} == {0, 1, 2, 3}


def test_a_head_ends_in_a_linear_layer():
    head = Head(4, 2, 3, hidden_channels=8, activation="gelu", dropout=0.1)
    kinds = [nn.Dropout, nn.Linear, nn.GELU] * 3
    assert len(head) == 8 and all(map(isinstance, head, kinds))
    assert [tuple(module.weight.shape) for module in head if isinstance(module, nn.Linear)] == [(8, 4), (8, 8), (2, 8)]


@pytest.mark.parametrize("cardinalities", [[3], [300], [3, 4]])
def test_a_gpus_training_path_encodes_alike_and_refuses_unknown_categories(cardinalities):
    encoder, x = CategoricalEncoder(cardinalities, 5), torch.randint(3, (9, len(cardinalities)), dtype=torch.int32)
    expected = encoder(x)
    with as_on_a_gpu():
        torch.testing.assert_close(encoder(x), expected)
        for category in (-1, cardinalities[0]):
            x[0, 0] = category
            with pytest.raises((RuntimeError, IndexError), match=r"out of|outside"):
                encoder(x)
