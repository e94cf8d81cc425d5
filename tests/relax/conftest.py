"""These import TVM only when a test runs, since the quick suite has none."""

import pytest


@pytest.fixture
def h():
    from . import harness

    return harness


@pytest.fixture
def op():
    from tvm import relax

    return relax.op
