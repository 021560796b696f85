import json

import pytest


@pytest.mark.parametrize(
    ("size", "overrides", "warned"), [(80, [], True), (2, [], False), (80, ["model.residual_first=false"], False)]
)
def test_large_features_that_reach_the_readout_get_a_note(holder_command, tmp_path, size, overrides, warned):
    graphs = [{"edges": [[0, 1]], "x": [[size, i / 20], [-size, 0.5]], "target": i / 7} for i in range(20)]
    (tmp_path / "graphs.jsonl").write_text("\n".join(map(json.dumps, graphs)))
    data = ["dataset=file", f"dataset.path={tmp_path / 'graphs.jsonl'}"]
    status, printed = holder_command("train", *data, "trainer.fast_dev_run=true", *overrides)
    assert status == 0 and (f"typical size of {size}," in " ".join(printed.split())) == warned
