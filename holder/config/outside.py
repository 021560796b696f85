"""Classes that live outside holder: finding their source, hashing it, and importing them."""

import ast
import hashlib
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from holder.support.errors import HolderError

_VERSIONED = ("holder", "torch_geometric")  # a record names their versions


def is_import_path(name: str | None) -> bool:
    return name is not None and "." in name and all(part.isidentifier() for part in name.split("."))


def source_hash(path: str, roots: Sequence[str]) -> str | None:
    """A hash of the module that defines the class `path`, and of the modules beside it that it imports."""
    module = path.rpartition(".")[0]
    top = module.partition(".")[0]
    if top in _VERSIONED:
        return None
    search = [*roots, *sys.path]
    first = _source(module, search)
    if first is None:
        raise _not_found(path, f"there is no module {module}")
    home = [str(first.parents[module.count(".") + (first.name == "__init__.py")])]
    installed = any(part.endswith("-packages") for part in first.parts)
    files, waiting = {module: first}, [module]
    while waiting:
        name = waiting.pop()
        for imported in _imports(name, files[name]):
            ours = imported.partition(".")[0] == top if installed else imported.partition(".")[0] not in _VERSIONED
            if ours and imported not in files and (file := _source(imported, home)):
                files[imported] = file
                waiting.append(imported)
    text = "\0".join(files[name].read_text(encoding="utf-8", errors="replace") for name in sorted(files))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def import_object(path: str, roots: Sequence[str] = ()) -> Any:
    """The object at `module.name` or `module:name`, looked for in `roots` and the current folder too."""
    sys.path.extend(root for root in (*roots, str(Path.cwd())) if root not in sys.path)
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise _not_found(path, str(error)) from None


def _not_found(path: str, reason: str) -> HolderError:
    return HolderError(f"Cannot import {path}: {reason}. Check the name, and run from its folder or set PYTHONPATH.")


def _source(module: str, search: Sequence[str]) -> Path | None:
    """A module's file, found without running it."""
    spec = None
    for part in module.split("."):
        if (spec := PathFinder.find_spec(part, list(search))) is None:
            return None
        search = list(spec.submodule_search_locations or [])
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


def _imports(module: str, file: Path) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError as error:
        raise HolderError(f"{file} has a syntax error on line {error.lineno}: {error.msg}.") from None
    package = module.split(".") if file.name == "__init__.py" else module.split(".")[:-1]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parts = package[: len(package) - node.level + 1] if node.level else []
            base = ".".join([*parts, *filter(None, [node.module])])
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
