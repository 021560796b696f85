import contextlib
import io

import pytest
import torch

from holder.runs.checkpoints import (
    DamagedCheckpointError,
    checkpoint_bytes,
    load_checkpoint,
    load_progress,
    save_progress,
)
from holder.support.errors import HolderError


def flipped(data, place, bits=0x10):
    return data[:place] + bytes([data[place] ^ bits]) + data[place + 1 :]


def test_no_damaged_byte_changes_what_is_loaded(tmp_path):
    weights = torch.arange(8.0)
    data = checkpoint_bytes({"weights": weights})
    for place in range(len(data)):
        with contextlib.suppress(DamagedCheckpointError):  # the rest are bytes of padding and of unused fields
            loaded = load_checkpoint(tmp_path, io.BytesIO(flipped(data, place)))
            assert loaded["format"] == 1 and torch.equal(loaded["weights"], weights)
    for damaged in (b"", data[:-30], flipped(data, data.index(weights.numpy().tobytes()))):
        with pytest.raises(DamagedCheckpointError, match="is damaged"):
            load_checkpoint(tmp_path, io.BytesIO(damaged))


def test_progress_falls_back_to_the_last_good_checkpoint(tmp_path, capsys):
    assert load_progress(tmp_path) is None
    for epoch in (1, 2, 3):
        save_progress(tmp_path, {"epoch": epoch, "finished": False})
    assert load_progress(tmp_path)["epoch"] == 3 and capsys.readouterr().err == ""
    (tmp_path / "last.ckpt").write_bytes(b"")
    assert load_progress(tmp_path)["epoch"] == 2 and "from the checkpoint before it" in capsys.readouterr().err
    (tmp_path / "previous.ckpt").write_bytes(b"")
    assert load_progress(tmp_path) is None and "from its start" in capsys.readouterr().err
    save_progress(tmp_path, {"epoch": 4, "finished": True})
    assert [path.name for path in tmp_path.iterdir()] == ["last.ckpt"]
    save_progress(tmp_path, {"format": 99})
    with pytest.raises(HolderError, match="Upgrade"):  # it is not damaged, and must not be trained over
        load_progress(tmp_path)
