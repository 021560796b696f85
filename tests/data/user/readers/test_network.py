import gzip
import json
import zipfile

import networkx as nx
import pytest
import scipy.io

from holder.data.user.readers.network import read_network
from holder.support.errors import HolderError

EDGES = [("Zoë", "bob"), ("bob", "cy"), ("cy", "Zoë"), ("cy", "dee")]


def listing(form, head=""):
    return head + "".join(form.format(*edge) + "\n" for edge in EDGES)


def named_edges(network):
    return {frozenset(network.names[end] for end in edge) for edge in network.edges.T}


@pytest.fixture
def read(saved):
    return lambda content, name="net.txt", **options: read_network(saved(content, name), **options)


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
    notes = " ".join(read("who whom\na b\nb a\nb b\nc\n#tag a\nA. NA\n", format="edgelist").notes)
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
        ("0 1 0 0 1\n1 0 1 0 0\n", "line 1.*--format"),
        ("379\n0 1\n", "line 1"),
        ("0 1\n1 2\n2 3\nTotal 6\n", "line 4"),
        ("0 1\n01 2\n", "one node or two"),
        ("source,target\n1,2\n,3\n", "line 3: an edge needs two"),
        ("a,b\n#DIV/0!,c\n", "line 2: an edge needs two"),
        ("source,target\na,\nb,\n", "no edge"),
        (",,,kg\na,b,x,1\nb,c,y,2\n", "line 1"),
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


KITE = nx.Graph([(0, 1), (0, 2), (0, 3), (1, 2), (2, 3), (3, 4)])
KITE.add_node(5)


def assert_is(network, graph, shift=0):
    assert sorted(network.names) == sorted(str(node + shift) for node in graph)
    assert named_edges(network) == {frozenset(str(end + shift) for end in edge) for edge in graph.edges}


WRITTEN = {
    "a.gml": "\n".join(nx.generate_gml(KITE)),
    "gml.txt": 'Creator "igraph"\ngraph\n[\n' + "\n".join(nx.generate_gml(nx.MultiDiGraph(KITE.to_directed())))[8:],
    "a.adjlist": "\n".join(nx.generate_adjlist(KITE)),
    "colons.adjlist": "".join(f"{node}: {', '.join(map(str, KITE[node]))}\n" for node in KITE),
    "a.json": json.dumps(nx.node_link_data(KITE, edges="edges"), indent=1),
    "links.json": json.dumps(nx.node_link_data(KITE, edges="links")),
    "matrix.csv": nx.to_pandas_adjacency(KITE).to_csv(header=False, index=False),
    "named.csv": nx.to_pandas_adjacency(KITE).to_csv(),
    "headed.csv": (nx.to_pandas_adjacency(KITE) / 2).to_csv(index=False, sep=";", decimal=","),
    "a.gw": "LEDA.GRAPH\nstring\nshort\n-2\n6\n"
    + "".join(f"|{{{node}}}|\n" for node in KITE)
    + "6\n"
    + "".join(f"{u + 1} {v + 1} 0 |{{}}|\n" for u, v in KITE.edges),
}


@pytest.mark.parametrize("name", WRITTEN)
def test_every_format_gives_the_graph_with_its_lone_node(read, name):
    assert_is(read(WRITTEN[name], name), KITE)
    assert_is(read(f"\n{WRITTEN[name]}\n\n".replace("\n", " \r\n").encode("utf-16"), name.upper()), KITE)


def test_matrix_market_counts_from_one(read, tmp_path):
    for matrix in (nx.to_scipy_sparse_array(KITE), nx.to_numpy_array(KITE) / 2):
        scipy.io.mmwrite(tmp_path / "a.mtx", matrix)
        with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
            archive.writestr("a.txt", (tmp_path / "a.mtx").read_text().replace("%%", "%"))
            archive.writestr("readme.html", "about")
        assert_is(read_network(tmp_path / "a.mtx"), KITE, shift=1)
        assert_is(read_network(tmp_path / "a.zip"), KITE, shift=1)


