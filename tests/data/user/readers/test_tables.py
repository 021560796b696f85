import gzip
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import torch
from openpyxl.xml.constants import SHEET_MAIN_NS
from pyarrow import parquet

from holder.data.user.dataset import load_file
from holder.data.user.readers import grid
from holder.data.user.readers.rows import read_rows
from holder.support import text
from holder.support.errors import HolderError

TARGET = "IC50 (µM)"
TABLE = [
    ["name", "smiles", TARGET],
    ["Éthanol", "CCO", "1234.5"],
    ["benzene", "c1ccccc1", "0.25"],
    ["amine", "CCN", "-3.125"],
    ["unknown", "CCCC", ""],
]


def delimited(separator=",", cell=str, table=TABLE):
    return "".join(separator.join(map(cell, row)) + "\n" for row in table)


CLEAN = delimited()
COMMAS = delimited(";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "tabs": delimited("\t"),
    "semicolons": delimited(";"),
    "decimal commas": COMMAS,
    "thousands points": COMMAS.replace("1234", "1.234"),
    "thousands spaces": COMMAS.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "typographic minus": CLEAN.replace("-3", "−3"),
    "exponent": CLEAN.replace("1234.5", "1.2345E+03"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": delimited("\t").encode("utf-16"),
    "latin-1": CLEAN.encode("latin-1"),
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Assay 7: SMILES, names and results\n\n" + CLEAN,
    "padded title": "SMILES export,,\nmade,today,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + delimited(";"),
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "letter case": CLEAN.replace("smiles", "SMILES").replace("IC50", "ic50"),
    "spaces": delimited(cell=" {} ".format),
    "quotes": delimited(", ", '"{}"'.format),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "NA": CLEAN.replace("CCCC,", "CCCC,NA"),
    "#N/A": CLEAN.replace("CCCC,", "CCCC,#N/A"),
    "short row": CLEAN.replace("CCCC,", "CCCC"),
    "reversed": delimited(table=[row[::-1] for row in TABLE]),
    "other name": CLEAN.replace("smiles", "Canonical_SMILES"),
    "unnamed structure": CLEAN.replace("smiles", "structure"),
    "line break in a cell": CLEAN.replace("amine", '"an\namine"'),
}


def assert_reads_as_the_table(path):
    data = load_file(path, targets=[TARGET], split="none")
    assert data.dataset.store.y.flatten().tolist() == [1234.5, 0.25, -3.125]
    assert data.dataset.store.node_ptr.diff().tolist() == [3, 6, 3]
    assert data.dataset.task.kind == "regression"
    assert data.rows[0].cells[data.columns.index("name")].strip() == "Éthanol"
    assert [row.reason for row in data.skipped] == ["The row has no label."]
    return data


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(saved, way):
    assert_reads_as_the_table(saved(SAVED[way], "data (1).CSV"))


def test_a_workbook_with_notes_a_title_and_a_margin(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the SMILES"])
    sheet = book.create_sheet("results")
    sheet.append([None, "Assay 7"])
    for name, smiles, value in TABLE:
        sheet.append([None, name, smiles, float(value) if value[-1:].isdigit() else value])
    book.save(tmp_path / "data.xlsx")
    data = assert_reads_as_the_table(tmp_path / "data.xlsx")
    assert data.rows[0].place.endswith("row 3")
    assert any("'results'" in note for note in data.dataset.notes)

    sheet["D6"] = "=D3*2"
    book.save(tmp_path / "data.xlsx")
    with pytest.raises(HolderError, match=r"row 6.*'=D3\*2'.*never computed"):
        load_file(tmp_path / "data.xlsx", targets=[TARGET])


def test_a_workbook_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 20_000)
    with pytest.raises(HolderError, match="unpacks to more than"):
        read_rows(tmp_path / "big.xlsx")


def test_a_workbook_is_measured_by_its_cells_and_not_by_its_file(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    for _ in range(100):
        book.active.append([0])
    book.save(tmp_path / "numbers.xlsx")
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    listed = f'<Override PartName="/xl/texts.xml" ContentType="{kind}"/></Types>'
    with zipfile.ZipFile(tmp_path / "numbers.xlsx") as old, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as new:
        for name in old.namelist():  # each cell now points to the one text
            new.writestr(name, old.read(name).decode().replace('t="n"', 't="s"').replace("</Types>", listed))
        new.writestr("xl/texts.xml", f'<sst xmlns="{SHEET_MAIN_NS}"><si><t>{"C" * 2000}</t></si></sst>')
    assert len(read_rows(tmp_path / "a.xlsx")) == 100
    monkeypatch.setattr(text, "MAX_BYTES", 100_000)
    with pytest.raises(HolderError, match="unpacks to more than"):
        read_rows(tmp_path / "a.xlsx")
    monkeypatch.setattr(grid, "MAX_CELLS", 99)
    monkeypatch.delattr(openpyxl, "load_workbook")
    with pytest.raises(HolderError, match="more than 99 cells"):
        read_rows(tmp_path / "a.xlsx")


LONG = ["C" * 2000] * 100


@pytest.mark.parametrize(
    ("column", "options"),
    [
        (pa.array(LONG), {}),
        (pa.array(LONG).dictionary_encode(), {}),
        (pa.array(LONG), {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}),
        (pa.array(LONG, pa.binary(2000)), {}),
        (pa.array([[{"text": one}] for one in LONG]), {"row_group_size": 30}),
        (pa.array([[("key", one)] for one in LONG], pa.map_(pa.string(), pa.string())), {}),
        (pa.array([[0] * 250] * 100), {}),
    ],
    ids=["repeats", "categories", "prefixes", "fixed length", "nested", "map", "runs of numbers"],
)
def test_a_parquet_file_is_measured_as_it_is_decoded(tmp_path, monkeypatch, column, options):
    parquet.write_table(pa.table({"smiles": ["CCO"] * 100, "more": column}), tmp_path / "a.parquet", **options)
    monkeypatch.setattr(text, "MAX_BYTES", 300_000)
    assert len(read_rows(tmp_path / "a.parquet")) == 100
    monkeypatch.setattr(text, "MAX_BYTES", 100_000)
    with pytest.raises(HolderError, match="unpacks to more than"):
        read_rows(tmp_path / "a.parquet")


def test_every_row_comes_back_in_order_with_its_line_and_cells(saved):
    path = saved('id,smiles\n1,CCO\n\n2,\n"3\nb",C(C\n4,CC,extra\n5,"CC\nO"\n6,N(C)(C)(C)(C)C\n7,[Na+]\n')
    source = read_rows(path)
    rows = list(source)
    assert (source.kind, source.columns, len(source)) == ("molecules", ("id", "smiles"), 7)
    assert [row.line for row in rows] == [2, 4, 5, 7, 8, 10, 11]
    assert [row.graph is None for row in rows] == [row.reason is not None for row in rows]
    for row, said in zip(rows[1:6], ("empty", "not valid", "3 cells", "line break", "valence"), strict=True):
        assert said in row.reason
    assert rows[3].cells == ("4", "CC | extra")
    assert [rows[0].graph.num_nodes, rows[6].graph.num_nodes] == [3, 1]


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("a.smi", "CCO ethyl alcohol\n# a note\nc1ccccc1\tbenzene\n", ("smiles", "name")),
        ("a.smi", "SMILES Name\nCCO ethanol \nc1ccccc1  benzene\n", ("SMILES", "Name")),
        ("a.txt", "CCO\nc1ccccc1\n", ("smiles",)),
        ("a.csv", "smiles\nCCO\nc1ccccc1", ("smiles",)),
        ("a.csv", "1,CCO,CI\n2,c1ccccc1,CI\n", ("column 1", "smiles", "column 3")),
        ("a.csv", "CCO,,\nc1ccccc1,1,2\nCCC,3,4\n", ("smiles", "column 2", "column 3")),
        ("a.csv", ",drug,y\n0,CCO,1\n1,c1ccccc1,2\n", ("column 1", "drug", "y")),
        ("a.csv", ",smiles,x,x\n0,CCO,1,2\n1,c1ccccc1,1,2\n", ("column 1", "smiles", "x", "x (copy 2)")),
    ],
)
def test_lists_of_smiles_lose_no_molecule_to_a_header(saved, name, content, columns):
    source = read_rows(saved(content, name))
    assert source.columns == columns
    assert [row.graph.num_nodes for row in source][:2] == [3, 6]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN, {"targets": ["IC50"]}, r"Unknown column 'IC50'.*name, smiles, IC50 \(µM\)"),
        (CLEAN, {"targets": []}, r"Name what to predict.*name, smiles, IC50"),
        (CLEAN, {"smiles_column": "mol"}, "Unknown column 'mol'.*name, smiles"),
        (CLEAN, {"targets": ["smiles"]}, "holds the molecules"),
        (CLEAN.replace("name", TARGET), {}, "columns 1 and 3 are each named"),
        (CLEAN.replace("smiles", "b_smiles").replace("name", "a_smiles"), {}, "several columns of SMILES"),
        (CLEAN.replace("benzene", '"benzene'), {}, "line 3: a quote is not closed"),
        (CLEAN.replace("0.25", ">10000"), {}, r"line 3, column 'IC50 \(µM\)': '>10000' is a bound"),
        (CLEAN.replace("0.25", ">10000"), {"task": "regression"}, "'>10000' is a bound"),
        (CLEAN.replace("0.25", "0,25"), {}, "line 3: The row has 4 cells"),
        (delimited(";").replace("0.25", "0,25"), {}, "line 2.*decimal point.*line 3.*decimal comma"),
        ("a,b\n1,2\n", {}, "no column of SMILES.*a, b"),
        ("smiles,y\n", {}, "only a header"),
        ("", {}, "is empty"),
    ],
)
def test_what_cannot_be_read_is_named(saved, content, options, message):
    with pytest.raises(HolderError, match=message):
        load_file(saved(content), **{"targets": [TARGET], "split": "none", **options})


