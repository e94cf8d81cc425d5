import subprocess

import pytest

from .places import BUILD


@pytest.fixture(scope="package")
def prefix(tmp_path_factory):
    """An installation of the build under test, which has since been moved."""
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(["cmake", "--install", BUILD, "--strip", "--prefix", folder / "first"], check=True)
    return (folder / "first").rename(folder / "moved")
