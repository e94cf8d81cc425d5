"""bench/figures.py, which writes the tables of docs/performance.md."""

import importlib

import pytest

from .pages import PAGES, ROOT

PAGE = PAGES["performance.md"].read_text()
ROWS = [
    {"label": "slow", "peer": "numpy", "peer_us": 10, "ours_us": 20},
    {"label": "fast", "peer": "eager", "peer_us": 80, "ours_us": 10},
]


@pytest.fixture
def figures(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    return importlib.import_module("figures")


def test_the_summary_agrees_with_the_tables(figures):
    assert figures.with_results(PAGE, {}, "") == PAGE


def test_a_run_replaces_only_its_own_suite(figures):
    page = figures.with_results(PAGE, {"cpu-dense": {"rows": ROWS}}, "H200")
    assert "| slow | NumPy | 10.0 | 20.0 | 0.50 |" in page
    assert "| `cpu-dense` | H200 | 2.00 | 0.50 | 1.05, 0.95, **missed** | slow |" in page
    pairs = zip(figures.read_suites(PAGE), figures.read_suites(page), strict=True)
    assert [new.name for old, new in pairs if new != old] == ["cpu-dense"]


@pytest.mark.parametrize(
    ("suite", "rows", "hardware", "message"),
    [
        ("cpu-dense", ROWS, "H300", "must name a row"),
        ("cpu-new", ROWS, "H200", "no place for cpu-new"),
        ("cpu-dense", [*ROWS, {"label": "broken", "failure": "?"}], "H200", "no time of ours for broken"),
    ],
)
def test_results_that_do_not_fit_are_refused(figures, suite, rows, hardware, message):
    with pytest.raises(ValueError, match=message):
        figures.with_results(PAGE, {suite: {"rows": rows}}, hardware)