def test_other_formats_are_named(saved):
    for content, name, message in (
        ("x", "a.feather", ".feather is not read"),
        ("x", "a.parquet", "not a readable Parquet"),
        ("x", "a.xlsx", "not a readable xlsx"),
        (b"PK\x03\x04rest", "a.csv", "workbook or a zip"),
    ):
        with pytest.raises(HolderError, match=message):
            read_rows(saved(content, name))


@pytest.mark.parametrize(
    ("name", "targets", "rows", "unreadable", "kind"),
    [
        ("BBBP.csv", ["p_np"], 2050, 11, "binary"),
        ("logBB.sdf", ["logBB"], 298, 0, "regression"),
        ("ogbg_molesol.zip", None, 1128, 0, "regression"),
    ],
)
def test_published_files_have_their_counts(mirror, name, targets, rows, unreadable, kind):
    data = load_file(mirror / "molecules" / name, targets=targets)
    assert (len(data.rows) + len(data.skipped), len(data.skipped)) == (rows, unreadable)
    assert data.dataset.task.kind == kind
    assert torch.cat(list(data.dataset.split.values())).sort().values.tolist() == list(range(len(data.rows)))


def test_a_table_opens_without_torch_or_rdkit(saved):
    script = "import sys; from holder.data.user.readers import network, rows; rows.read_rows(sys.argv[1])"
    script += "; print(*sys.modules)"
    root = Path(__file__).parents[4]
    loaded = subprocess.check_output([sys.executable, "-c", script, saved(CLEAN)], text=True, cwd=root).split()
    assert {"torch", "rdkit", "numpy"}.intersection(loaded) == {"numpy"}


