"""What the released commit cd73050 offered is still there. tests/stored/names.json lists it."""

import inspect
import json
import pkgutil
from importlib import import_module
from pathlib import Path

from holder.config.schema import DEFAULTS

RELEASED = json.loads((Path(__file__).parent / "stored" / "names.json").read_text())


def test_every_function_and_class_imports_from_its_released_module():
    modules = {import_module(module): names.split() for module, names in RELEASED["modules"].items()}
    assert [f"{m.__name__}.{name}" for m, names in modules.items() for name in names if not hasattr(m, name)] == []


def still_takes(path, released):
    """Arguments keep their names and places, and a new one has a default. A star marks one that is keyword-only."""
    now = inspect.signature(pkgutil.resolve_name(path)).parameters
    placed = [name for name in released if not name.startswith("*")]
    names = {name.removeprefix("*") for name in released}
    variable = [name for name, one in now.items() if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    required = {name for name, one in now.items() if one.default is one.empty} - {*variable}
    takes_any = any(one.kind is one.VAR_KEYWORD for one in now.values())
    return [*now][: len(placed)] == placed and required <= names and (takes_any or names <= {*now})


def test_the_public_names_take_their_released_arguments():
    assert [path for path, names in RELEASED["arguments"].items() if not still_takes(path, names.split())] == []


def test_every_released_config_key_exists():
    assert {*RELEASED["keys"].split()} <= {*DEFAULTS}
