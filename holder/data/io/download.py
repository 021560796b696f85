"""Downloads, with a progress bar, a timeout and a limit of size."""

from pathlib import Path

from holder.support.console import progress
from holder.support.errors import HolderError

TIMEOUT = 30.0  # seconds of silence from the server
MAX_BYTES = 2 * 10**9
BACKOFF = 1.0  # the waits between tries are 0, 2 and 4 times this, in seconds
USER_AGENT = "holder (graph neural networks)"  # Zenodo refuses the default one


def download(url: str, path: Path, name: str) -> None:
    """Save `url` as `path`, or raise HolderError with the reason in one sentence. A failed write is an OSError."""
    import requests
    from requests.adapters import HTTPAdapter
    from urllib3.util import Retry

    retry = Retry(
        total=3,
        connect=1,  # the usual cause is a machine with no network
        read=1,
        status_forcelist=(408, 429, *range(500, 600)),
        backoff_factor=BACKOFF,
        retry_after_max=120,
        raise_on_status=False,
    )
    try:
        with requests.Session() as session, path.open("wb") as file:
            for scheme in ("http://", "https://"):
                session.mount(scheme, HTTPAdapter(max_retries=retry))
            response = session.get(url, headers={"User-Agent": USER_AGENT}, stream=True, timeout=TIMEOUT)
            if not response.ok:
                raise HolderError(f"The server answered {response.status_code} {response.reason}.")
            size = response.raw.length_remaining or 0
            with response, progress(f"Downloading {name} (bytes)", size or None) as advance:
                for chunk in response.iter_content(2**16):
                    advance(file.write(chunk))
                    if max(size, file.tell()) > MAX_BYTES:
                        raise HolderError(f"It is larger than {MAX_BYTES / 1e9:g} GB, the limit of a download.")
    except requests.exceptions.SSLError:
        raise HolderError("The server's certificate could not be verified.") from None
    except requests.exceptions.ChunkedEncodingError:
        raise HolderError("The download broke off. Repeat the command.") from None
    except (requests.Timeout, requests.ConnectionError):
        raise HolderError(f"No connection, or no answer within {TIMEOUT:g} s.") from None
    except requests.RequestException as error:
        raise HolderError(f"{error}.") from None
