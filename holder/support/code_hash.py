"""What a piece of code does, apart from its comments, docstrings and layout."""

import ast
import dis
import hashlib
import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from tokenize import TokenError
from types import CodeType, FunctionType
from typing import Any


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def syntax_of(node: Any) -> Any:
    """A syntax tree as plain lists. Unlike `ast.dump`, it leaves out the empty fields that each new Python adds."""
    if isinstance(node, list):
        return [syntax_of(item) for item in node if not _does_nothing(item)]
    if not isinstance(node, ast.AST):
        return node
    fields = [(name, syntax_of(value)) for name, value in sorted(ast.iter_fields(node))]
    return [type(node).__name__, *(field for field in fields if field[1] not in (None, []))]


def object_hash(target: Any, *, verbatim: bool = False) -> str:
    """For a class or function that no file defines by itself: one from a notebook, a script or another function.

    It covers the code, the variables that it reads, and so on through the code of the same module. A pickle's hash
    would not do: cloudpickle gives each class a random id, and stores line numbers and the name of the notebook's cell.
    `verbatim` gives the hash that earlier releases stored.
    """
    seen: set[int] = set()

    def describe(value: Any) -> Any:
        if isinstance(value, CodeType):
            source = None if verbatim else _source_of(value)
            return source or (value.co_code, value.co_names, [*map(describe, value.co_consts)])
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if isinstance(value, staticmethod | classmethod | property):
            return describe(value.fget if isinstance(value, property) else value.__func__)
        if inspect.ismodule(value):
            return value.__name__
        if not verbatim and hasattr(type(value), "tolist"):  # an array's repr leaves out digits and rows
            return value.tolist()
        if not isinstance(value, type | FunctionType) or value.__module__ != target.__module__ or id(value) in seen:
            return repr(value)
        seen.add(id(value))
        if isinstance(value, type):
            members = [member for name, member in vars(value).items() if not _is_bookkeeping(name, member)]
            return [*map(describe, (*value.__bases__, *members))]
        function = inspect.unwrap(value)
        parts = function.__code__, function.__defaults__, function.__kwdefaults__, *_variables(function)
        return [*map(describe, parts)]

    return short_hash(re.sub(r" at 0x[0-9a-f]+", "", repr(describe(target))))


def _does_nothing(node: Any) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _source_of(code: CodeType) -> Any:
    """None where Python keeps no source, as for `python -c`."""
    try:
        text = inspect.getsource(code)
        return syntax_of(ast.parse(f"if True:\n{text}" if text[0].isspace() else text))
    except (OSError, SyntaxError, TokenError):
        return None


def _is_bookkeeping(name: str, member: Any) -> bool:
    """What Python and PyG add to a class. PyG gives a layer its own `propagate` when the first one is built."""
    if isinstance(member, FunctionType):
        return member.__name__ in ("propagate", "edge_updater", "collect", "edge_collect")
    return name.startswith("_")


def _variables(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            yield cell.cell_contents
    yield from (function.__globals__.get(name) for name in _global_names(function.__code__))


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _global_names(inner)
