"""Molecules from SMILES and from molfile blocks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from holder.data.user.readers.source import Graph, Selection
from holder.support.errors import HolderError

if TYPE_CHECKING:
    from rdkit.Chem import Mol
    from torch_geometric.data import Data

MAX_ATOMS = 5_000


class MolBlock(str):
    """The text of a molfile, as opposed to a SMILES."""


def parse_molecule(text: str) -> "Mol":
    """The molecule of a SMILES or a MolBlock, or a HolderError that says in one line why there is none."""
    from holder.data.molecules import parse_smiles

    if isinstance(text, MolBlock):
        molecule = _parse_block(text)
    elif len(text) > 10 * MAX_ATOMS:
        raise HolderError(f"The SMILES is longer than the limit of {10 * MAX_ATOMS:,} characters.")
    elif not text.strip().isprintable():  # RDKit would stop reading there, and keep the first part
        raise HolderError("The SMILES has a line break, a tab or another invisible character inside it.")
    else:
        molecule = parse_smiles(text)
    return _of_usable_size(molecule)


def molecular_graph(molecule: "str | Mol", chirality: str = "ogb", selection: Selection | None = None) -> Graph:
    from holder.data.molecules import molecule_arrays

    if selection is not None:
        from holder.data.user.readers.pyg.graph import pyg_graph

        return pyg_graph(molecule_data(molecule, chirality), selection)
    parsed = parse_molecule(molecule) if isinstance(molecule, str) else _as_if_parsed(molecule)
    x, edge_index, edge_attr = molecule_arrays(parsed, chirality)
    return Graph(len(x), edge_index, x, edge_attr)


def molecule_data(molecule: "str | Mol", chirality: str) -> "Data":
    """The same graph for PyG, with the atomic numbers `z`, and with `pos` if the molecule has 3D coordinates."""
    import torch
    from torch_geometric.data import Data

    from holder.data.molecules import molecule_arrays, without_stereo_hydrogens

    parsed = parse_molecule(molecule) if isinstance(molecule, str) else _as_if_parsed(molecule)
    parsed = without_stereo_hydrogens(parsed) if chirality == "cip" else parsed
    data = Data(*(torch.from_numpy(table).long() for table in molecule_arrays(parsed, chirality)))
    data.z = torch.tensor([atom.GetAtomicNum() for atom in parsed.GetAtoms()])
    if parsed.GetNumConformers() and parsed.GetConformer().Is3D():
        data.pos = torch.from_numpy(parsed.GetConformer().GetPositions()).float()
    return data


def _as_if_parsed(molecule: "Mol") -> "Mol":
    """A copy as the parsers would give it: checked, aromatic, and without explicit hydrogens."""
    from rdkit import Chem, rdBase

    try:
        with rdBase.BlockLogs():
            return _of_usable_size(Chem.RemoveHs(molecule))
    except Chem.MolSanitizeException as error:
        raise HolderError(f"RDKit refuses the molecule: {' '.join(str(error).split())}.") from None


def _of_usable_size(molecule: "Mol") -> "Mol":
    if not 0 < molecule.GetNumAtoms() <= MAX_ATOMS:
        raise HolderError(f"The molecule has {molecule.GetNumAtoms():,} atoms; it needs from 1 to {MAX_ATOMS:,}.")
    return molecule


def is_smiles(text: str) -> bool:
    try:
        parse_molecule(text)
    except HolderError:
        return False
    return True


def mostly_smiles(cells: Sequence[str]) -> bool:
    """Whether half of the filled cells are SMILES. Codes such as CI, NO or B parse too, so some must be longer."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    valid = list(filter(is_smiles, filled))
    return 2 * len(valid) >= len(filled) and any(len(cell) > 2 for cell in valid)


def _parse_block(block: str) -> "Mol":
    from rdkit import Chem, rdBase

    with rdBase.BlockLogs():
        if (molecule := Chem.MolFromMolBlock(str(block))) is not None:
            return molecule
        unchecked = Chem.MolFromMolBlock(str(block), sanitize=False, removeHs=False)
        if unchecked is not None and (problems := Chem.DetectChemistryProblems(unchecked)):
            raise HolderError(f"RDKit refuses the molecule: {' '.join(problems[0].Message().split())}.")
    raise HolderError("The record's table of atoms and bonds is not a valid molfile.")
