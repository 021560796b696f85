import pytest

from holder.config.study.file import read_study
from holder.support.errors import HolderError


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "study.yaml").write_text(text)
        return read_study(str(tmp_path / "study.yaml"))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "rows: [sortmpnn, gin]\ncolumns: [mutag]",
        "models: [SortMPNN, GIN]\ndatasets: MUTAG",
        "rows: [model=sortmpnn, model=gin]\nsettings: dataset=mutag",
        "rows: [model=sortmpnn dataset=mutag, [model=gin, dataset=mutag]]",
        "rows: [{model: sortmpnn}, {model: gin}]\ndataset: mutag",
        "rows: {Sort: sortmpnn, GIN: model=gin}\ncolumns: {M: [dataset=mutag]}",
        "rows: {model: [sortmpnn, gin]}\ncolumns: {dataset: [mutag]}",
        "rows: ['model=sortmpnn,gin']\ncolumns: [dataset=mutag]",
        "grid: {model: [sortmpnn, gin], dataset: [mutag]}",
        "settings: {model: [sortmpnn, gin], dataset: mutag}",
        "\ufeffrows:\r\n- sortmpnn\r\n- gin\r\ncolumns: [mutag]\r\nnotes:\r\n",
    ],
)
def test_the_ways_to_write_one_study(read, text):
    settings = [cell.settings for cell in read(text).all_cells()]
    assert settings == [{"model": "sortmpnn", "dataset": "mutag"}, {"model": "gin", "dataset": "mutag"}]


def test_a_grid_names_its_cells_and_stands_datasets_side_by_side(read):
    study = read(
        "rows: {Sort: {model: sortmpnn}, Deep: {model: gin, model.depth: 9}}\n"
        "grid: {model: {depth: [2, 3]}, dataset: [mutag, ptc]}"
    )
    assert list(study.rows) == ["Sort depth=2", "Sort depth=3", "Deep"] and list(study.columns) == ["mutag", "ptc"]


def test_lists_that_are_values_are_no_grid(read):
    (cell,) = read("rows: {a: {dataset.targets: [x, y], aggregation.options.sizes: [[1, 2]]}}").all_cells()
    assert cell.settings == {"dataset.targets": ["x", "y"], "aggregation.options.sizes": [1, 2]}
    (cell,) = read("settings: {measure: 'm:f'}\nrows: {a: {widths: [1, 2]}}").all_cells()
    assert cell.settings["widths"] == [1, 2]


def test_seeds_baselines_and_exponents_as_people_write_them(read):
    assert read("rows: [gin]\nseeds: 3").seeds == [0, 1, 2]
    assert read("rows: {A: gcn, B: gin}\nbaseline: B").baseline == "B"
    assert read("rows: [gin]\nbaseline: false").baseline is False
    (cell,) = read("rows: {a: {aggregation.options.eps: 1e-3}}").all_cells()
    assert cell.settings == {"aggregation.options.eps": 0.001}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must hold a mapping"),
        ("rows: [a", "not valid YAML"),
        ("title: x", "needs `rows`"),
        ("rows: 3", "under `rows`: Give a list"),
        ("rows: []", "under `rows`: Give a list"),
        ("rows: [3]", "a mapping or a list of KEY=VALUE"),
        ("rows: [sortmpn]", "Did you mean 'sortmpnn'"),
        ("rows: [gin, gin]", "'gin' is there twice"),
        ("rows: {model: gin, dataset: mutag}", "are settings, and no names"),
        ("rows: [gin]\nbase: {dataset: mutag}", "Unknown key 'base'"),
        ("rows: [gin]\nmodels: [gcn]", "both give `rows`"),
        ("rows: [gin]\ncolums: [mutag]", "Did you mean 'columns'"),
        ("rows: [gin]\nseeds: [0, 0]", "seed is repeated"),
        ("rows: [gin]\nseeds: [0.5]", "`seeds` must be"),
        ("rows: [gin]\nseeds: 0", "`seeds` must be"),
        ("rows: [gin]\nseeds: 1000000000", "up to 1,000 seeds"),
        ("rows: [gin]\nbaseline: gcn", "Unknown baseline"),
        ("rows: [gin]\ndigits: many", "`digits` must be a whole number"),
        ("rows: [gin]\nnotes: {a: b}", "`notes` must be a list"),
        ("rows: [gin]\nsettings: 5", "a mapping or a list of KEY=VALUE"),
        ("rows: [gin]\ncells: {gcn: {score: null}}", "Unknown row 'gcn'"),
        ("rows: [gin]\npublished: {gin: 0.5}", "must map columns to values"),
        ("rows: [gin]\npublished: {gin: {score: high}}", "as mean or"),
        ("rows: [gin]\npublished: {gin: {score: []}}", "as mean or"),
        ("rows: [gin]\nconfig_dir: nowhere", "does not exist"),
        ("grid: {model.depth: []}", "needs a list of plain values"),
        ("grid: {model.depth: [2, 2]}", "is repeated"),
        ("grid: {model.depth: [2, 3]}\ncolumns: [model.depth=4]", "in the grid and in `columns`"),
        (f"grid: {{model.depth: {[*range(99)]}, model.width: {[*range(99)]}}}", "up to 2,000 cells"),
    ],
)
def test_a_malformed_study_gets_one_message_that_names_the_file(read, text, message):
    with pytest.raises(HolderError, match=message) as raised:
        read(text)
    assert "study.yaml" in str(raised.value) and "\n" not in str(raised.value)
