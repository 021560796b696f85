"""The chemists' usual baseline: a random forest on Morgan fingerprints."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from holder.config.schema import Config
from holder.data.readers.chemistry import parse_molecule
from holder.support.errors import HolderError
from holder.training.datasets import load_data, parts_of
from holder.training.metrics import score

RADIUS, BINS = 2, 2048


def random_forest(folder: Path, seed: int, config: Config, trees: int = 100) -> dict[str, Any]:
    """The test score on the split that a network with this config gets. Each target has its own forest."""
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
    from scipy.sparse import csr_matrix
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    data = load_data(config)
    user, task, y = data.user, data.dataset.task, data.dataset.store.y
    if user is None or user.spec.smiles_column is None or y is None or config.protocol.name != "holdout":
        raise HolderError("The random forest needs a table of SMILES, under protocol=holdout.")
    column, generator = user.columns.index(user.spec.smiles_column), GetMorganGenerator(radius=RADIUS, fpSize=BINS)
    x = csr_matrix([generator.GetCountFingerprintAsNumPy(parse_molecule(row.cells[column])) for row in user.rows])
    parts = parts_of(config, data.dataset, 0)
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
    return {"metric": task.metric, "mean": score(task, torch.from_numpy(np.hstack(outputs)), y[test])}
