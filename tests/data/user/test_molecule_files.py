"""Faults that would be silent: features that follow a SMILES' spelling, and targets with bounds or several units."""

import csv

import networkx as nx
import pytest
from rdkit import Chem
from rdkit.Chem import rdDistGeom

from holder.data.molecules import molecule_arrays, smiles_store
from holder.data.user.dataset import load_file, read_graphs
from holder.data.user.in_memory import encode_inputs
from holder.data.user.inputs import InputSpec
from holder.data.user.readers.chemistry import molecular_graph
from holder.support.errors import HolderError

STEREO = [
    "C[C@H](O)CC",
    "C[C@H]1CC[C@@H](O)CC1",
    "O[C@H]1[C@H](O)[C@@H](O)[C@H](O)[C@@H](O)[C@@H]1O",
    "C/C=C/[C@@H](F)/C=C\\C",
    "C[S@](=O)c1ccccc1",
    "[2H][C@H](C)O",
    "CN1[C@H]2CC[C@@H]1C[C@H](O)C2",
]


def colours(molecule, chirality="cip"):
    """What message passing sees: a hash of the graph with all of its features."""
    found = molecular_graph(molecule, chirality)
    graph = nx.Graph()
    graph.add_nodes_from((atom, {"x": str(row)}) for atom, row in enumerate(found.node_labels.tolist()))
    bonds = zip(found.edge_index.T.tolist(), found.edge_labels.tolist(), strict=True)
    graph.add_edges_from((*ends, {"x": str(row)}) for ends, row in bonds)
    return nx.weisfeiler_lehman_graph_hash(graph, "x", "x", iterations=6)


def respellings(smiles, count):
    return list(Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(smiles), count, randomSeed=1))


def mirrored(smiles):
    return smiles.replace("@@", "!").replace("@", "@@").replace("!", "@")


def assert_only_mirror_images_differ(smiles, count):
    assert {colours(text) for text in respellings(smiles, count)} == {colours(smiles)}
    achiral = Chem.CanonSmiles(smiles) == Chem.CanonSmiles(mirrored(smiles))
    assert (colours(smiles) == colours(mirrored(smiles))) == achiral


@pytest.mark.filterwarnings("ignore:The hashes produced")
@pytest.mark.parametrize("smiles", STEREO)
def test_a_molecule_has_one_graph_however_it_is_written(smiles):
    assert_only_mirror_images_differ(smiles, 10)
    molecule = Chem.MolFromSmiles(smiles)
    kekulized = Chem.Mol(molecule)
    Chem.Kekulize(kekulized, clearAromaticFlags=True)
    drawn = Chem.MolFromMolBlock(Chem.MolToMolBlock(molecule))
    assert {colours(form) for form in (Chem.AddHs(molecule), kekulized, drawn)} == {colours(smiles)}


def test_respellings_of_bbbp_have_one_graph(mirror):
    with (mirror / "molecules" / "BBBP.csv").open() as file:
        chiral = [row["smiles"] for row in csv.DictReader(file) if "@" in row["smiles"]]
    for smiles in filter(Chem.MolFromSmiles, chiral[::10]):
        assert_only_mirror_images_differ(smiles, 2)


def test_the_codes_are_r_and_s_where_ogbs_follow_the_spelling():
    spellings = ["C[C@H](O)CC", "O[C@@H](C)CC", "C[C@@H](O)CC"]  # (S)-butan-2-ol twice, and (R)
    assert [molecule_arrays(text, "cip")[0][1, 1] for text in spellings] == [2, 2, 1]
    assert [molecule_arrays(text)[0][1, 1] for text in spellings] == [2, 1, 1]


def test_a_model_reads_molecules_with_the_chirality_of_its_training(saved):
    path = saved("smiles,y\nO[C@@H](C)CC,1.5\nCC,2\n")
    assert read_graphs(path).store.x[1, 1] == load_file(path, targets="y", split="none").dataset.store.x[1, 1] == 2
    for chirality, code in (("cip", 2), ("ogb", 1)):
        data = load_file(path, targets="y", split="none", chirality=chirality)
        spec = InputSpec.from_state(data.spec.state())
        stores = [next(spec.chunks(spec.open(path))).store, next(encode_inputs(["O[C@@H](C)CC"], spec)).store]
        assert [store.x[1, 1] for store in (data.dataset.store, *stores)] == [code] * 3
    assert data.dataset.store.x.equal(smiles_store(["O[C@@H](C)CC", "CC"]).x)


