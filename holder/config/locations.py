"""Where config files are, and reading the ones that Hydra does not."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from holder.support.errors import HolderError, unknown
from holder.support.text import read_text

_PACKAGE = Path(__file__).resolve().parents[1]
# The wheel holds the configs inside the package; a clone has them beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def user_folders(extra: Sequence[Path] = ()) -> list[Path]:
    """The user's config folders: `extra`, then those in HOLDER_CONFIGS."""
    folders = [*extra, *map(Path, filter(None, os.environ.get("HOLDER_CONFIGS", "").split(os.pathsep)))]
    for folder in folders:
        if not folder.is_dir():
            raise HolderError(f"The config folder {folder} does not exist. Check --config-dir and HOLDER_CONFIGS.")
    return [folder.resolve() for folder in folders]


def options(group: str, folders: Sequence[Path] = ()) -> dict[str, Path]:
    """The files of a config group by name. Names that start with an underscore are parts of other files."""
    roots = [root / group for root in (*folders, CONFIGS)]
    files = {p.relative_to(root).with_suffix("").as_posix(): p for root in roots for p in root.rglob("*.yaml")}
    return {name: path for name, path in sorted(files.items()) if "/_" not in f"/{name}"}


def find_file(group: str, name: str) -> Path:
    """`name` as a path, or as the name of a file in a config group."""
    if Path(name).is_file():
        return Path(name)
    files = options(group, user_folders())
    if name in files:
        return files[name]
    if Path(name).suffix:
        raise HolderError(f"There is no file {name}. Check the path.")
    raise unknown("study" if group == "paper" else group, name, files)


def as_yaml(content: dict[str, Any]) -> str:
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True)


def read_yaml(path: Path, *, stored: bool = False) -> dict[str, Any]:
    """A file that a user wrote, or with `stored` one from `as_yaml`, in which a bare 1e3 is text: a column's name."""
    try:
        content = yaml.load(read_text(path), _Loader if stored else _UsersLoader)
    except yaml.YAMLError as error:
        raise HolderError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict):
        raise HolderError(f"{path} must hold a mapping of keys to values.")
    return content


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.YAMLError(f"the key {key.value!r} is repeated on line {key.start_mark.line + 1}")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


class _UsersLoader(_Loader):
    """Reads 1e-3 as a number, as Hydra does and as people mean it. PyYAML reads it as text."""


_EXPONENT = re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$")
_UsersLoader.add_implicit_resolver("tag:yaml.org,2002:float", _EXPONENT, "-+0123456789")
