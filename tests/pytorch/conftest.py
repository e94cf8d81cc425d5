"""This folder is not called `torch`, since its parent is on the tests' import path."""

import importlib.util
import os

import pytest

if importlib.util.find_spec("torch") is None:  # as in the quick suite
    collect_ignore_glob = ["*.py"]


@pytest.fixture(scope="package", autouse=True)
def inductor_environment(tmp_path_factory):
    """A private cache, and none of Inductor's slow trials of instruction sets. Child processes inherit it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path_factory.mktemp("inductor")))
        patch.setenv("TORCHINDUCTOR_VEC_ISA_OK", "1")
        patch.setenv("TORCHINDUCTOR_COMPILE_THREADS", "1")
        for name in [name for name in os.environ if name.startswith("TILEWRIGHT_TORCH_")]:
            patch.delenv(name)
        import torch._inductor.config

        with torch._inductor.config.patch({"cpp.vec_isa_ok": True, "compile_threads": 1}):
            yield


@pytest.fixture(autouse=True)
def fresh_compiler(monkeypatch, usual_precisions):
    import torch

    torch.manual_seed(0)
    torch.compiler.reset()
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: False)  # or narrow types are declined
