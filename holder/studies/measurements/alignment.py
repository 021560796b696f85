"""The accuracy of alignment against noise, for a trained model and for the baselines that need no training."""

import time
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import torch

from holder.alignment.decoding import decode
from holder.alignment.faq import BASELINES, refine
from holder.config.schema import Config
from holder.data.sources.pairs import alignment_pairs
from holder.inference.trained import load_models
from holder.runs.folder import RunFolder
from holder.runs.records import origin_of, provenance, read_versioned
from holder.support.errors import HolderError, check_choice
from holder.training.devices import choose_accelerator
from holder.training.experiment import run_experiment
from holder.training.results.scoring import outputs_of


def trained(
    folder: Path, seed: int, config: Config, noises: list[float], pairs: int, refined: bool = False
) -> dict[str, Any]:
    """Train once, then test on `pairs` test pairs at each noise; if `refined`, also after FAQ.

    The record keeps the first test pair at the noise nearest to that of training, for the picture, and the validation
    accuracy after each epoch.
    """
    dataset = config.dataset
    started = time.process_time()
    result = run_experiment(config)
    cpu_seconds = round(time.process_time() - started, 1)  # of the last sitting, if the run was resumed
    assert result is not None and config.run_dir is not None and dataset.noise is not None
    model = load_models(config.run_dir).models[0].to(choose_accelerator(config.trainer))
    shown = noises[int(np.abs(np.subtract(noises, dataset.noise)).argmin())]
    data: dict[str, Any] = {"training_seconds": result["seconds"], "training_noise": dataset.noise}
    history = read_versioned(RunFolder.of(config).fit_dir("holdout") / "fit.json")["history"]
    data |= {"training_cpu_seconds": cpu_seconds, "curve": [round(row["val_accuracy"], 5) for row in history]}
    for noise in noises:
        store = _test_pairs(pairs, family=dataset.family, nodes=dataset.nodes, density=dataset.density, noise=noise)
        scores, truth = outputs_of(model, store, torch.arange(pairs), config.batch_size).numpy(), store.y.numpy()
        mappings, (first, second) = [decode(each) for each in scores], store.adjacency.numpy()
        data[f"at {noise:g}"] = _accuracy(mappings, truth)
        if refined:
            better = [refine(a * 1.0, b * 1.0, start) for a, b, start in zip(first, second, mappings, strict=True)]
            data[f"refined at {noise:g}"] = _accuracy(better, truth)
        if noise == shown:
            y = truth[0]
            codes = [_graph6(first[0]), _graph6(second[0][np.ix_(y, y)])]
            data["example"] = {"noise": noise, "graph6": codes, "guess": y.argsort()[mappings[0]].tolist()}
    origin = origin_of(result, provenance() | {"device": result["device"]})
    return {"metric": "accuracy", "mean": data[f"at {shown:g}"], **origin, "data": data}


def baseline(folder: Path, seed: int, start: str, family: str, noises: list[float], pairs: int) -> dict[str, Any]:
    """FAQ from one of the BASELINES, on the same test pairs."""
    check_choice("start", start, BASELINES)
    data = {}
    for noise in noises:
        store = _test_pairs(pairs, family=family, noise=noise)
        mappings = [BASELINES[start](a * 1.0, b * 1.0) for a, b in zip(*store.adjacency.numpy(), strict=True)]
        data[f"at {noise:g}"] = _accuracy(mappings, store.y.numpy())
    return {"metric": "accuracy", "mean": float(np.mean(list(data.values()))), "data": data}


def quoted(**settings: Any) -> dict[str, Any]:
    raise HolderError("This row only quotes published values: holder does not have the method. Pick another row.")


def _test_pairs(pairs: int, **options: Any) -> Any:
    if pairs < 1:
        raise HolderError(f"pairs is the number of test pairs, at least 1, not {pairs}.")
    return alignment_pairs(train=0, val=0, test=pairs, **options).store


def _accuracy(mappings: list[np.ndarray], truth: np.ndarray) -> float:
    return round(float((np.stack(mappings) == truth).mean()), 5)


def _graph6(adjacency: np.ndarray) -> str:
    return nx.to_graph6_bytes(nx.from_numpy_array(adjacency), header=False).decode().strip()
