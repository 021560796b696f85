"""The Python blocks of the manual run, page by page, given the reader's own graphs that they speak of."""

import re
from pathlib import Path

import networkx as nx
import pytest
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GIN, global_add_pool
from torch_geometric.utils import from_networkx

PAGES = {
    page.name: blocks
    for page in sorted(Path(__file__).parents[1].glob("docs/**/*.md"))
    if (blocks := re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text(encoding="utf-8")))
}
SHORT = ("trainer.max_epochs=1", "run_dir=run")


def readers_own():
    torch.manual_seed(0)
    paths = {n: from_networkx(nx.path_graph(n)).edge_index for n in range(3, 13)}
    graphs = [Data(torch.rand(n, 7), edges, y=torch.tensor([n / 8])) for n, edges in paths.items()]
    return {
        **dict.fromkeys(("graphs", "new_graphs", "train"), graphs),
        "test": [Data(graph.x + 1, graph.edge_index, y=graph.y) for graph in graphs],
        "g": graphs[0],
        "h": graphs[1],
        "batch": Batch.from_data_list(graphs),
        "hexagon": from_networkx(nx.cycle_graph(6)),
        "two_triangles": from_networkx(nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))),
        "perturbed": lambda graph, eps: Data(graph.x + eps, graph.edge_index),
        "gin": GIN(7, 8, 2),
        "global_add_pool": global_add_pool,
    }


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_python_runs(page, tmp_path, monkeypatch, holder_command):
    monkeypatch.chdir(tmp_path)
    if "solubility.zip" in "".join(PAGES[page]):
        Path("s.csv").write_text("smiles,y\n" + "".join(f"{'C' * n}O,{n / 8}\n" for n in range(1, 11)))
        holder_command("train", "dataset=file", "dataset.path=s.csv", "dataset.targets=[y]", *SHORT)
        assert holder_command("export", "run", "--out", "solubility.zip")[0] == 0
    names = readers_own()
    for block in PAGES[page]:
        exec(block, names)
