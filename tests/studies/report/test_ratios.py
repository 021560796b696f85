from holder.config.study.file import read_study
from holder.studies.figures.timings import draw
from holder.studies.results import Result


def test_the_ratios_name_each_cut_and_each_model_that_they_leave_out(tmp_path):
    study = read_study("table7")
    cells = {cell.row: cell for cell in study.all_cells()}
    timed = [("GCN", 2.0, "A40", "full"), ("SortMPNN", 1.0, "A40", "two batches"), ("GINE", 9.0, "CPU", "one batch")]
    results = [Result(cells[row], [{"device": on}], seconds, None, 1, scale, "") for row, seconds, on, scale in timed]
    draw(study, results, tmp_path)
    table = (tmp_path / "ratios.md").read_text()
    assert "| SortMPNN | 0.50 |" in table and "Not full scale: two batches." in table
    assert "| GINE" not in table and "one batch" not in table and "another device than GCN: GINE." in table
