"""These two break first when typer and click do not fit together."""

import pytest

from holder.cli.main import COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, holder_command):
    status, printed = holder_command(command, "--help")
    assert status == 0 and f"Usage: holder {command}" in printed


def test_a_missing_argument_is_named(holder_command):
    status, printed = holder_command("align")
    assert status == 2 and "Missing argument" in printed


def test_memory_that_runs_out_gives_a_message(holder_command, monkeypatch):
    monkeypatch.setattr("holder.cli.main.app", lambda *_, **__: bytearray(2**60))
    status, printed = holder_command("data", "mutag")
    assert status == 1 and "The memory ran out" in printed
