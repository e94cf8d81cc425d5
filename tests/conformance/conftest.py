import pytest

from .devices import Cpu, Cuda
from .tensors import Data


@pytest.fixture(scope="session", params=[Cpu, pytest.param(Cuda, marks=pytest.mark.gpu)], ids=["cpu", "cuda"])
def device(request):
    return request.param()


@pytest.fixture
def data(request):
    return Data(seed=request.node.name)
