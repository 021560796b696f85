import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOLDER_DATA", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def publisher(empty_cache, monkeypatch):
    """A loopback server. `files` maps a name to its bytes, to a function of the request that answers it, or to a list
    of answers that are given in turn. A number is an HTTP status, and may come in a pair with its Retry-After."""
    monkeypatch.setattr("holder.data.io.download.BACKOFF", 0.01)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.lstrip("/")
            server.requests.append(name)
            answer = server.files.get(name) or 404
            if isinstance(answer, list):
                answer = answer.pop(0)
            if isinstance(answer, int):
                self.send_error(answer)
            elif isinstance(answer, tuple):
                self.send_response(answer[0])
                self.send_header("Retry-After", answer[1])
                self.end_headers()
            elif callable(answer):
                answer(self)
            else:
                self.send(answer, len(answer))

        def send(self, content, length):
            self.send_response(200)
            if length is not None:
                self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def zipped():
    """The bytes of a zip file, from a dict of its members."""

    def pack(members):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return buffer.getvalue()

    return pack
