"""The source distribution, and the wheel that `make test-install` builds from it and installs here."""

import re
import sys
import tarfile
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import tilewright as tw

from .places import ROOT, output_of

COMMAND = Path(sys.prefix, "bin", "tilewright")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def installed(test):
    return pytest.mark.installed(pytest.mark.heavy(test))


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)


def test_the_extras_allow_the_versions_that_are_tested():
    pins = "".join(path.read_text() for path in (ROOT / "tests/requirements").glob("*.txt"))
    tested = dict(re.findall(r"^(\S+)==(\S+)", pins, re.MULTILINE))
    for extra in PROJECT["optional-dependencies"].keys() - {"cuda12"}:  # which no test uses
        for requirement in map(Requirement, PROJECT["optional-dependencies"][extra]):
            assert tested[requirement.name] in requirement.specifier


@installed
def test_the_wheel_has_all_of_the_package():
    package, source = Path(tw.__file__).parent, ROOT / "python" / "tilewright"
    assert package.is_relative_to(sys.prefix)
    wanted = [path.relative_to(source) for path in source.rglob("*") if "__pycache__" not in path.parts]
    wanted += ["libtilewright.a", "libtilewright.so", "include/tilewright/plugin.h"]
    assert [path for path in wanted if not (package / path).exists()] == []


@installed
def test_the_wheel_s_metadata():
    wheel = metadata.distribution("tilewright")
    assert wheel.version == tw.__version__
    assert "-abi3-" in wheel.read_text("WHEEL")
    assert all("extra ==" in requirement for requirement in wheel.requires)
    assert wheel.entry_points.select(group="torch_dynamo_backends").names == {"tilewright"}


@installed
def test_the_source_distribution_holds_nothing_built_or_downloaded():
    with tarfile.open(ROOT / "dist" / f"tilewright-{tw.__version__}.tar.gz") as archive:
        names = [name.partition("/")[2] for name in archive.getnames()]
    assert "tests/conftest.py" in names
    assert [name for name in names if re.match(r"build|dist|\.deps|\.venv|.*\.(so|pyc)$", name)] == []


@installed
def test_the_command_runs():
    assert "passed" in output_of(COMMAND, "run", "relu(a @ b)", "a=f32:33x17", "b=f32:17x9", "--check")


@installed
def test_the_command_finds_its_blas():
    job = "import numpy; numpy.eye(3) @ numpy.eye(3)"
    assert "\ndgemm " in output_of(
        "sh", "-c", '"$@" 2>&1', "-", COMMAND, "blas", "--", sys.executable, "-c", job
    )


@installed
def test_the_cuda_extra_is_all_that_compiling_needs(tmp_path):
    assert re.search(f"NVRTC: .* in {re.escape(sys.prefix)}", output_of(COMMAND, "doctor"))
    layer = ["gelu(a @ b.T)", "a=f16:256x256", "b=f16:256x256", "--target=sm_90", "--solver=own"]
    assert "registers" in output_of(COMMAND, "emit", *layer, "--compile", "--fresh")


@installed
def test_importing_takes_under_50_ms():
    """In processor time, which other work on the machine hardly moves."""
    timer = "import time; t = time.process_time(); import tilewright; print(time.process_time() - t)"
    assert min(float(output_of(sys.executable, "-c", timer)) for _ in range(10)) < 0.05
