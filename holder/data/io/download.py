"""One download, with a progress bar, a timeout and a limit of size."""

from pathlib import Path

from rich.progress import Progress

from holder.support.console import progress_bar
from holder.support.errors import HolderError

TIMEOUT = 30.0  # seconds of silence from the server
MAX_BYTES = 2 * 10**9
_CHUNK = 2**16


class _Meter:
    """What pooch takes for a progress bar. It counts kilobytes, and stops a download that is too large."""

    def __init__(self, bar: Progress, name: str) -> None:
        self.bar, self.task = bar, bar.add_task(f"Downloading {name} (kB)", total=None)
        self.total = self.received = 0

    def update(self, count: int) -> None:
        self.received += count
        if max(self.total, self.received) > MAX_BYTES:
            raise HolderError(f"It is larger than {MAX_BYTES / 1e9:g} GB, the limit of a download.")
        self.bar.update(self.task, completed=self.received // 1000, total=self.total // 1000 or None)

    def reset(self) -> None:
        self.received = 0

    def close(self) -> None:
        self.bar.remove_task(self.task)


def download(url: str, path: Path, name: str) -> None:
    """Save `url` as `path`, or raise HolderError with the reason in one short sentence."""
    try:
        import pooch
        import requests
    except ImportError:
        raise HolderError("Downloading needs the pooch package, which is not installed.") from None

    try:
        with progress_bar() as bar:
            pooch.HTTPDownloader(progressbar=_Meter(bar, name), chunk_size=_CHUNK, timeout=TIMEOUT)(url, path, None)
    except requests.HTTPError as error:
        assert error.response is not None
        raise HolderError(f"The server answered {error.response.status_code} {error.response.reason}.") from None
    except requests.exceptions.SSLError:
        raise HolderError("The server's certificate could not be verified.") from None
    except requests.exceptions.ChunkedEncodingError:
        raise HolderError("The download broke off.") from None
    except (requests.Timeout, requests.ConnectionError):
        raise HolderError(f"No connection, or no answer within {TIMEOUT:g} s.") from None
    except OSError as error:
        raise HolderError(f"{error}.") from None
