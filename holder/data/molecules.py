"""Molecules as graphs, with OGB's features. The values are those of `ogb.utils.smiles2graph`, column by column.

OGB's chirality is the turn of an atom's neighbours in the order in which they were written, so it changes with the
spelling of the SMILES. With `chirality="cip"`, that column and the bonds' stereo hold Cahn-Ingold-Prelog labels, and
an imine's hydrogen is no node, even where the input draws it on one side. "first_cip" serves stored runs and models: it
keeps that hydrogen, and gives up sooner on a cage.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from holder.data.parallel import in_chunks
from holder.data.schema import Features
from holder.data.store import GraphStore
from holder.support.errors import HolderError

if TYPE_CHECKING:
    from rdkit.Chem import Mol

ATOM_FEATURES = Features("categorical", 9, (119, 5, 12, 12, 10, 6, 6, 2, 2))
BOND_FEATURES = Features("categorical", 3, (5, 6, 2))

CHIRALITIES = ("cip", "ogb", "first_cip")
CHIRALITY_COLUMN, _STEREO_COLUMN = 1, 1  # of atoms, and of bonds
_ATOM_LABELS = {"R": 1, "S": 2, "r": 3, "s": 4}
_BOND_LABELS = {"Z": 1, "E": 2, "z": 3, "e": 4, "M": 3, "P": 4, "m": 3, "p": 4}
_NOT_TETRAHEDRAL = 4  # OGB's code for square planar centres and the like, which is the same in every spelling
_MAX_CIP_STEPS = {"cip": 25_000_000, "first_cip": 1_250_000}  # a few seconds; highly symmetric cages would never end

# x [atoms, 9], edge_index [2, 2·bonds] and edge_attr [2·bonds, 3], in narrow integer types.
MoleculeArrays = tuple[np.ndarray, np.ndarray, np.ndarray]
_Column = tuple[Callable[[Any], Any], dict[Any, int], int]


def parse_smiles(smiles: str) -> "Mol":
    """The molecule, or a HolderError that says in one line why there is none."""
    from rdkit import Chem, rdBase

    smiles = smiles.strip()
    if not smiles:
        raise HolderError("The SMILES is empty.")
    options: Any = Chem.SmilesParserParams()
    options.parseName = False  # or "CC O" is read as ethane, named O
    with rdBase.BlockLogs():
        if smiles.isascii():  # RDKit drops other characters from either end
            if (molecule := Chem.MolFromSmiles(smiles, options)) is not None:
                return molecule
            options.sanitize = options.removeHs = False
            unchecked = Chem.MolFromSmiles(smiles, options)
            if unchecked is not None and (problems := Chem.DetectChemistryProblems(unchecked)):
                raise HolderError(f"RDKit refuses the molecule: {' '.join(problems[0].Message().split())}.")
        plain, _, extension = smiles.partition(" |")
        if is_reaction(plain):
            raise HolderError("This is a reaction, not a molecule. Reactions are not read: give one of its molecules.")
        if extension and plain.isascii() and Chem.MolFromSmiles(plain, options) is not None:
            raise HolderError(f"RDKit cannot read the CXSMILES extension |{extension[:60]}. Correct or remove it.")
    raise HolderError("The text is not valid SMILES.")


def is_reaction(text: str) -> bool:
    """Whether the text has the form reactants>agents>products. The arrow of a dative bond does not count."""
    return re.fullmatch(r"[^>\s]+>[^>\s]*>[^>\s]+", text.replace("->", "")) is not None


def molecule_arrays(molecule: "str | Mol", chirality: str = "ogb") -> MoleculeArrays:
    """The features of a SMILES or an RDKit molecule, in a form that is cheap to keep and to send between processes."""
    from rdkit.Chem import Bond

    mol = parse_smiles(molecule) if isinstance(molecule, str) else molecule
    if chirality == "cip":
        mol = without_stereo_hydrogens(mol)
    atom_columns, bond_columns = _columns()
    atoms = list(map(mol.GetAtomWithIdx, range(mol.GetNumAtoms())))
    bonds = list(map(mol.GetBondWithIdx, range(mol.GetNumBonds())))
    ends = np.array([list(map(Bond.GetBeginAtomIdx, bonds)), list(map(Bond.GetEndAtomIdx, bonds))], np.int32)
    edge_index = np.stack([ends, ends[::-1]], axis=2).reshape(2, -1)
    x, edge_attr = _table(atoms, atom_columns), _table(bonds, bond_columns)
    if chirality != "ogb" and (x[:, CHIRALITY_COLUMN].any() or edge_attr[:, _STEREO_COLUMN].any()):
        atom_labels, edge_attr[:, _STEREO_COLUMN] = _cip_labels(mol, _MAX_CIP_STEPS[chirality])
        x[:, CHIRALITY_COLUMN] = np.where(x[:, CHIRALITY_COLUMN] == _NOT_TETRAHEDRAL, _NOT_TETRAHEDRAL, atom_labels)
    return x, edge_index, edge_attr.repeat(2, axis=0)


def without_stereo_hydrogens(molecule: "Mol") -> "Mol":
    """RDKit's parsers keep a hydrogen that fixes the side of a double bond, as any 3D file does for an imine."""
    from rdkit import Chem, rdBase

    if molecule.GetNumAtoms() == molecule.GetNumHeavyAtoms():
        return molecule
    options: Any = Chem.RemoveHsParameters()
    options.removeDefiningBondStereo = True
    with rdBase.BlockLogs():
        return Chem.RemoveHs(molecule, options)


