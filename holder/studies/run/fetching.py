"""Putting all that studies read into the cache, so that they can run where there is no network."""

from collections.abc import Iterator, Sequence

from holder.config.identity import data_key
from holder.config.schema import Config
from holder.config.study.file import Study
from holder.config.user_classes import import_object
from holder.studies.spec.trials import plan, python_path
from holder.support.errors import HolderError

_GENERATED = ("eps_trees", "equal_moments", "alignment")


def fetch_for(studies: Sequence[Study]) -> Iterator[tuple[str, str | HolderError]]:
    """Yield each dataset or `fetch` function with what came of it. One that is missing stops no other."""
    from holder.training.build.datasets import load_data

    needs: dict[str, tuple[Config, list[str]]] = {}
    for study in studies:
        for cell in study.all_cells():
            label = f"{study.name} {cell.name}"
            try:
                config = plan(study, cell, {}).trials[0].config
            except HolderError as error:
                yield label, error
                continue
            if config is not None and config.dataset.source not in _GENERATED:
                key = data_key(config)
                needs.setdefault(key, (config, []))[1].append(label)
    for config, cells in needs.values():
        dataset, encoding = config.dataset, config.encoding
        words = [None if dataset.source == "file" else dataset.source, dataset.name, dataset.path]
        label = " ".join(filter(None, [*words, encoding.kind and f"with {encoding.kind} of size {encoding.size}"]))
        try:
            yield label, f"{len(load_data(config).dataset):,} graphs"
        except HolderError as error:
            yield label, HolderError(f"{error}\nThese cells cannot run: {'; '.join(cells)}.")
    functions = {name: study for study in studies for name in study.fetch}
    for name, study in functions.items():
        try:
            import_object(name, python_path(study))()
            yield f"{study.name}, {name.rpartition(':')[2]}", "fetched"
        except HolderError as error:
            yield f"{study.name}, {name.rpartition(':')[2]}", error