SQUARE = nx.cycle_graph([20, 21, 22, 23])
SQUARE_ROWS = "".join(f"{i},{u},{v}\n" for i, (u, v) in enumerate(SQUARE.edges))


@pytest.mark.parametrize(
    ("content", "options", "graph"),
    [
        ("3 2\n0 1\n1 2\n", {}, nx.path_graph(3)),
        ("3\n0 1\n1 2\n", {}, nx.path_graph(3)),
        ("3 3 4\n0 1\n1 0\n1 2\n2 1\n", {}, nx.path_graph(3)),
        ("3 2\n0 1\n1 2\n", {"format": "edgelist"}, nx.path_graph(4)),
        ("6 6\n" + "\n".join(nx.generate_edgelist(KITE, data=False)), {"format": "counted"}, KITE),
        (WRITTEN["a.adjlist"], {"format": "adjlist"}, KITE),
        ("id,u,v\n" + SQUARE_ROWS, {}, SQUARE),
        ("edge_id,left,right\n" + SQUARE_ROWS, {}, SQUARE),
        (",0,1\n" + SQUARE_ROWS, {}, SQUARE),
        ("k,left,right\n" + SQUARE_ROWS, {"columns": "Left, right"}, SQUARE),
        ("k,left,right\n" + SQUARE_ROWS, {"columns": ["2", "3"]}, SQUARE),
        (SQUARE_ROWS, {"columns": "2,3"}, SQUARE),
        ("0,1\n20,21\n21,22\n22,23\n23,20\n", {"columns": "0,1"}, SQUARE),
        ("0 1 1\n1 2 1\n2 3 2\n3 4 1\n", {}, nx.path_graph(5)),
        ("0 1\n2 3\n3 4\n", {}, nx.Graph([(0, 1), (2, 3), (3, 4)])),
        ("".join(f"{i}\t{i + 1}\n" for i in range(300)) + "300 301", {}, nx.path_graph(302)),
    ],
)
def test_counts_and_ids_are_no_edges(read, content, options, graph):
    assert_is(read(content, "a.net", **options), graph)


GRID = nx.grid_2d_graph(2, 3)
WITH_A_NAME = nx.compose(nx.Graph([("start", (0, 0))]), GRID)


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("grid.adjlist", nx.generate_adjlist(GRID)),
        ("grid.txt", nx.generate_edgelist(GRID)),
        ("grid.txt", nx.generate_edgelist(GRID, data=False)),
        ("grid.csv", nx.generate_edgelist(GRID, ",", data=False)),
        ("grid.csv", (f'"{u}","{v}"' for u, v in GRID.edges)),
        ("grid.csv", ["source,target", *nx.generate_edgelist(GRID, ",", data=False)]),
        ("grid.csv", nx.generate_edgelist(GRID, ";", data=False)),
        ("grid.txt", (f"{u} {v} {{'at': (1, 2)}}" for u, v in GRID.edges)),
        ("grid.txt", (f"{u} {v} # a note, (in, brackets)" for u, v in GRID.edges)),
        ("grid.tsv", (f"{u}\t{v} # a note" for u, v in GRID.edges)),
        ("grid.adjlist", (f"{line} # a note" for line in nx.generate_adjlist(GRID))),
        ("grid.adjlist", (f"{u}: {', '.join(map(str, GRID[u]))}" for u in GRID)),
        ("grid.adjlist", (f'"{u}": ' + ", ".join(f'"{v}"' for v in GRID[u]) + " # a note" for u in GRID)),
    ],
)
def test_nodes_that_are_tuples_keep_their_commas(read, name, lines):
    network = read("\n".join(lines), name)
    assert named_edges(network) == {frozenset(map(str, edge)) for edge in GRID.edges} and len(network.names) == 6


@pytest.mark.parametrize("graph", [nx.line_graph(GRID), WITH_A_NAME])
@pytest.mark.parametrize(("name", "write"), [("a.adjlist", nx.generate_adjlist), ("a.txt", nx.generate_edgelist)])
def test_tuples_may_be_nested_or_stand_beside_names(read, graph, name, write):
    network = read("\n".join(write(graph)), name)
    assert named_edges(network) == {frozenset(map(str, edge)) for edge in graph.edges}
    assert len(network.names) == len(graph)


