import csv
import gzip
import hashlib
import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

from holder.data.encodings import with_encoding
from holder.data.io.cache import fetch
from holder.data.molecules import smiles_store
from holder.data.sources import peptides
from holder.data.sources.peptides import PROPERTIES, load_peptides
from holder.support.errors import HolderError, MissingDataError

SPLIT = {"train": np.arange(12)[::-1], "val": np.arange(12, 16), "test": np.arange(16, 20)}
RANDOM = np.random.default_rng(0).normal(size=(20, 11))
STAND_IN = (RANDOM - RANDOM.mean(0)) / RANDOM.std(0)


@pytest.fixture
def lines(mirror, monkeypatch):
    """The header and first 20 peptides of the real func table."""
    monkeypatch.delenv("HOLDER_MIRROR")
    return gzip.decompress((mirror / peptides.FILES["func"].name).read_bytes()).decode().splitlines()[:21]


@pytest.fixture
def publish(publisher, monkeypatch):
    """Serve stand-ins for the publisher's files, and expect their checksums."""
    for key, file in peptides.FILES.items():
        monkeypatch.setitem(peptides.FILES, key, replace(file, urls=(f"{publisher.url}/{key.replace(' ', '_')}",)))

    def serve(key, lines, split=SPLIT, trusted=True):
        for name, content in [(key, gzip.compress("\n".join(lines).encode())), ("split", pickle.dumps(split, 4))]:
            publisher.files[name.replace(" ", "_")] = content
            if trusted:
                file = replace(peptides.FILES[name], md5=hashlib.md5(content).hexdigest())
                monkeypatch.setitem(peptides.FILES, name, file)

    return serve


def struct_table(lines, targets):
    """Real peptides with random targets. The columns are not in the order of ours."""
    rows = [[row["smiles"], *y[::-1]] for row, y in zip(csv.DictReader(lines), targets, strict=True)]
    return [",".join(map(str, row)) for row in [["smiles", *PROPERTIES[::-1]], *rows]]


def test_struct_from_download_to_encoding(lines, publish, publisher):
    publish("struct", struct_table(lines, STAND_IN))
    dataset = with_encoding(load_peptides("struct"), "lappe", 10)
    assert dataset.store.y.numpy() == pytest.approx(STAND_IN, abs=1e-6)
    assert dataset.store.x.equal(smiles_store([row["smiles"] for row in csv.DictReader(lines)]).x)
    assert (dataset.task.metric, dataset.split["train"].tolist()) == ("mae", list(range(12)))
    assert dataset.store.columns["encoding"].isfinite().all()
    assert load_peptides("struct").store.digest() == dataset.store.digest()
    assert publisher.requests == ["struct", "split"]


@pytest.mark.parametrize("key", ["struct", "earlier struct"])
@pytest.mark.parametrize("physical", [False, True])
def test_either_struct_file_under_either_name_gives_targets_on_the_published_scale(lines, publish, key, physical):
    publish(key, struct_table(lines, STAND_IN * np.logspace(-1, 6, 11) + 1000 if physical else STAND_IN))
    dataset = load_peptides("struct")
    assert dataset.store.y.numpy() == pytest.approx(STAND_IN, abs=1e-6)
    assert any("have been standardised" in note for note in dataset.notes) == physical


def test_an_earlier_struct_file_saved_under_the_later_name_passes_the_checksum(
    lines, publish, publisher, empty_cache, monkeypatch
):
    assert peptides.FILES["struct"].other_md5 == peptides.FILES["earlier struct"].md5
    publish("earlier struct", struct_table(lines, STAND_IN * 300))
    file = replace(peptides.FILES["struct"], other_md5=peptides.FILES["earlier struct"].md5)
    monkeypatch.setitem(peptides.FILES, "struct", file)
    (empty_cache / "raw").mkdir(parents=True)
    (empty_cache / "raw" / file.name).write_bytes(publisher.files["earlier_struct"])
    assert load_peptides("struct").store.y.numpy() == pytest.approx(STAND_IN, abs=1e-6)
    assert publisher.requests == ["split"]


def test_func_labels(lines, publish):
    publish("func", lines)
    assert load_peptides("func").store.y.tolist() == [json.loads(row["labels"]) for row in csv.DictReader(lines)]


def test_the_real_func_files_pass_their_checksums_and_hold_the_official_split(mirror, publish):
    smiles, y = peptides._read_table(fetch(peptides.FILES["func"]), "func")
    split = peptides._read_split(fetch(peptides.FILES["split"]), len(smiles))
    assert y.shape == (15535, 10) and [len(part) for part in split.values()] == [10873, 2331, 2331]


def test_a_missing_or_other_struct_file_says_what_to_put_where(lines, publish, empty_cache):
    with pytest.raises(MissingDataError) as error:
        load_peptides("struct")
    assert str(empty_cache / "raw" / "peptide_structure_normalized_dataset.csv.gz") in str(error.value)
    publish("struct", struct_table(lines, STAND_IN), trusted=False)
    with pytest.raises(MissingDataError, match="the published file's is c240c1c1"):
        load_peptides("struct")


@pytest.mark.parametrize(
    ("targets", "split", "message"),
    [
        (STAND_IN, SPLIT | {"test": np.arange(15, 20)}, "names graph 15 twice"),
        (STAND_IN, SPLIT | {"test": np.arange(16, 21)}, "names graph 20"),
        (STAND_IN, SPLIT | {"test": np.arange(16, 19)}, "divides 19 molecules"),
    ],
)
def test_look_alikes_are_refused(lines, publish, targets, split, message):
    publish("struct", struct_table(lines, targets), split)
    with pytest.raises(HolderError, match=message):
        load_peptides("struct")


def test_struct_trains_from_the_command_line_when_the_first_address_fails_and_the_second_is_busy_once(
    lines, publish, publisher, tmp_path, holder_command, monkeypatch
):
    command = [
        "train",
        "model=sortmpnn",
        "dataset=peptides_struct",
        "trainer.max_epochs=2",
        f"run_dir={tmp_path / 'run'}",
    ]
    status, printed = holder_command(*command)
    assert status == 1 and "peptide_structure_normalized_dataset.csv.gz" in printed and not (tmp_path / "run").exists()
    publish("struct", struct_table(lines, STAND_IN))
    publisher.files.update(first=404, second=[(429, "0"), publisher.files["struct"]])
    urls = (f"{publisher.url}/first", f"{publisher.url}/second")
    monkeypatch.setitem(peptides.FILES, "struct", replace(peptides.FILES["struct"], urls=urls))
    status, printed = holder_command(*command)
    assert publisher.requests[-4:] == ["first", "second", "second", "split"]
    result = json.loads((tmp_path / "run" / "result.json").read_text())
    assert (status, result["metric"]) == (0, "mae") and 0 < result["mean"] < 10 and "published" not in printed
