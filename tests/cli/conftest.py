"""Runs the real command, in a folder of the test's own."""

import json
import os
import subprocess
from pathlib import Path

import pytest

DEFAULT_COMMAND = Path(__file__).parents[2] / "build" / "tilewright"
COMMAND = Path(os.environ.get("TILEWRIGHT_COMMAND", DEFAULT_COMMAND)).resolve()


class Command:
    def start(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120} | options
        return subprocess.run([COMMAND, *arguments], encoding="utf-8", errors="replace", **options)

    def __call__(self, *arguments):
        """What a command that must succeed prints."""
        done = self.start(*arguments)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))

    def error(self, *arguments, status=2, **options):
        """The message of a command that must fail."""
        done = self.start(*arguments, **options)
        assert done.returncode == status, done.stderr
        assert done.stderr.startswith("tilewright: ")
        assert "Sanitizer" not in done.stderr
        return done.stderr


@pytest.fixture
def tilewright(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command()


@pytest.fixture
def safetensors():
    """Imported late, since a machine that runs only the GPU tests need not have it."""
    import safetensors.numpy

    return safetensors
