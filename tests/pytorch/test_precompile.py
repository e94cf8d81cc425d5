"""Kernels compile in the background, and a first call waits for them."""

import threading

import pytest
import torch

from tilewright.torch._kernel import Kernel
from tilewright.torch._launcher import Launcher
from tilewright.torch._precompile import start_compiling

pytestmark = pytest.mark.heavy


def test_the_pass_does_not_wait_and_the_first_call_does():
    may_finish, finished = threading.Event(), []
    start_compiling([lambda: finished.append(may_finish.wait(60)), lambda: 1 / 0])
    assert not finished
    threading.Timer(0.3, may_finish.set).start()
    y = torch.empty(2)
    Launcher(Kernel("-x", ["x"], ["f32"], [False]).encode())(torch.ones(2), y)
    assert (finished, y.tolist()) == ([True], [-1, -1])
