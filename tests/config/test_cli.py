import os
import sys

import pytest

from config import cli


@pytest.fixture
def sandboxed(monkeypatch):
    """Runs a command in a shell without settings. Gives what was passed on to the sandbox."""
    monkeypatch.setattr(os, "environ", {})

    def run(*args):
        passed = []
        monkeypatch.setattr("sandbox.cli.main", passed.extend)
        monkeypatch.setattr(sys, "argv", ["chargeonce", *args])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        return passed, ending.value.code

    return run


@pytest.mark.parametrize("command", ["pause", "resume", "doctor", "revoke_key"])
def test_a_command_for_an_incident_goes_to_the_sandbox_only_when_asked(sandboxed, command):
    passed, refusal = sandboxed(command)
    assert not passed
    assert "set DATABASE_URL" in refusal
    assert f"chargeonce local {command}" in refusal
    assert sandboxed("local", command) == (["local", command], None)


@pytest.mark.parametrize("args", [[], ["demo"], ["reconcile", "--json"], ["help", "pause"]])
def test_other_commands_need_no_settings(sandboxed, args):
    assert sandboxed(*args) == (args, None)
