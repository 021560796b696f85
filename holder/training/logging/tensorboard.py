"""`logger=tensorboard`: each fit's curves, in the run folder's tensorboard/."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from holder.config.schema import LoggerConfig
from holder.runs.folder import RunFolder
from holder.support.errors import HolderError


@contextmanager
def charted(logger: LoggerConfig, folder: RunFolder) -> Iterator[Callable[[str, Mapping[str, float]], None]]:
    """Yields a function that takes a fit's name and an epoch's row. Under another logger it does nothing."""
    if logger.name != "tensorboard":
        yield lambda fit, row: None
        return
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError:
        raise HolderError("logger=tensorboard needs TensorBoard. Run `pip install tensorboard`.") from None

    with ExitStack() as stack:
        writers: dict[str, Any] = {}

        def chart(fit: str, row: Mapping[str, float]) -> None:
            epoch = int(row["epoch"])
            if fit not in writers:  # purge_step hides the epochs that a resumed fit repeats
                directory = str(folder.path / "tensorboard" / fit)
                writers[fit] = stack.enter_context(SummaryWriter(directory, purge_step=epoch, flush_secs=10))
            for key in row.keys() - {"epoch"}:
                writers[fit].add_scalar(key, row[key], epoch)

        yield chart
