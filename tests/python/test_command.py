"""The package's command is the C one, with the solvers written in Python."""

import json
import subprocess
import sys

import pytest


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "tilewright", *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("solver", ["python", pytest.param("torch", marks=pytest.mark.heavy)])
def test_bench_compares_them_with_ours(solver):
    done = command(
        "bench", "relu(a @ b)", "a=f32:33x20", "b=f32:20x17", f"--solvers=packed,{solver}", "--json"
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)
    assert f"cpu.{solver}" in done.stdout
    assert done.stdout.count('"correct"') == 2


def test_its_status_and_messages_are_the_command_s():
    done = command("run", "a +", "a=1")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("tilewright: expected a value")
