"""A short soak, and that the long one notices a wrong result or a crash and can repeat it."""

import os
import re
import signal

import pytest

from . import soak
from .harness import Call
from .mixed_programs import run_seed

FIRST_SEED = 10**9  # far from those that `make soak` starts with


@pytest.mark.parametrize("shard", range(4))
def test_mixed_programs(device, shard):
    count = 50 if device.name == "cpu" else 2
    for seed in range(FIRST_SEED + shard * count, FIRST_SEED + (shard + 1) * count):
        try:
            run_seed(device, seed)
        except ValueError as error:
            if not soak.is_declined(device.name, error):
                raise


def writes_nothing(**arguments):
    pass


def crashes(**arguments):
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.filterwarnings("ignore:.*use of fork")
@pytest.mark.parametrize(("fault", "complaint"), [(writes_nothing, "are wrong"), (crashes, "ended with -9")])
def test_a_planted_fault_is_reported_with_its_seed(monkeypatch, capfd, fault, complaint):
    def spoiled(device, seed):
        with monkeypatch.context() as patch:
            if seed == 3:
                patch.setattr(Call, "run", lambda call, program, run=Call.run: run(call, fault))
            return run_seed(device, seed)

    assert soak.soak("cpu", range(6), jobs=2)
    monkeypatch.setattr(soak, "run_seed", spoiled)
    assert not soak.soak("cpu", range(6), jobs=2)
    printed = capfd.readouterr().out
    assert complaint in printed and "5 programs right, 1 failed" in printed
    assert re.findall(r"SEED=(\d+) PROGRAMS=1", printed) == ["3"]
