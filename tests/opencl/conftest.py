import os
import subprocess
from pathlib import Path

import pytest

from conformance.conftest import OPENCL, data, fixture_for  # noqa: F401

device = fixture_for(OPENCL)


@pytest.fixture
def pretend(tmp_path, monkeypatch):
    """Has the processes that a test starts load pretender.c, compiled with these definitions."""

    def install(*definitions):
        source, library = Path(__file__).with_name("pretender.c"), tmp_path / "pretender.so"
        options = [f"-I{os.environ['TILEWRIGHT_OPENCL_INCLUDE_DIR']}", *(f"-D{d}" for d in definitions)]
        search = [f"-L{folder}" for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
        loader = [*search, "-Wl,--no-as-needed", "-l:libOpenCL.so.1"]
        subprocess.run(["cc", "-shared", "-fPIC", *options, source, *loader, "-o", library], check=True)
        monkeypatch.setenv("TILEWRIGHT_OPENCL", str(library))
        monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path / "cache"))

    return install
