from functools import partial

import pytest

import tilewright as tw

from .devices import Cpu, Cuda, OpenCl
from .tensors import Data

CPU = pytest.param(Cpu, id="cpu")
CUDA = pytest.param(Cuda, id="cuda", marks=pytest.mark.gpu)
OPENCL = pytest.param(OpenCl, id="opencl", marks=[pytest.mark.opencl, pytest.mark.heavy])


def fixture_for(*devices):
    @pytest.fixture(params=devices)
    def device(request, monkeypatch):
        if request.param is OpenCl:
            monkeypatch.setattr(tw, "compile", partial(tw.compile, device="opencl"))
        return request.param()

    return device


device = fixture_for(CPU, CUDA, OPENCL)


@pytest.fixture
def data(request):
    return Data(seed=request.node.name)
