"""MkDocs' hooks: the reference for commands and keys, from the source, in place of `<!-- generate NAME -->`."""

import dataclasses
import html
import inspect
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import typer

from holder.cli.main import app
from holder.config.locations import CONFIGS
from holder.config.schema import Config
from holder.config.study.file import Study

GROUPS = ("model", "dataset", "aggregation", "blank_method", "combine", "recipe", "protocol", "trainer", "logger")


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    if page.file.src_uri.startswith("results/"):
        page.meta["title"] = page.file.src_uri.removeprefix("results/").removesuffix(".md").replace("/", ": ")
    markdown = re.sub(r"<!-- generate (\w+) -->", lambda match: GENERATED[match[1]](), markdown)
    # The site has no copy of the source, so a link to it becomes its path.
    return re.sub(r"\[([^\]]+)\]\(\.\./\.\./([^)]+)\)", _as_path, markdown)


def commands() -> str:
    sections = []
    for name, command in typer.main.get_command(app).commands.items():
        context = command.context_class(command, info_name=f"holder {name}")
        records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
        table = _table(
            ("Argument", "Means"), ((f"<code>{_text(flag)}</code>", _text(means)) for flag, means in records)
        )
        usage = " ".join([context.info_name, *command.collect_usage_pieces(context)])
        sections.append(f"## {name}\n\n```text\n{usage}\n```\n\n{_text(command.help)}\n\n{table}")
    return "\n\n".join(sections)


def keys() -> str:
    choices = {group: sorted(path.stem for path in (CONFIGS / group).glob("[!_]*.yaml")) for group in GROUPS}
    groups = _table(("Group", "Choices"), ((f"`{group}`", f"`{'`, `'.join(own)}`") for group, own in choices.items()))
    parts = {field.name: field.type for field in dataclasses.fields(Config) if dataclasses.is_dataclass(field.type)}
    return "\n\n".join(
        [
            f"## Groups\n\n{groups}",
            _section("Top level", Config, "", parts),
            *(_section(name, part, f"{name}.", ()) for name, part in parts.items()),
            _section("A study file", Study, "", ["path"]),
        ]
    )


GENERATED = {"commands": commands, "keys": keys}


def _section(title: str, part: type, prefix: str, left_out: Iterable[str]) -> str:
    """A dataclass's fields, each with the comment that ends its line."""
    source = inspect.getsource(part)
    comments = dict(re.findall(r"(?m)^    (\w+): .*?(?:\(\n.*?)?  # (.*)", source))
    rows = (
        (f"`{prefix}{field.name}`", _default(field), _text(comments.get(field.name, "")))
        for field in dataclasses.fields(part)
        if field.name not in left_out
    )
    about = inspect.getdoc(part) if '"""' in source else ""
    return f"## {title}\n\n{about}\n\n{_table(('Key', 'Default', 'Means'), rows)}"


def _default(field: dataclasses.Field) -> str:
    value = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
    if value is dataclasses.MISSING:
        return ""
    return f"`{value if value and isinstance(value, str) else json.dumps(value)}`"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])


def _text(text: str) -> str:
    """Help and comments are plain text, apart from their backticks."""
    pieces = text.split("`")
    pieces[::2] = [re.sub(r"[|_*\[]", lambda match: f"&#{ord(match[0])};", html.escape(piece)) for piece in pieces[::2]]
    return "`".join(pieces)


def _as_path(link: re.Match[str]) -> str:
    return f"`{link[2]}`" if link[1] == link[2] else f"{link[1]} (`{link[2]}`)"