@pytest.mark.parametrize("separator", ["\t", ";"])
@pytest.mark.parametrize("first", ["(2R,3S)-tartrate", "(0, 1)"])
def test_brackets_that_are_part_of_a_name_stay_as_they_are(read, separator, first):
    others = ["bis(2,4-xylyl)amine", "Paris (France, EU)", "(1R,2S)-ephedrine"]
    assert read("".join(f"{first}{separator}{name}\n" for name in others)).names == [first, *others]


def test_a_name_that_was_cut_inside_its_brackets_gets_a_note(read):
    assert "'a (0' was read as a whole cell" in read("a (0, 1)\nb (0, 1)\nc (2, 3)\n").notes[0]


def test_an_adjacency_list_is_refused_when_commas_may_have_cut_its_names(read):
    with pytest.raises(HolderError, match=r"'A\. Li' may be one node"):
        read("Ng, A. Li, B.\nLi, B. Oz, C.\nOz, C.\n", "a.adjlist")
    quoted = read('"Ng, A." "Li, B." "Oz, C."\n"Li, B."\n"Oz, C."\n', "a.adjlist")
    assert quoted.names == ["Ng, A.", "Li, B.", "Oz, C."] and not quoted.notes


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("(0, 1)\n(1, 2)\n", {}, "is not two nodes"),
        ("(0, 1) 5\n(1, 2) 0.7\n", {}, "may be an edge and its weight"),
        ("(0, 1),5\n(1, 2),7\n", {}, "may be an edge and its weight"),
        ("(0, 1): 5\n(1, 2): 7\n", {"format": "adjlist"}, "may be an edge and its weight"),
        ("(0, 1) {'weight': 2}\n(1, 2) {}\n", {}, "may be an edge and its weight"),
        ("5 2\n0 1\n1 2\n", {}, "line 1.*--format edgelist or --format counted"),
        ("3 9\n0 1\n1 2\n", {"format": "counted"}, "do not fit the 3 nodes and 2 edges"),
        (SQUARE_ROWS, {}, "may number the edges.*--columns 2,3"),
        ("k,left,right\n" + SQUARE_ROWS, {}, "--columns left,right"),
        ("0,1\n20,21\n21,22\n", {}, "line 1: 0,1 may be an edge, or the header"),
        (WRITTEN["a.adjlist"], {}, "--format adjlist"),
        ("0 1 3\n1 0 2\n2 1 3\n3 0 2\n", {}, "--format adjlist"),
        ("a,b\nb,c\nc d\n", {}, "line 3: 'c d' may be one node"),
        ("0 1\n1 2\n", {"columns": "0,1"}, "counted from 1"),
        ("0 1\n1 2\n", {"columns": "2,3"}, "no column 3"),
        ("0 1\n1 2\n", {"columns": "1"}, "two different columns"),
        ("0 1\n1 2\n", {"format": "adjacency"}, "Unknown format"),
        ("0 1\n1 2\n", {"format": "gml"}, "not valid GML"),
        ("0 1\n1 2\n2 3\n3 4\n", {"format": "matrix"}, "no adjacency matrix"),
        ("4 3\n2\n1 3\n2 4\n3\n", {}, "METIS"),
        ("# by NetworkX\n0 2\n1 {}\n2 {'weight': 3}\n1 0\n2 0\n", {}, "multiline adjacency list"),
        ("id,u,v\n0,10,11\n1,11,12\nTotal,21,23\n", {}, "line 4: 'Total' marks a sum"),
        ("@nodes\nlabel\n1\n", {}, "LGF"),
        ("*Vertices 2\n*Edges\n1 2\n", {}, "Pajek"),
        ("graph G {\na -- b\n}\n", {}, "DOT"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 0,5\n", {}, "decimal points"),
        ("%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 2\n", {}, "must be square"),
        ("%%MatrixMarket matrix coordinate pattern general\n2 2 2\n1 2\n", {}, "not valid Matrix Market"),
        ("%%MatrixMarket matrix array real general\n90000 90000\n1\n", {}, "claims 8,100,000,000 entries"),
    ],
)
def test_an_ambiguous_or_foreign_file_is_refused_with_the_way_out(read, content, options, message):
    with pytest.raises(HolderError, match=message):
        read(content, **options)


