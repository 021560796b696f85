"""Which graphs repeat each other: isomorphic ones with equal features, and molecules with one parent.

A molecule's parent is its largest fragment that is no counter-ion, as elements and bond orders alone. So stereo
variants, isotopes, salts and charged forms have one parent. Stored models hold hashes that depend on these rules.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from holder.data.molecules import ATOM_FEATURES, smiles_store
from holder.data.schema import Features
from holder.data.store import GraphStore

KEEP_HINT = "To let one graph of your own data be in both training and test, set dataset.repeats=keep."

_DOUBLE_BOND = 1  # its code among the bond features
_DETACHED = (1, 3, 11, 19)  # H, Li, Na and K, which some files draw with a bond and others without
# Only those that can be larger than their parent matter. Single atoms count too.
_COUNTER_IONS = {
    "nitrate": "O[N+](=O)[O-]",
    "sulfate": "OS(=O)(=O)O",
    "phosphate": "OP(=O)(O)O",
    "perchlorate": "[O-][Cl+3]([O-])([O-])[O-]",
    "tetrafluoroborate": "F[B-](F)(F)F",
    "hexafluorophosphate": "F[P-](F)(F)(F)(F)F",
    "mesylate": "CS(=O)(=O)O",
    "methyl sulfate": "COS(=O)(=O)O",
    "triflate": "OS(=O)(=O)C(F)(F)F",
    "besylate": "OS(=O)(=O)c1ccccc1",
    "tosylate": "Cc1ccc(cc1)S(=O)(=O)O",
    "napsylate": "OS(=O)(=O)c1ccc2ccccc2c1",
    "camsylate": "CC1(C)C2CCC1(CS(=O)(=O)O)C(=O)C2",
    "formate": "OC=O",
    "acetate": "CC(=O)O",
    "trifluoroacetate": "OC(=O)C(F)(F)F",
    "lactate": "CC(O)C(=O)O",
    "oxalate": "OC(=O)C(=O)O",
    "succinate": "OC(=O)CCC(=O)O",
    "fumarate and maleate": "OC(=O)C=CC(=O)O",
    "malate": "OC(=O)CC(O)C(=O)O",
    "tartrate": "OC(=O)C(O)C(O)C(=O)O",
    "citrate": "OC(=O)CC(O)(CC(=O)O)C(=O)O",
    "gluconate": "OCC(O)C(O)C(O)C(O)C(=O)O",
    "benzoate": "OC(=O)c1ccccc1",
    "salicylate": "OC(=O)c1ccccc1O",
    "picrate": "Oc1c(cc(cc1[N+](=O)[O-])[N+](=O)[O-])[N+](=O)[O-]",
    "pamoate": "OC(=O)c1cc2ccccc2c(Cc2c(O)c(cc3ccccc23)C(=O)O)c1O",
    "tromethamine": "NC(CO)(CO)CO",
    "meglumine": "CNCC(O)C(O)C(O)C(O)CO",
    "dicyclohexylamine": "C1CCC(CC1)NC1CCCCC1",
}


def repeat_groups(store: GraphStore, node_features: Features) -> Tensor:
    """[graphs]: one number for the graphs that repeat each other, counted in the order of their first."""
    from holder.data.isomorphism import first_isomorphic

    return torch.from_numpy(first_isomorphic(_compared(store, node_features))).unique(return_inverse=True)[1]


def repeat_hashes(store: GraphStore, node_features: Features) -> Tensor:
    """[graphs]: equal for repeats, also in another store whose features mean the same."""
    from holder.data.isomorphism import graph_hashes

    return torch.from_numpy(graph_hashes(_compared(store, node_features)))


def row_hashes(store: GraphStore, node_features: Features, *, on_nodes: bool) -> Tensor:
    """`repeat_hashes`, or [nodes]: equal for nodes that have one place in equal graphs."""
    from holder.data.isomorphism import node_hashes

    return torch.from_numpy(node_hashes(store)) if on_nodes else repeat_hashes(store, node_features)


def parent_scaffolds(molecules: GraphStore) -> Tensor:
    """[molecules]: one number for each Bemis-Murcko scaffold of a parent, which no charge or counter-ion changes.

    A scaffold is the rings, the chains between them, and the atoms that a double bond joins to either.
    """
    from holder.data.isomorphism import first_isomorphic

    parents = _compared(molecules, ATOM_FEATURES)
    assert parents.edge_attr is not None
    edges = core = parents.edges.edge_index
    while not (inner := (core[1].bincount(minlength=len(parents.x)) > 1)[core].all(0)).all():
        core = core[:, inner]  # cut off the ends of the side chains
    in_core = core[1].bincount(minlength=len(parents.x))[edges] > 0
    bonds = in_core.all(0) | (in_core.any(0) & (parents.edge_attr[:, 0] == _DOUBLE_BOND))
    atoms = edges[1, bonds].bincount(minlength=len(parents.x)) > 0
    number = torch.cat([torch.zeros(1, dtype=torch.int64), atoms.cumsum(0)])  # of each atom among those that stay
    scaffolds = GraphStore.from_edges(
        parents.x[atoms], number[edges[:, bonds]], number[parents.node_ptr], parents.edge_attr[bonds]
    )
    return torch.from_numpy(first_isomorphic(scaffolds)).unique(return_inverse=True)[1]


def _compared(store: GraphStore, node_features: Features) -> GraphStore:
    from holder.data.isomorphism import graph_hashes

    if node_features != ATOM_FEATURES:
        return store
    fragments, molecule = _fragments(store)
    mixed = np.flatnonzero(np.bincount(molecule)[molecule] > 1)
    if not len(mixed):
        return fragments
    sizes, hashes = fragments.node_ptr.diff().numpy(), np.zeros(len(fragments), np.int64)
    hashes[mixed] = graph_hashes(fragments.subset(mixed))
    is_counter_ion = (sizes == 1) | np.isin(hashes, _counter_ion_hashes())
    order = np.lexsort((hashes, -sizes, is_counter_ion, molecule))
    return fragments.subset(order[np.unique(molecule[order], return_index=True)[1]])


def _fragments(store: GraphStore) -> tuple[GraphStore, np.ndarray]:
    """Each connected part as a graph of elements and bond orders, and the molecule that it is from."""
    elements, edges = store.x[:, :1], store.edges.edge_index
    kept = ~torch.isin(elements[:, 0] + 1, torch.tensor(_DETACHED))[edges].any(0)
    edges, orders = edges[:, kept], None if store.edge_attr is None else store.edge_attr[kept, :1]
    fragment, atoms = torch.from_numpy(_components(edges[0].numpy(), edges[1].numpy(), len(elements))).sort(stable=True)
    ptr = torch.searchsorted(fragment, torch.arange(int(fragment[-1]) + 2))
    molecule = torch.repeat_interleave(store.node_ptr.diff())[atoms[ptr[:-1]]]
    return GraphStore.from_edges(elements[atoms], atoms.argsort()[edges], ptr, orders), molecule.numpy()


def _components(source: np.ndarray, target: np.ndarray, count: int) -> np.ndarray:
    """Each node's connected component, counted in the order of their first nodes."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    adjacency = coo_array((np.ones(len(source), bool), (source, target)), shape=(count, count))
    return connected_components(adjacency, directed=False)[1].astype(np.int64)


@cache
def _counter_ion_hashes() -> np.ndarray:
    from holder.data.isomorphism import graph_hashes

    return graph_hashes(_fragments(smiles_store(list(_COUNTER_IONS.values())))[0])
