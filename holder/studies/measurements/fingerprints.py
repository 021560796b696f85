"""Baselines with no network: random forests on Morgan fingerprints, and on counts of atom types."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from pandas import DataFrame
from scipy.sparse import csr_matrix

from holder.config.schema import Config
from holder.data.dataset import GraphDataset
from holder.data.user.readers.chemistry import parse_molecule
from holder.runs.protocols import protocol_of
from holder.support.errors import HolderError
from holder.training.build.datasets import load_data, parts_of
from holder.training.tasks.base import objective_of

RADIUS, BINS = 2, 2048


def random_forest(folder: Path, seed: int, config: Config, trees: int = 100) -> dict[str, Any]:
    """On counts of Morgan fingerprints."""
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

    data = load_data(config)
    user = data.user
    if user is None or user.spec.smiles_column is None:
        raise HolderError("Morgan fingerprints need a table of SMILES.")
    column, generator = user.columns.index(user.spec.smiles_column), GetMorganGenerator(radius=RADIUS, fpSize=BINS)
    x = csr_matrix([generator.GetCountFingerprintAsNumPy(parse_molecule(row.cells[column])) for row in user.rows])
    return _test_score(x, config, data.dataset, seed, trees)


def atom_count_forest(folder: Path, seed: int, config: Config, trees: int = 100) -> dict[str, Any]:
    """On how many nodes of each type a graph has. A type is a distinct row of node features; no edge is read."""
    dataset = load_data(config).dataset
    nodes = DataFrame(dataset.store.x.numpy())
    types = nodes.groupby(list(nodes)).ngroup().to_numpy()
    graphs = torch.repeat_interleave(dataset.store.node_ptr.diff()).numpy()
    return _test_score(csr_matrix((np.ones(len(types)), (graphs, types))).toarray(), config, dataset, seed, trees)


def _test_score(x: Any, config: Config, dataset: GraphDataset, seed: int, trees: int) -> dict[str, Any]:
    """The test score on the split that a network with this config gets. Each target has its own forest."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    task, y = dataset.task, dataset.store.y
    if y is None or protocol_of(config).has_folds:
        raise HolderError("The random forest needs labels, and protocol=holdout.")
    parts = parts_of(config, dataset, 0)
    train, test = parts["train"].numpy(), parts["test"].numpy()
    outputs = []
    for labels in y.reshape(len(y), -1).numpy().T:
        known = train[~np.isnan(labels[train])]
        if task.kind == "regression":
            forest = RandomForestRegressor(trees, max_features=1 / 3, random_state=seed).fit(x[known], labels[known])
            outputs.append(forest.predict(x[test])[:, None])
        else:
            forest = RandomForestClassifier(trees, random_state=seed).fit(x[known], labels[known])
            shares = np.zeros((len(test), max(2, int(np.nanmax(labels)) + 1)))
            shares[:, forest.classes_.astype(int)] = forest.predict_proba(x[test])
            outputs.append(shares if task.kind == "multiclass" else shares[:, 1:] - 0.5)
    return {"metric": task.metric, "mean": objective_of(task).score(torch.from_numpy(np.hstack(outputs)), y[test])}
