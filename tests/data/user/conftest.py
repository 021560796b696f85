import pytest


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file of this name, and return its path."""

    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save