@pytest.mark.parametrize("options", [{}, {"format": "edgelist"}, {"columns": "1,2"}])
def test_each_side_of_a_bipartite_konect_file_has_its_own_numbers(read, options):
    network = read("% bip positive\n% 3 2 2\n1 1 5\n1 2 1\n2 1 3\n", "out.loans", **options)
    assert network.names == ["left 1", "right 1", "right 2", "left 2"]
    assert network.edges.T.tolist() == [[0, 1], [0, 2], [1, 3]]
    assert read("% bip unweighted\nu1 v1\nu1 v2\n", **options).names == ["u1", "v1", "v2"]
    assert read("% sym unweighted\n1 2\n2 3\n", **options).names == ["1", "2", "3"]


@pytest.mark.parametrize(
    "content", ["x y, z\ny x, z\nz x, y\n", "x\ty, z\ny\tz\n", "x y, z\ny z\nz\n", "x y;z\ny x;z\n"]
)
def test_an_adjacency_list_with_two_separators_is_refused(read, content):
    with pytest.raises(HolderError, match="may be one node, or hold a second separator"):
        read(content, "a.adjlist")


def test_an_adjacency_list_may_have_names_that_contain_each_other(read):
    assert read("York,New York\nNew York,Leeds\n", "a.adjlist").names == ["York", "New York", "Leeds"]
    assert read('"New York",York\n', "a.adjlist").names == ["New York", "York"]


def test_a_first_line_that_stands_apart_needs_the_users_word(read):
    content = listing("{},{}", "who,whom\n")
    with pytest.raises(HolderError, match=r"Line 1 may be a header, or an edge.*with #.*--format edgelist"):
        read(content)
    assert (
        named_edges(read(f"#{content}")) == named_edges(read(content, columns="who,whom")) == set(map(frozenset, EDGES))
    )
    assert len(read(content, format="edgelist").names) == 6


@pytest.mark.parametrize("columns", [None, "node1,node2", "1,2"])
def test_a_header_may_start_with_a_hash(read, columns):
    content = listing("{0}\t{1}\t9.{0}\t9.{1}\t0.4", "# exported\n#node1\tnode2\tnode1_id\tnode2_id\tscore\n")
    assert named_edges(read(content, columns=columns)) == set(map(frozenset, EDGES))


def test_a_comment_with_the_words_of_a_header_is_no_header(read):
    assert named_edges(read(listing("{} {} 2", "# links from to\n"))) == set(map(frozenset, EDGES))
    assert read("# 1 2\n3 4\n4 5\n", columns="1,2").names == ["3", "4", "5"]


def test_a_gml_key_may_start_with_an_underscore(read):
    nodes = 'node [ id 0 label "_a _b" _pos "1, 2" ] node [ id 1 label "c" ]'
    content = f'graph [ _tool "x"\n{nodes} edge [ source 0 target 1 ] ]'
    assert named_edges(read(content, "a.gml")) == {frozenset(("_a _b", "c"))}


def test_nodes_are_named_as_yed_shows_them(read):
    label = "<y:GenericNode><y:NodeLabel>{}<y:LabelModel/></y:NodeLabel></y:GenericNode>"
    node = '<node id="n{}"><data key="d6">' + label + "</data></node>"
    start = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:y="http://www.yworks.com/xml/graphml"><graph>'
    for labels, names in ((["up", "down"], ["up", "down"]), (["same", "same"], ["n0", "n1"])):
        nodes = "".join(node.format(*numbered) for numbered in enumerate(labels))
        assert read(f'{start}{nodes}<edge source="n0" target="n1"/></graph></graphml>', "a.graphml").names == names