def test_parquet_and_a_zipped_table_read_like_the_text(saved, tmp_path):
    frame = pd.read_csv(saved(CLEAN)).astype({TARGET: "float32", "name": "category"})
    frame.assign(bits=[[1, 0]] * 4).set_axis([7, 5, 3, 9]).to_parquet(tmp_path / "a.parquet")
    assert assert_reads_as_the_table(tmp_path / "a.parquet").rows[1].place.endswith("row 2")
    frame.to_parquet(tmp_path / "a.parquet.gzip", compression="gzip")  # the name that pandas' manual suggests
    assert_reads_as_the_table(tmp_path / "a.parquet.gzip")
    for name, content in (("in/a.tsv", delimited("\t")), ("a.parquet", (tmp_path / "a.parquet").read_bytes())):
        with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
            for member in (name, "README.txt", "__MACOSX/in/._a.tsv"):
                archive.writestr(member, content)
        assert_reads_as_the_table(tmp_path / "a.zip")
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.writestr("b.csv", CLEAN)
    with pytest.raises(HolderError, match="a zip that holds no other"):
        read_rows(tmp_path / "a.zip")


EXTENDED = "C[C@H](O)[C@@H](C)Cl |o1:1,3|"


@pytest.mark.parametrize(
    ("name", "form", "head"),
    [
        ("a.smi", "{} {}", ""),
        ("a.smi", "{} {}", "smiles id\n"),
        ("a.cxsmiles", "{}\t{}", "smiles\tid\n"),
        ("a.smi", "{},{}", ""),
        ("a.smi", "{1}\t{0}", ""),
        ("a.csv", "{},{}", "smiles,id\n"),
        ("a.csv", '"{}",{}', "smiles,id\n"),
    ],
)
def test_an_extension_belongs_to_its_smiles(saved, name, form, head):
    given = [(EXTENDED, "m1"), ("CCO", "m2"), ("[CH2]CC |^1:0|", "m3")]
    rows = list(read_rows(saved(head + "".join(form.format(*row) + "\n" for row in given), name)))
    assert [set(row.cells) for row in rows] == list(map(set, given))
    assert [row.graph.num_nodes for row in rows] == [6, 3, 3]


