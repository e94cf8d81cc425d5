"""What every pytest suite shares: a private kernel cache, and no quiet way around a test."""

import os
import tempfile

import pytest


def pytest_configure(config):
    if not config.option.markexpr:
        config.option.markexpr = "not gpu"  # these fail without a GPU, so they run only when asked for
    if not hasattr(config, "workerinput"):  # xdist's workers inherit the folder, and so share their kernels
        cache = tempfile.TemporaryDirectory(prefix="tilewright-cache-")
        config.add_cleanup(cache.cleanup)
        os.environ["TILEWRIGHT_CACHE_DIR"] = cache.name


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI and on a GPU, a skip means that something is missing."""
    report = yield
    if report.skipped and (os.environ.get("CI") or item.get_closest_marker("gpu")):
        report.outcome = "failed"
        report.longrepr = f"this test must not be skipped: {report.longrepr}"
    return report
