import csv

import networkx as nx
import numpy as np

from holder.data.sources.wl_sets import CSL_SKIPS, hard_set
from holder.distances.wl import wl_classes


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def edges(graph):
    return frozenset(map(tuple, graph.edge_index.T.tolist()))


def edges_of(code):
    return frozenset(nx.from_graph6_bytes(code.encode()).to_directed(as_view=True).edges)


def test_graph8c_has_312_pairs_that_1_wl_confuses(mirror):
    sizes = np.bincount(wl_classes(hard_set("graph8c").graphs))
    assert (sizes.sum(), (sizes * (sizes - 1) // 2).sum()) == (11117, 312)


def test_brec_is_paired_as_published_and_the_tests_separate_0_and_270_pairs(mirror):
    brec = hard_set("brec")
    assert brec.groups.tolist() == np.repeat(range(400), 2).tolist()
    pairs = list(zip(brec.graphs[::2], brec.graphs[1::2], strict=True))
    published = {(edges_of(row["g6_a"]), edges_of(row["g6_b"])) for row in table(mirror / "wl" / "brec_pairs.tsv")}
    assert {(edges(g), edges(h)) for g, h in pairs} == published
    classes = [wl_classes(brec.graphs, test=test) for test in ("1-wl", "3-wl")]
    assert [(each[::2] != each[1::2]).sum() for each in classes] == [0, 270]


def test_3_wl_separates_no_strongly_regular_graphs(mirror):
    assert wl_classes(hard_set("sr16").graphs, test="3-wl").tolist() == [0] * 2
    assert wl_classes(hard_set("sr25").graphs, test="3-wl").tolist() == [0] * 15


def test_generated_csl_has_the_published_classes(mirror):
    graphs = hard_set("csl").graphs
    assert wl_classes(graphs, test="3-wl").tolist() == list(range(10))
    published = {int(row["skip"]): edges_of(row["g6"]) for row in table(mirror / "wl" / "csl.tsv")}
    for skip, graph in zip(CSL_SKIPS, graphs, strict=True):
        assert nx.vf2pp_is_isomorphic(nx.Graph(list(edges(graph))), nx.Graph(list(published[skip])))