def _cip_labels(molecule: "Mol", steps: int) -> tuple[list[int], list[int]]:
    """The code of each atom's label and of each bond's, with 0 for none."""
    from rdkit import Chem, rdBase
    from rdkit.Chem.rdCIPLabeler import AssignCIPLabels

    labelled = Chem.Mol(molecule)
    for atom in labelled.GetAtoms():
        atom.ClearProp("_CIPCode")  # the parser's own, approximate labels
    try:
        with rdBase.BlockLogs():
            AssignCIPLabels(labelled, maxRecursiveIterations=steps)
    except RuntimeError:
        raise HolderError(
            "RDKit cannot assign R and S in this molecule, which is too symmetric. Give it without stereochemistry."
        ) from None

    def codes(items: Any, labels: dict[str, int]) -> list[int]:
        return [labels.get(item.GetProp("_CIPCode"), 0) if item.HasProp("_CIPCode") else 0 for item in items]

    return codes(labelled.GetAtoms(), _ATOM_LABELS), codes(labelled.GetBonds(), _BOND_LABELS)


def molecule_store(molecules: Sequence[MoleculeArrays]) -> GraphStore:
    """Collate one or more results of `molecule_arrays`."""
    xs, edges, edge_attrs = zip(*molecules, strict=True)
    return GraphStore.from_local_edges(
        torch.from_numpy(np.concatenate(xs)).long(),
        torch.from_numpy(np.concatenate(edges, axis=1)).long(),
        torch.tensor([len(x) for x in xs]),
        torch.tensor([len(rows) for rows in edge_attrs]),
        torch.from_numpy(np.concatenate(edge_attrs)).long(),
    )


def smiles_store(smiles: Sequence[str]) -> GraphStore:
    """Featurise SMILES that must all be valid, on every core."""
    chunks = in_chunks(_featurise, smiles, "Reading molecules", size=500, processes=sum(map(len, smiles)) > 10**6)
    return molecule_store([molecule for chunk in chunks for molecule in chunk])


def _featurise(smiles: Sequence[str]) -> list[MoleculeArrays]:
    return [molecule_arrays(text) for text in smiles]


def _table(items: list[Any], columns: list[_Column]) -> np.ndarray:
    rows = [[codes.get(value, other) for value in map(read, items)] for read, codes, other in columns]
    return np.ascontiguousarray(np.array(rows, np.int8).T)


@cache
def _columns() -> tuple[list[_Column], list[_Column]]:
    """For each column: how to read it, the codes of its known values, and the code of any other, which is the last."""
    from rdkit.Chem import Atom, Bond, BondStereo, BondType, ChiralType, HybridizationType

    def named(enum: Any, names: str) -> list[Any]:
        return [getattr(enum, name) for name in names.split()]

    atom = [
        (Atom.GetAtomicNum, range(1, 119)),
        (Atom.GetChiralTag, named(ChiralType, "CHI_UNSPECIFIED CHI_TETRAHEDRAL_CW CHI_TETRAHEDRAL_CCW CHI_OTHER")),
        (Atom.GetTotalDegree, range(11)),
        (Atom.GetFormalCharge, range(-5, 6)),
        (Atom.GetTotalNumHs, range(9)),
        (Atom.GetNumRadicalElectrons, range(5)),
        (Atom.GetHybridization, named(HybridizationType, "SP SP2 SP3 SP3D SP3D2")),
        (Atom.GetIsAromatic, [False]),
        (Atom.IsInRing, [False]),
    ]
    bond = [
        (Bond.GetBondType, named(BondType, "SINGLE DOUBLE TRIPLE AROMATIC")),
        # The last is STEREOANY. Atropisomers, on which OGB fails, get that code too.
        (Bond.GetStereo, named(BondStereo, "STEREONONE STEREOZ STEREOE STEREOCIS STEREOTRANS")),
        (Bond.GetIsConjugated, [False]),
    ]

    def coded(columns: Sequence[tuple[Any, Sequence[Any]]]) -> list[_Column]:
        return [(read, {value: code for code, value in enumerate(known)}, len(known)) for read, known in columns]

    return coded(atom), coded(bond)
