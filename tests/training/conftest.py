import sys
import textwrap

import pytest


@pytest.fixture
def own_module(tmp_path, monkeypatch):
    """Writes a user's module into the current folder, which is a new one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    names = []

    def write(name, source):
        imports = "import torch\nfrom torch import nn\nfrom torch_geometric.nn import global_add_pool\n"
        (tmp_path / f"{name}.py").write_text(imports + textwrap.dedent(source))
        sys.modules.pop(name, None)
        sys.path_importer_cache.clear()
        names.append(name)

    yield write
    for name in names:
        sys.modules.pop(name, None)
