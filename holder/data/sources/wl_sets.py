"""Sets of graphs that are hard to tell apart: graph8c, CSL, strongly regular graphs and BREC."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch_geometric.data import Data

from holder.data.io.cache import RemoteFile, fetch
from holder.data.io.graph6 import decode_graph6, graph6_codes
from holder.support.errors import check_choice
from holder.support.text import read_text

_GITHUB = "https://raw.githubusercontent.com"
_GRAPH8C = f"{_GITHUB}/balcilar/gnn-matlang/0d90cb17056c1599bbd627f9c6cd994b160feadd/dataset/graph8c/raw"
_STRONGLY_REGULAR = f"{_GITHUB}/twitter-research/cwn/c4ddd24e251929f934f8a2467da98fdba376864d/datasets/SR_graphs/raw"
_BREC = f"{_GITHUB}/GraphPKU/BREC/966b5ed5c27bf6372ea081f90ef8c8b2a3342ebc/customize/Data/raw"


def _files(folder: str, md5_by_name: dict[str, str]) -> tuple[RemoteFile, ...]:
    return tuple(RemoteFile(name, (f"{folder}/{name}",), md5, read_again=True) for name, md5 in md5_by_name.items())


FILES = {
    "graph8c": _files(_GRAPH8C, {"graph8c.g6": "acb1b5eeda52061dbe76fc451eb2d43f"}),
    "csl": (),
    "sr16": _files(_STRONGLY_REGULAR, {"sr16622.g6": "a91eebf1f99e1c3b621684ffd0496197"}),
    "sr25": _files(_STRONGLY_REGULAR, {"sr251256.g6": "b146064c76b20c8b988497527bec3d5c"}),
    "brec": _files(
        _BREC,
        {
            "basic.npy": "04360b8d9258b3843ba8cf0b4a7c29c2",
            "regular.npy": "70e4df450425f56f068858b0a00dd70d",
            "str.npy": "f032c497076a9027a5badcbd02e55b3a",
            "extension.npy": "d17008907d9b5f5a10db8ad5dacb7225",
            "cfi.npy": "5b9fb51e7315c1b446918526e96c158e",
            "4vtx.npy": "9df1db2da86ae6059f85c2c1e2d019d1",
            "dr.npy": "7c7ac0bb7d77c7054b21bc06c2371373",
        },
    ),
}
CSL_NODES, CSL_SKIPS = 41, (2, 3, 4, 5, 6, 9, 11, 12, 13, 16)


@dataclass(frozen=True)
class HardSet:
    """Graphs with the feature 1 on every node, no two of them isomorphic within a group."""

    graphs: list[Data]
    groups: np.ndarray  # [graphs]: the set's pairs are all pairs of graphs in one group


def hard_set(name: str) -> HardSet:
    """One of FILES. BREC is 400 groups of two; each of the others is a single group. CSL has one graph a class."""
    check_choice("set", name, FILES)
    if name == "csl":
        ring = np.arange(CSL_NODES)
        ends = [np.stack([np.tile(ring, 2), np.hstack([ring + 1, ring + skip]) % CSL_NODES]) for skip in CSL_SKIPS]
        graphs = [_graph(CSL_NODES, edges) for edges in ends]
    else:
        graphs = [_graph(*decode_graph6(code)) for file in FILES[name] for code in _codes(file)]
    return HardSet(graphs, np.arange(len(graphs)) // (2 if name == "brec" else len(graphs)))


def _codes(file: RemoteFile) -> Iterable[str]:
    path = fetch(file)
    if path.suffix == ".npy":
        return [code.strip() for code in np.load(path, allow_pickle=False).astype(str).ravel().tolist()]
    return [code for _, code in graph6_codes(read_text(path))]


def _graph(nodes: int, edges: np.ndarray) -> Data:
    return Data(torch.ones(nodes, 1), torch.from_numpy(np.hstack([edges, edges[::-1]])))
