"""The `holder` command. Each subcommand imports what it needs when it runs, so that help and errors come at once."""

import signal
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module
from typing import Annotated

import typer

import holder
from holder.support.console import say
from holder.support.errors import HolderError
from holder.support.resources import spare_full_collections
from holder.support.sweep_trial import sweep_trial, under_agent

COMMANDS = (
    *("train", "reproduce", "compare", "sweep", "data"),
    *("export", "predict", "evaluate", "distance", "audit", "align"),
)
RESUMING = ("train", "reproduce", "compare", "sweep")  # the others start again after Ctrl-C

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name in COMMANDS:
    # train also takes settings as --key=value, which is how a wandb agent passes them by default.
    app.command(_name, context_settings={"ignore_unknown_options": _name == "train"})(
        getattr(import_module(f"holder.cli.{_name}"), _name)
    )


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"holder {holder.__version__}")
        raise typer.Exit


@app.callback()
def _root(version: Annotated[bool, typer.Option("--version", callback=_show_version, is_eager=True)] = False) -> None:
    """Graph networks that keep different graphs far apart."""


def main(arguments: Sequence[str] | None = None) -> None:
    spare_full_collections()
    with sweep_trial() if under_agent() else nullcontext():
        _run(arguments)


def _run(arguments: Sequence[str] | None) -> None:
    try:
        app(arguments, prog_name="holder")
    except SystemExit as ended:
        if ended.code == 128 + signal.SIGINT:
            command = next(iter(sys.argv[1:] if arguments is None else arguments), None)
            advice = " The same command, without --rerun, resumes a run, a study or a local sweep."
            say(f"Interrupted.{advice if command in RESUMING else ''}")
        raise
    except HolderError as error:
        say(f"error: {error}")
        sys.exit(1)
    except MemoryError:
        say("error: The memory ran out. Give fewer or smaller graphs, or allow more memory (see `ulimit -v`).")
        sys.exit(1)
    except OSError as error:
        say(f"error: {error}. Check the path, its permissions and the free space.")
        sys.exit(1)