ASSAY = [
    ("CC", "IC50", "'='", "1.5", "nM"),
    ("CCC", "IC50", "'>'", "10000", "nM"),
    ("CCO", "IC50", "'='", "2.5", "nM"),
    ("CCN", "Ki", "'='", "3.5", "nM"),
    ("CCF", "IC50", "'='", "4.5", "ug.mL-1"),
    ("CCCl", "IC50", "", "5.5", "nM"),
    ("CCBr", "EC50", "'<'", "", "%"),
]
CHEMBL = "Smiles;Standard Type;Standard Relation;Standard Value;Standard Units"


def assay(header=CHEMBL, columns=range(5)):
    return header + "\n" + "".join(";".join(row[i] for i in columns) + "\n" for row in ASSAY)


def labels(data):
    return data.dataset.store.y.flatten().tolist()


def test_bounds_and_mixed_units_stop_the_run_until_the_user_chooses(saved):
    path, options = saved(assay()), {"targets": "Standard Value", "split": "none"}
    with pytest.raises(HolderError, match=r"1 of its 6 values are bounds.*Ki \(1\).*mL-1 \(1\).*mixed_values=drop"):
        load_file(path, **options)
    assert labels(load_file(path, mixed_values="keep", **options)) == [1.5, 10000, 2.5, 3.5, 4.5, 5.5]
    data = load_file(path, mixed_values="drop", **options)
    assert labels(data) == [1.5, 2.5, 5.5]
    assert [row.reason for row in data.skipped] == [
        "'Standard Value' is a bound.",
        "'Standard Type' is 'Ki', not 'IC50'.",
        "'Standard Units' is 'ug.mL-1', not 'nM'.",
        "The row has no label.",
    ]


@pytest.mark.parametrize(
    ("header", "columns", "target", "stops"),
    [
        ("smiles;relation;IC50", (0, 2, 3), "IC50", True),
        ("smiles;IC50 qualifier;IC50 (nM)", (0, 2, 3), "IC50 (nM)", True),
        ("smiles;potency;unit", (0, 3, 4), "potency", True),
        ("smiles;type;logS", (0, 1, 3), "logS", False),
        ("smiles;repeat unit;Tg", (0, 1, 3), "Tg", False),
        ("smiles;Ki relation;Ki;Ki units;logP", (0, 2, 3, 4, 3), "logP", False),
    ],
)
def test_only_the_columns_that_describe_the_target_count(saved, header, columns, target, stops):
    path = saved(assay(header, columns))
    if stops:
        with pytest.raises(HolderError, match="not one exact quantity"):
            load_file(path, targets=target, split="none")
    else:
        assert len(labels(load_file(path, targets=target, split="none"))) == 6


def test_bounds_in_the_targets_own_cells_can_be_dropped(saved):
    path = saved("smiles,Ki\nC,1.5\nCC, >10000\nCCC,2\nCCO,3\n")
    with pytest.raises(HolderError, match=r"is a bound.*mixed_values=drop"):
        load_file(path, targets="Ki", split="none")
    assert labels(load_file(path, targets="Ki", split="none", mixed_values="drop")) == [1.5, 2, 3]


def test_an_imines_hydrogen_is_no_node_except_for_stored_models(saved):
    drawn = Chem.AddHs(Chem.MolFromSmiles("[H]/N=C(C)/c1ccccc1"))
    rdDistGeom.EmbedMolecule(drawn, randomSeed=0)
    spec = InputSpec.of_molecules(chirality="cip")
    files = saved(Chem.MolToMolBlock(drawn), "a.sdf"), saved("[H]/N=C(C)/c1ccccc1", "a.smi")
    plain = molecular_graph("N=C(C)c1ccccc1", "cip")
    for graph in (next(iter(InputSpec.from_state(spec.state()).open(file))).graph for file in files):
        assert sorted(graph.node_labels.tolist()) == sorted(plain.node_labels.tolist())
        assert sorted(graph.edge_labels.tolist()) == sorted(plain.edge_labels.tolist())
    stored = InputSpec.from_state(spec.state() | {"format": 2})
    assert [next(iter(stored.open(file))).graph.num_nodes for file in files] == [10, 10]


def test_a_cage_with_a_long_aromatic_arm_is_read():
    smiles = "CCC[C@]1(c2ccc(-c3ccccc3)cc2)C2CC3CC1CC(C2)[C@@H]3N"
    assert molecular_graph(smiles, "cip").num_nodes == 26
    with pytest.raises(HolderError, match="too symmetric"):  # so a stored run leaves out the same rows
        molecular_graph(smiles, "first_cip")
