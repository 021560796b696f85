"""Classes that live outside holder: finding their source, hashing it, and importing them."""

import ast
import inspect
import pkgutil
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from holder.support.code_hash import object_hash, short_hash, syntax_of
from holder.support.errors import HolderError

_VERSIONED = ("holder", "torch", "torch_geometric", "pytorch_lightning")  # a record names their versions
_handed_over: dict[str, Any] = {}  # classes and functions that came from Python, by the names that configs give them
_object_hashes: dict[tuple[str, bool], str] = {}  # taken then, since training may change the variables that they read


def is_import_path(name: str | None) -> bool:
    """Whether it has the form module.name or module:name."""
    parts = (name or "").replace(":", ".", 1).split(".")
    return len(parts) > 1 and all(part.isidentifier() for part in parts)


def short_name(path: str) -> str:
    return re.split("[.:]", path)[-1]


def path_of(target: Any) -> str:
    """The import path of a class or function. This process finds it there even if it is defined inside a function."""
    path = f"{getattr(target, '__module__', '')}.{getattr(target, '__name__', '')}"
    if not (callable(target) and is_import_path(path)):
        kind = "lambda" if inspect.isfunction(target) else type(target).__name__
        raise HolderError(
            f"Give a class or a named function, not a {kind}: each fold builds its own. Set its arguments as "
            "options={…}."
        )
    _handed_over[path] = target
    _object_hashes.update({(path, verbatim): object_hash(target, verbatim=verbatim) for verbatim in (False, True)})
    return path


def source_hash(path: str, roots: Sequence[str], *, verbatim: bool = False) -> str | None:
    """A hash of the code of the module that defines `path`, and of the modules beside it that it imports.

    With `verbatim`, comments and docstrings count too, as in the hashes that earlier releases stored.
    """
    module = _module_of(path)
    top = module.partition(".")[0]
    if top in _VERSIONED:
        return None
    first = _source(module, [*roots, *sys.path])
    if path in _handed_over and first is None:
        return _object_hashes[path, verbatim]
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
    text = "\0".join(
        file.read_text(encoding="utf-8", errors="replace") if verbatim else ascii(syntax_of(_parsed(file)))
        for _, file in sorted(files.items())
    )
    if "<locals>" in getattr(_handed_over.get(path), "__qualname__", ""):  # it may have captured variables
        text += _object_hashes[path, verbatim]
    return short_hash(text)


def is_unchanged(path: str, roots: Sequence[str], stored: str | None) -> bool:
    """Whether the class is the one whose hash was stored."""
    return any(source_hash(path, roots, verbatim=verbatim) == (stored or None) for verbatim in (False, True))


def import_object(path: str, roots: Sequence[str] = ()) -> Any:
    """The object at `module.name` or `module:name`, looked for in `roots` and the current folder too.

    An error that the module itself raises keeps its traceback, unless it is a failed import.
    """
    if path in _handed_over:
        return _handed_over[path]
    if not is_import_path(path):
        raise _not_found(path, "write it as module.name or module:name")
    if _module_of(path).partition(".")[0] not in _VERSIONED:  # a library's optional imports would look there too
        sys.path.extend(root for root in (*roots, str(Path.cwd())) if root not in sys.path)
    try:
        if _source(_module_of(path), sys.path):
            import_module(_module_of(path))
    except (ImportError, SyntaxError) as error:
        raise _not_found(path, str(error)) from None
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError) as error:
        raise _not_found(path, str(error)) from None


def construct(target: Callable, offered: Mapping[str, Any], options: Mapping[str, Any], name: str, key: str) -> Any:
    """Call `target` with those of the `offered` arguments that it names, and with the user's `options`.

    `name` is what the user calls it, and `key` the setting that holds its options.
    """
    if not callable(target):
        raise HolderError(f"{name} is a {type(target).__name__}. Name a class, or a function that builds one.")
    signature = inspect.signature(target)
    arguments = {argument: value for argument, value in offered.items() if argument in signature.parameters}
    arguments |= options
    way_out = f"Set its arguments as {key}.NAME=VALUE."
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise HolderError(f"Cannot build {name}: {error}. {way_out}") from None
    try:
        return target(**arguments)
    except TypeError as error:  # **kwargs take any option, and a base class then refuses it
        for option in options:
            if f"unexpected keyword argument '{option}'" in str(error):
                raise HolderError(f"Cannot build {name}: it has no argument {option!r}. {way_out}") from None
        raise


def _module_of(path: str) -> str:
    return path.partition(":")[0] if ":" in path else path.rpartition(".")[0]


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


def _parsed(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes())
    except SyntaxError as error:
        raise HolderError(f"{file} has a syntax error on line {error.lineno}: {error.msg}.") from None


def _imports(module: str, file: Path) -> Iterator[str]:
    package = module.split(".") if file.name == "__init__.py" else module.split(".")[:-1]
    for node in ast.walk(_parsed(file)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parts = package[: len(package) - node.level + 1] if node.level else []
            base = ".".join([*parts, *filter(None, [node.module])])
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