@pytest.mark.parametrize("column", ["smiles", "rxn"])
def test_reactions_are_called_reactions(saved, column):
    with pytest.raises(HolderError, match="This is a reaction"):
        load_file(saved(f"{column},y\nCCN>>CC=N,1.5\nCC.O>[Pt]>CCO,2\n"), targets="y")


def test_pubchems_rows_about_the_columns_are_no_molecules(saved):
    head = "PUBCHEM_RESULT_TAG,PUBCHEM_EXT_DATASOURCE_SMILES,AC50\nRESULT_TYPE,,FLOAT\nRESULT_UNIT,,MICROMOLAR\n"
    data = load_file(saved(head + "1,CCO,0.5\n2,CCN,2\n"), targets="AC50", split="none")
    assert ([row.line for row in data.rows], data.skipped) == ([4, 5], [])
    assert "The 2 RESULT_ rows" in " ".join(data.dataset.notes)
    reordered = saved("smiles,PUBCHEM_RESULT_TAG,AC50\n,RESULT_TYPE,FLOAT\nCCO,1,0.5\nCCN,2,2\n")
    assert [row.line for row in load_file(reordered, targets="AC50", split="none").rows] == [3, 4]


def test_a_second_column_of_smiles_gets_a_note(saved):
    data = load_file(saved("smiles,medium,code,y\nCCN,CCO,B,1.5\nCCC,O,N,2\n"), targets="y", split="none")
    assert [note.split("'")[1] for note in data.dataset.notes if "holds SMILES too" in note] == ["medium"]
