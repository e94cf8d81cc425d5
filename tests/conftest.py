"""What every pytest suite shares: a private kernel cache, the command, and no quiet way around a test."""

import json
import os
import subprocess
import tempfile
import zlib
from pathlib import Path

import numpy
import pytest

DEFAULT_COMMAND = Path(__file__).parents[1] / "build" / "tilewright"
COMMAND = Path(os.environ.get("TILEWRIGHT_COMMAND", DEFAULT_COMMAND)).resolve()


class Command:
    """Runs the real command."""

    def start(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120} | options
        return subprocess.run([COMMAND, *arguments], encoding="utf-8", errors="replace", **options)

    def spawn(self, *arguments, **options):
        return subprocess.Popen([COMMAND, *arguments], **options)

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
def usual_precisions():
    """Restores PyTorch's, which `monkeypatch` cannot."""
    import torch

    backends = torch.backends
    kinds = (backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul)
    usual = [kind.fp32_precision for kind in kinds]
    yield
    torch.set_float32_matmul_precision("highest")
    for kind, precision in zip(kinds, usual, strict=True):
        kind.fp32_precision = precision


def pytest_addoption(parser):
    parser.addoption(
        "--one-in", type=int, default=1, help="keep one in so many of the tests that take a device"
    )


def is_in_share(item, one_in):
    """By a hash of its name, so that a new test changes nothing for the others."""
    is_sampled = "device" in item.fixturenames and not item.get_closest_marker("always")
    return not is_sampled or zlib.crc32(item.nodeid.encode()) % one_in == 0


def pytest_collection_modifyitems(config, items):
    items[:] = [item for item in items if is_in_share(item, config.getoption("--one-in"))]


def pytest_configure(config):
    if not config.option.markexpr:  # these fail without what they need, so they run only when asked for
        config.option.markexpr = "not gpu and not opencl and not installed"
    if not hasattr(config, "workerinput"):  # xdist's workers inherit the folder, and so share their kernels
        cache = tempfile.TemporaryDirectory(prefix="tilewright-cache-")
        config.add_cleanup(cache.cleanup)
        os.environ["TILEWRIGHT_CACHE_DIR"] = cache.name
        os.environ.setdefault("POCL_CACHE_DIR", f"{cache.name}/pocl")
    for blas in Path(numpy.__file__).parents[1].glob("numpy.libs/lib*openblas*.so"):
        os.environ.setdefault("TILEWRIGHT_BLAS", str(blas))  # the system may have none


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI and on a GPU, a skip means that something is missing."""
    report = yield
    if report.skipped and (os.environ.get("CI") or item.get_closest_marker("gpu")):
        report.outcome = "failed"
        report.longrepr = f"this test must not be skipped: {report.longrepr}"
    return report
