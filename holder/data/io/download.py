"""Downloads, with a progress bar, a timeout, a limit of size, and further tries after a failure that may pass."""

import heapq
import time
from collections.abc import Callable, Sequence
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING

from rich.progress import Progress

from holder.support.console import progress_bar, say
from holder.support.errors import HolderError

if TYPE_CHECKING:
    import requests

TIMEOUT = 30.0  # seconds of silence from the server
MAX_BYTES = 2 * 10**9
TRIES = 4  # of an address whose server is busy or breaks off
TRIES_TO_CONNECT = 2  # fewer, since the usual cause is a machine with no network
FIRST_WAIT = 1.0  # seconds before the second try; each later wait is twice as long
LONGEST_WAIT = 120.0  # a server that asks for more is given up
_CHUNK = 2**16


class DownloadError(HolderError):
    """An address did not give the file. It is worth `tries` tries in all, at least `wait` seconds apart."""

    def __init__(self, reason: str, tries: int = 1, wait: float = 0.0) -> None:
        super().__init__(reason)
        self.tries, self.wait = tries, wait


class _Meter:
    """What pooch takes for a progress bar. It counts kilobytes, and stops a download that is too large."""

    def __init__(self, bar: Progress, name: str) -> None:
        self.bar, self.task = bar, bar.add_task(f"Downloading {name} (kB)", total=None)
        self.total = self.received = 0

    def update(self, count: int) -> None:
        self.received += count
        if max(self.total, self.received) > MAX_BYTES:
            raise DownloadError(f"It is larger than {MAX_BYTES / 1e9:g} GB, the limit of a download.")
        self.bar.update(self.task, completed=self.received // 1000, total=self.total // 1000 or None)

    def reset(self) -> None:
        self.received = 0

    def close(self) -> None:
        self.bar.remove_task(self.task)


def download_first(urls: Sequence[str], path: Path, name: str, check: Callable[[Path], None]) -> None:
    """Save as `path` the first download that passes `check`, or raise DownloadError with a line for each address.

    Every address is tried once before any is tried again.
    """
    reasons: dict[str, str] = {}
    queue = [(0.0, order, 1, url) for order, url in enumerate(urls)]  # the earliest time of a try comes first
    while queue:
        due, order, attempt, url = heapq.heappop(queue)
        if (wait := due - time.monotonic()) > 0:
            say(f"{url}: {reasons[url]} Trying again in {wait:.1f} s.")
            time.sleep(wait)
        try:
            download(url, path, name)
            check(path)
        except HolderError as error:
            reasons[url] = str(error).replace(str(path), name)
            if isinstance(error, DownloadError) and attempt < error.tries:
                wait = max(error.wait, FIRST_WAIT * 2 ** (attempt - 1))
                heapq.heappush(queue, (time.monotonic() + wait, order, attempt + 1, url))
        else:
            return
    raise DownloadError("".join(f"\n  {url}: {reason}" for url, reason in reasons.items()))


def download(url: str, path: Path, name: str) -> None:
    """Save `url` as `path`, or raise DownloadError with the reason in one sentence. A failed write is an OSError."""
    try:
        import pooch
        import requests
    except ImportError:
        raise DownloadError("Downloading needs the pooch package, which is not installed.") from None

    try:
        with progress_bar() as bar:
            pooch.HTTPDownloader(progressbar=_Meter(bar, name), chunk_size=_CHUNK, timeout=TIMEOUT)(url, path, None)
    except requests.HTTPError as error:
        assert error.response is not None
        raise _refusal(error.response) from None
    except requests.exceptions.SSLError:
        raise DownloadError("The server's certificate could not be verified.") from None
    except requests.exceptions.ChunkedEncodingError:
        raise DownloadError("The download broke off.", TRIES) from None
    except (requests.Timeout, requests.ConnectionError):
        raise DownloadError(f"No connection, or no answer within {TIMEOUT:g} s.", TRIES_TO_CONNECT) from None
    except requests.RequestException as error:
        raise DownloadError(f"{error}.") from None


def _refusal(response: "requests.Response") -> DownloadError:
    """The error for an HTTP status. A busy or failing server is tried again, no sooner than its Retry-After."""
    from urllib3.exceptions import InvalidHeader
    from urllib3.util import Retry

    status = response.status_code
    reason = f"The server answered {status} {response.reason}."
    if status < 500 and status not in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS):
        return DownloadError(reason)
    try:
        wait = Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except InvalidHeader:
        wait = 0
    if wait > LONGEST_WAIT:
        return DownloadError(f"{reason} It asks for a wait of {wait / 60:.0f} minutes.")
    return DownloadError(reason, TRIES, wait)
