"""A rough cost of a trial on one CPU core, worked out without loading its data."""

from holder.config.schema import Config
from holder.runs.fits import fits_of
from holder.studies.spec.trials import Trial

# Graphs, and mean nodes a graph. Other datasets are taken to be of the default size.
_SIZES = {
    "MUTAG": (188, 18),
    "PTC_MR": (344, 14),
    "PROTEINS": (1113, 39),
    "NCI1": (4110, 30),
    "NCI109": (4127, 30),
    "Letter-low": (2250, 5),
    "Fingerprint": (2149, 7),
    "COIL-DEL": (3900, 22),
    "Synthie": (400, 95),
    "BZR": (405, 36),
    "DHFR": (756, 42),
    "peptides": (12_000, 151),
    "zinc": (11_000, 23),
    "eps_trees": (200, 43),
    "equal_moments": (200, 16),
}
_DEFAULT_SIZE = (2000, 25)
# Seconds for a step, for a layer in a step, and for a node in a layer by its width and by its width squared.
_STEP, _LAYER, _BY_WIDTH, _BY_SQUARE = 1.5e-3, 0.6e-3, 1.2e-8, 1.3e-10
# The part of ESAN's work which is left when each distinct tree is computed once: with ego nets, and with a deleted
# node or edge. It was measured on ZINC for `ego` and `node_deleted`, and is taken to hold for their siblings.
_WITH_SHARED_TREES = {"ds": (0.25, 0.45), "dss": (0.5, 0.65)}


def estimate(trial: Trial) -> float:
    if trial.measure is not None or trial.config is None:
        return trial.seconds
    return _epoch(trial.config) * trial.config.trainer.max_epochs * len(fits_of(trial.config))


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _epoch(config: Config) -> float:
    dataset, model = config.dataset, config.model
    graphs, nodes = _SIZES.get(dataset.name or "") or _SIZES.get(dataset.source, _DEFAULT_SIZE)
    if dataset.source == "alignment":
        graphs, nodes = 2 * (dataset.train_pairs or 0), dataset.nodes or 0
    steps, limit = graphs / config.batch_size, config.trainer.limit_train_batches
    if limit is not None:
        steps = min(steps, limit) if isinstance(limit, int) else steps * limit
    rows = config.batch_size * nodes ** (2 if config.esan.policy or model.layer in ("fgnn", "lgnn") else 1)
    per_layer = _LAYER + _computed_share(config) * rows * model.width * (_BY_WIDTH + _BY_SQUARE * model.width)
    return steps * (_STEP + (model.depth + 1) * per_layer)


def _computed_share(config: Config) -> float:
    if not config.esan.policy or config.model.dropout or config.share_trees is False:
        return 1.0
    ego_nets, deleted = _WITH_SHARED_TREES[config.esan.architecture]
    return ego_nets if config.esan.policy.startswith("ego") else deleted
