import gzip

import networkx as nx
import pytest

from holder.data.user.readers.network import read_network
from holder.support.errors import HolderError

EDGES = [("Zoë", "bob"), ("bob", "cy"), ("cy", "Zoë"), ("cy", "dee")]


def listing(form, head=""):
    return head + "".join(form.format(*edge) + "\n" for edge in EDGES)


def named_edges(network):
    return {frozenset(network.names[end] for end in edge) for edge in network.edges.T}


@pytest.fixture
def read(saved):
    return lambda content, name="net.txt": read_network(saved(content, name))


SAVED = {
    "spaces": listing("{}   {} "),
    "tabs": listing("{}\t{}"),
    "tabs and spaces": listing("{}\t{}").replace("\t", " ", 1),
    "commas": listing("{}, {}"),
    "semicolons": listing("{};{};"),
    "quotes": listing('"{}" "{}"'),
    "comments": listing("{} {} # seen twice", "# made today\n% two\n\n"),
    "header": listing("{},{}", "Source,Target\n"),
    "twin header": listing("{}\t{}", "Protein A\tProtein B\n"),
    "header over weights": listing("{},{},0.5", "who,whom,strength\n"),
    "title": listing("{},{}", "My network, May\n\nfrom,to\n"),
    "ends last": listing("0.5,{},{}", "weight,source,target\n"),
    "pandas index": listing("7,{},{}", ",who,whom\n"),
    "decimal comma": listing("{} {} 0,5"),
    "semicolons and decimal comma": listing("{};{};0,5"),
    "networkx": listing("{} {} {{'weight': 2, 'kind': 'x'}}"),
    "both directions": listing("{0} {1}\n{1} {0}"),
    "decomposed accent": listing("{} {}").replace("cy Zoë", "cy Zoe\u0308"),
    "crlf": listing("{} {}").replace("\n", "\r\n"),
    "bom": listing("{} {}").encode("utf-8-sig"),
    "utf-16": listing("{}\t{}").encode("utf-16"),
    "latin-1": listing("{} {}").encode("latin-1"),
    "gzip": gzip.compress(listing("{} {}").encode()),
}


@pytest.mark.parametrize("way", SAVED)
def test_an_edge_list_reads_the_same_however_it_was_saved(read, way):
    network = read(SAVED[way])
    assert network.names == ["Zoë", "bob", "cy", "dee"]
    assert network.edges.tolist() == [[0, 0, 1, 2], [1, 2, 2, 3]]


def test_names_keep_their_spaces_and_separators(read):
    assert read('New York,"Paris, TX"\nNew York,Los Angeles\n').names == ["New York", "Paris, TX", "Los Angeles"]


def test_nodes_named_like_a_header_are_nodes(read):
    assert read("node1 node2\nnode3 node4\n").edges.shape == (2, 2)
    assert read("source target\ntarget sink\n").names == ["source", "target", "sink"]


def test_any_header_over_numbered_nodes_is_found(read):
    assert read("x y\n0 1\n1 2\n").names == ["0", "1", "2"]


def test_a_node_written_as_a_float_is_the_same_node(read):
    assert read("0,1\n1.0,2\n2E+00,0\n").names == ["0", "1", "2"]


def test_whatever_is_left_out_or_in_doubt_is_said(read):
    notes = " ".join(read("who whom\na b\nb a\nb b\nc\n#tag a\nA. NA\n").notes)
    for said in (
        "If it is a header",
        "itself were left out: 1",
        "count once: 1",
        "line 5",
        "line 6",
        "'a' and 'A.'",
        "'NA'",
    ):
        assert said in notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no nodes"),
        ("a b\nb c d\n", "line 2"),
        ("0 1 0 0 1\n1 0 1 0 0\n", "line 1"),
        ("379\n0 1\n", "line 1"),
        ("0 1\n1 2\n2 3\nTotal 6\n", "line 4"),
        ("0 1\n01 2\n", "one node or two"),
        ("source,target\n1,2\n,3\n", "line 3: an edge needs two"),
        ("a,b\n#DIV/0!,c\n", "line 2: an edge needs two"),
        ("source,target\na,\nb,\n", "no edge"),
        ("target,weight\na,0.5\nb,2\n", "name the two columns"),
        ("0.5,0,1\n0.25,1,2\n", "looks like a weight"),
        ("source,target,w\na,b,1\nTotal,,1\n", "line 3"),
        ('a,"b\nc",d\n', "line 1: a quote is not closed"),
        ("a b\n".encode("utf-16-le"), "Save it as UTF-8"),
    ],
)
def test_what_is_no_edge_list_is_refused(read, content, message):
    with pytest.raises(HolderError, match=message):
        read(content)


def test_graphml_keeps_names_and_isolated_nodes(read):
    graph = nx.Graph(EDGES)
    graph.add_node("alone")
    numbered = nx.convert_node_labels_to_integers(graph, label_attribute="name")
    for written in (graph, numbered):
        network = read("\n".join(nx.generate_graphml(written)).encode("utf-16"), "net.GraphML")
        assert network.names == list(graph)
        assert named_edges(network) == set(map(frozenset, EDGES))


def test_a_graphml_edge_outside_the_graph_is_named(read):
    with pytest.raises(HolderError, match="edge 1 points to 'b'"):
        read('<graphml><graph><node id="a"/><edge source="a" target="b"/></graph></graphml>', "net.graphml")


def test_graph6_holds_one_graph(read):
    code = nx.to_graph6_bytes(nx.path_graph(4))
    assert read(code, "net.g6").edges.tolist() == [[0, 1, 2], [1, 2, 3]]
    for content, message in (
        (code * 2, "2 lines"),
        ("ICZJv", "cut short"),
        (":Fa@x^", "sparse6"),
        ("0 1", "not graph6"),
    ):
        with pytest.raises(HolderError, match=message):
            read(content, "net.g6")


@pytest.mark.parametrize(("name", "nodes", "edges"), [("yeast0_Y2H1", 1004, 8323), ("ca-netscience", 379, 914)])
def test_published_networks_have_their_counts(mirror, name, nodes, edges):
    network = read_network(mirror / "alignment" / f"{name}.txt")
    assert (len(network.names), network.edges.shape[1]) == (nodes, edges)
