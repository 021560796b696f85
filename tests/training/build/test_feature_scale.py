import json

import pytest

JUMPING = ["model.residual_first=false", "model.jumping_knowledge=cat"]


@pytest.mark.parametrize(
    ("size", "overrides", "way_out"),
    [
        (80, [], "model.residual_first=false"),
        (2, [], None),
        (80, ["model.residual_first=false"], None),
        (80, ["model.embed=false"], None),  # the first layer changes the width, and so has no residual
        (80, JUMPING, None),
        (80, [*JUMPING, "model.jumping_input=true"], "model.jumping_input=false"),
    ],
)
def test_large_features_that_reach_the_readout_get_a_note(holder_command, tmp_path, size, overrides, way_out):
    graphs = [{"edges": [[0, 1]], "x": [[size, i / 20], [-size, 0.5]], "target": i / 7} for i in range(20)]
    (tmp_path / "graphs.jsonl").write_text("\n".join(map(json.dumps, graphs)))
    data = ["dataset=file", f"dataset.path={tmp_path / 'graphs.jsonl'}"]
    status, printed = holder_command("train", *data, "trainer.fast_dev_run=true", *overrides)
    printed = " ".join(printed.split())
    assert status == 0 and (f"typical size of {size}," in printed) == bool(way_out)
    assert way_out is None or f"or set {way_out}." in printed
