import csv
import sys

import pytest
from rdkit import Chem

from holder.data.molecules import (
    ATOM_FEATURES,
    BOND_FEATURES,
    molecule_arrays,
    molecule_store,
    parse_smiles,
    smiles_store,
)
from holder.data.store import GraphStore
from holder.support.errors import HolderError

ODD = ["C", "[Na+].[Cl-]", "*C", "[CH3]", "[Fe+6]", "C/C=C/C=C\\C", "N[C@@H](C)C#N", "F[Pt@SP1](F)(Cl)Cl", "N->[Cu]"]


@pytest.fixture
def ogb_utils(monkeypatch):
    monkeypatch.setitem(sys.modules, "outdated", None)  # or ogb asks the network for its version
    import ogb.utils.features

    return ogb.utils


def assert_equals_ogbs(smiles, ogb_utils):
    theirs = ogb_utils.smiles2graph(smiles)
    for ours, name in zip(molecule_arrays(smiles), ("node_feat", "edge_index", "edge_feat"), strict=True):
        assert (ours.shape, ours.tolist()) == (theirs[name].shape, theirs[name].tolist())


def test_odd_molecules_get_ogbs_features(ogb_utils):
    assert list(ATOM_FEATURES.cardinalities) == ogb_utils.features.get_atom_feature_dims()
    assert list(BOND_FEATURES.cardinalities) == ogb_utils.features.get_bond_feature_dims()
    for smiles in ODD:
        assert_equals_ogbs(smiles, ogb_utils)


def test_real_molecules_get_ogbs_features(ogb_utils, mirror):
    with (mirror / "molecules" / "HIV.csv").open() as file:
        sample = [row["smiles"] for row in csv.DictReader(file)][::200]
    for smiles in filter(Chem.MolFromSmiles, sample):
        assert_equals_ogbs(smiles, ogb_utils)


def test_a_store_holds_the_same_graphs():
    graphs = [molecule_store([molecule_arrays(Chem.MolFromSmiles(smiles))]).graph(0) for smiles in ODD]
    assert smiles_store(ODD * 60).digest() == GraphStore.from_graphs(graphs * 60).digest()


@pytest.mark.parametrize(
    ("smiles", "reason"),
    [
        (" ", "empty"),
        ("CC O", "not valid"),
        ("CCé", "not valid"),
        ("c1cccc1", "kekulize"),
        ("FC(F)(F)(F)F", "valence"),
        ("CCO |w:1|", "extension"),
        ("CC>>C=C", "reaction"),
    ],
)
def test_a_bad_smiles_gives_its_reason_and_prints_nothing(smiles, reason, capfd):
    with pytest.raises(HolderError, match=reason):
        parse_smiles(smiles)
    assert capfd.readouterr() == ("", "")
