"""Scores of unlike metrics share no scale."""

from holder.studies.compare.entries import Entry
from holder.studies.figures import comparison
from holder.studies.report.comparison import Style


def test_each_metric_has_its_own_colours_and_is_named_in_its_cells(tmp_path, monkeypatch):
    def shade_cells(panel, shade, colours):
        drawn.update(shade=shade.ravel().tolist(), texts=[text.get_text() for text in panel.texts])
        return real(panel, shade, colours)

    drawn, real = {}, comparison.shade_cells
    monkeypatch.setattr(comparison, "shade_cells", shade_cells)
    cells = {"a": ("accuracy", 0.5), "b": ("accuracy", 0.6), "c": ("auroc", 0.9), "d": ("auroc", 0.8)}
    entries = [Entry(row, "", [{"data_hash": "d", "metric": m, "scores": [s]}]) for row, (m, s) in cells.items()]
    comparison.draw_heat_map("", entries, Style().text, tmp_path / "heatmap")
    assert drawn["shade"] == [0, 1, 1, 0] and drawn["texts"][1:3] == ["60.00\naccuracy (%)", "0.9000\nauroc"]
