"""A file of any format shows that it is too large before it is parsed, and one within the limit is never refused."""

import json

import networkx as nx
import pytest

from holder.data.user.readers.network import FORMATS, read_network, size

NODES = 300
GRAPH = nx.path_graph(NODES)
EDGES = "".join(f"{u + 1} {v + 1}\n" for u, v in GRAPH.edges)
TEXTS = {
    "edgelist": EDGES,
    "counted": f"{NODES} {NODES - 1}\n{EDGES}",
    "adjlist": "\n".join(nx.generate_adjlist(GRAPH)),
    "matrix": "\n".join(",".join(map(str, row)) for row in nx.to_numpy_array(GRAPH, dtype=int)),
    "mtx": f"%%MatrixMarket matrix coordinate pattern general\n{NODES} {NODES} {NODES - 1}\n{EDGES}",
    "gml": "\n".join(nx.generate_gml(GRAPH)),
    "graphml": "\n".join(nx.generate_graphml(GRAPH)),
    "graph6": nx.to_graph6_bytes(GRAPH).decode(),
    "json": json.dumps(nx.node_link_data(GRAPH, edges="edges")),
    "leda": f"LEDA.GRAPH\nstring\nint\n-2\n{NODES}\n"
    + "".join(f"|{{v{node}}}|\n" for node in GRAPH)
    + f"{NODES - 1}\n"
    + EDGES.replace("\n", " 0 |{1}|\n"),
}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("named", [True, False])
def test_the_early_count_is_a_useful_lower_bound(tmp_path, monkeypatch, format, named):
    monkeypatch.setattr(size, "_FIRST_PART", 200)
    path, counts = tmp_path / f"graph.{'adjlist' if format == 'adjlist' else 'txt'}", []
    path.write_text(TEXTS[format])
    assert len(read_network(path, format if named else None, check_nodes=counts.append).names) == NODES
    assert NODES / 4 < max(counts) <= NODES
