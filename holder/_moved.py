"""Import paths of released versions that have since moved. They keep working, and all of them are listed here."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

# A released module, and the modules that hold its names now. Paths are relative to `holder`.
MOVED: dict[str, tuple[str, ...]] = {
    "config.checks": ("_released",),
    "data.archive": ("data.io.archive",),
    "data.cache": ("data.io.cache",),
    "data.coding": ("data.user.coding",),
    "data.corpus": ("data.user.corpus",),
    "data.download": ("data.io.download",),
    "data.in_memory": ("data.user.in_memory",),
    "data.inputs": ("data.user.inputs",),
    "data.moleculenet": ("data.user.moleculenet",),
    "data.number_table": ("data.io.number_table",),
    "data.ogb": ("data.sources.ogb",),
    "data.pairs": ("data.sources.pairs",),
    "data.peptides": ("data.sources.peptides",),
    "data.readers": ("data.user.readers",),
    "data.readers.chemistry": ("data.user.readers.chemistry",),
    "data.readers.columns": ("data.user.readers.columns",),
    "data.readers.edge_list": ("data.user.readers.network.edge_list",),
    "data.readers.folder": ("data.user.readers.folder",),
    "data.readers.graph6": ("data.io.graph6",),
    "data.readers.grid": ("data.user.readers.grid", "_released"),
    "data.readers.jsonl": ("data.user.readers.jsonl",),
    "data.readers.network": ("data.user.readers.network",),
    "data.readers.numbers": ("data.io.numbers",),
    "data.readers.rows": ("data.user.readers.rows",),
    "data.readers.sdf": ("data.user.readers.sdf",),
    "data.readers.source": ("data.user.readers.source",),
    "data.readers.table": ("data.user.readers.table",),
    "data.skipped": ("data.user.skipped",),
    "data.synthetic": ("data.sources.synthetic",),
    "data.targets": ("data.user.targets",),
    "data.tu": ("data.sources.tu",),
    "data.tu_features": ("data.sources.tu_features",),
    "data.unpickle": ("data.io.unpickle",),
    "data.user": ("data.user.dataset",),
    "data.user_splits": ("data.user.splits",),
    "data.wl_sets": ("data.sources.wl_sets",),
    "data.zinc": ("data.sources.zinc",),
    "nn.baselines": ("nn.models.baselines",),
    "nn.dense": ("nn.models.dense.base",),
    "nn.encoders": ("nn.blocks.encoders",),
    "nn.esan": ("nn.models.esan", "nn.fast.models"),
    "nn.folklore": ("nn.models.dense.fgnn",),
    "nn.head": ("nn.blocks.head",),
    "nn.layer": ("nn.blocks.layer",),
    "nn.linear_gnn": ("nn.models.dense.lgnn",),
    "nn.mgnn": ("nn.models.dense.mgnn",),
    "nn.mpnn": ("nn.models.mpnn",),
    "nn.one_hot": ("nn.blocks.one_hot",),
    "nn.pointwise": ("nn.blocks.pointwise", "nn.fast.conditions", "nn.fast.rows"),
    "nn.predictor": ("nn.models.predictor",),
    "nn.presets": ("nn",),
    "nn.readout": ("nn.blocks.readout",),
    "nn.siamese": ("nn.models.siamese",),
    "nn.stack": ("nn.blocks.stack",),
    "nn.whole_layers": ("nn.fast.whole_layers",),
    "stability.page": ("_released",),
    "stability.pairs": ("_released",),
    "studies.comparison": ("studies.compare.comparison",),
    "studies.comparison_report": ("studies.report.comparison",),
    "studies.cost": ("studies.spec.cost",),
    "studies.entries": ("studies.compare.entries",),
    "studies.fetching": ("studies.run.fetching",),
    "studies.folder": ("studies.run.folder",),
    "studies.grids": ("studies.spec.grids",),
    "studies.jobs": ("studies.run.jobs",),
    "studies.paired": ("studies.compare.paired",),
    "studies.report": ("studies.report.study",),
    "studies.runner": ("studies.run.runner",),
    "studies.searches": ("studies.spec.searches",),
    "studies.slurm": ("studies.run.slurm",),
    "studies.study_comparison": ("studies.report.study_comparison",),
    "studies.trials": ("studies.spec.trials",),
    "training.aggregations": ("training.build.aggregations", "_released"),
    "training.answers": ("training.tasks.answers", "_released"),
    "training.api": ("inference.api", "inference.training"),
    "training.checkpoints": ("runs.checkpoints",),
    "training.console": ("cli.train",),
    "training.curves": ("runs.curves",),
    "training.data_module": ("training.loop.data_module",),
    "training.datasets": ("training.build.datasets", "_released"),
    "training.ensemble": ("inference.ensemble",),
    "training.fitting": ("training.experiment", "training.results.scoring", "training.loop.callbacks"),
    "training.folds": ("runs.fits",),
    "training.held_out": ("training.results.held_out",),
    "training.held_out_plots": ("training.tasks.classification", "_released"),
    "training.metrics": ("_released",),
    "training.models": ("training.build.models", "training.build.blueprint"),
    "training.module": ("training.loop.module",),
    "training.optimizers": ("training.build.optimizers",),
    "training.prediction": ("inference.prediction",),
    "training.protocols": ("runs.protocols", "training.results.run_record"),
    "training.records": ("runs.records", "runs.scores"),
    "training.run_folder": ("runs.folder",),
    "training.sources": ("training.build.by_name",),
    "training.trained": ("inference.trained", "runs.stored"),
}


def _find(released: str, name: str) -> Any:
    if not name.startswith("__"):
        if f"{released}.{name}" in MOVED:
            return import_module(f"holder.{released}.{name}")
        for home in MOVED[released]:
            if name in (names := vars(import_module(f"holder.{home}"))):
                return names[name]
    raise AttributeError(f"module 'holder.{released}' has no attribute {name!r}")


class _Forwarding(Loader):
    """Loads a module that looks up the names it lacks in their new homes. `own` runs its source, if it has any."""

    def __init__(self, own: Any) -> None:
        self.own = own

    def exec_module(self, module: ModuleType) -> None:
        if self.own is not None:
            module.__loader__ = self.own
            self.own.exec_module(module)
        released, folder = module.__name__.removeprefix("holder."), getattr(module, "__path__", [])

        def find(name: str) -> Any:
            if folder and PathFinder.find_spec(name, folder):  # a module in today's package of this name
                return import_module(f"{module.__name__}.{name}")
            return _find(released, name)

        module.__getattr__ = find  # type: ignore[method-assign]


class _Finder(MetaPathFinder):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not name.startswith("holder.") or name.removeprefix("holder.") not in MOVED:
            return None
        spec = PathFinder.find_spec(name, path) if path else None
        if spec is None or spec.loader is None:  # no file has this name now
            return ModuleSpec(name, _Forwarding(None), is_package=True)
        spec.loader = _Forwarding(spec.loader)
        return spec


def install() -> None:
    sys.meta_path.insert(0, _Finder())
