"""A hash of a class or function that no file defines by itself: one from a notebook, a script or another function."""

import dis
import hashlib
import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any


def live_hash(target: Any) -> str:
    """It covers the bytecode, the variables that it reads, and so on through the code of the same module."""
    seen: set[int] = set()

    def describe(value: Any) -> Any:
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, [*map(describe, value.co_consts)]
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if isinstance(value, staticmethod | classmethod | property):
            return describe(value.fget if isinstance(value, property) else value.__func__)
        if inspect.ismodule(value):
            return value.__name__
        if not isinstance(value, type | FunctionType) or value.__module__ != target.__module__ or id(value) in seen:
            return repr(value)
        seen.add(id(value))
        if isinstance(value, type):
            members = [member for name, member in vars(value).items() if not _is_bookkeeping(name, member)]
            return [*map(describe, (*value.__bases__, *members))]
        function = inspect.unwrap(value)
        parts = function.__code__, function.__defaults__, function.__kwdefaults__, *_variables(function)
        return [*map(describe, parts)]

    return hashlib.sha256(re.sub(r" at 0x[0-9a-f]+", "", repr(describe(target))).encode()).hexdigest()[:16]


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
