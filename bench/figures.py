#!/usr/bin/env python3
"""Writes the scoreboard's results into docs/performance.md, and makes that page's summary and plot.

The page is the only record, so the suites of one machine can be measured again without the others.
"""

from __future__ import annotations

import argparse
import json
import re
import statistics
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from goals import Goal, read_goal

BENCH = Path(__file__).resolve().parent
BLOCK = re.compile(r"<!-- figures: (\S+) -->\n(.*?)<!-- end -->", re.DOTALL)
CAPTION = re.compile(r"on the (.+): mean ([\d.]+), worst")
PEER_NAMES = {
    "cublaslt": "cuBLASLt", "cublas-bf16": "cuBLAS on bf16", "cudnn": "cuDNN", "cudnn-tf32": "cuDNN in TF32",
    "eager": "PyTorch", "inductor": "Inductor", "tinygemm": "PyTorch's int4", "scaled_mm": "`_scaled_mm`",
    "numpy": "NumPy", "onednn": "oneDNN", "onednn-plain": "oneDNN, not packed", "our-int8": "our i8",
}  # fmt: skip


@dataclass(frozen=True)
class Suite:
    name: str
    hardware: str
    mean: float
    ratios: dict[str, float]  # by workload

    @property
    def worst_case(self) -> str:
        return min(self.ratios, key=self.ratios.__getitem__)

    @property
    def goal(self) -> Goal:
        return read_goal(BENCH / "workloads" / f"{self.name}.txt")


def table(head: str, alignment: str, rows: Iterable[Iterable[str]]) -> str:
    return "".join(f"{line}\n" for line in [head, alignment, *(f"| {' | '.join(row)} |" for row in rows)])


def with_block(page: str, name: str, text: str) -> str:
    for block in BLOCK.finditer(page):
        if block[1] == name:
            return page[: block.start(2)] + text + page[block.end(2) :]
    raise ValueError(f"the page has no place for {name}: add <!-- figures: {name} --> and <!-- end -->")


def name_of(peer: str) -> str:
    """A number after # is which of the library's choices won."""
    return PEER_NAMES.get(peer.partition("#")[0], peer)


def format_suite(name: str, hardware: str, rows: list[dict[str, Any]]) -> str:
    if untimed := [row["label"] for row in rows if "ours_us" not in row]:
        raise ValueError(f"{name} has no time of ours for {', '.join(untimed)}")
    ratios = [row["peer_us"] / row["ours_us"] for row in rows]
    mean = statistics.geometric_mean(ratios)
    cells = (
        [row["label"], name_of(row["peer"]), f"{row['peer_us']:.1f}", f"{row['ours_us']:.1f}", f"{ratio:.2f}"]
        for row, ratio in zip(rows, ratios, strict=True)
    )
    return f"`{name}.txt` on the {hardware}: mean {mean:.2f}, worst {min(ratios):.2f}.\n\n" + table(
        "| Workload | Fastest peer | Peer, us | Ours, us | Ratio |", "|---|---|---:|---:|---:|", cells
    )


def read_suites(page: str) -> list[Suite]:
    suites = []
    for name, text in BLOCK.findall(page):
        if caption := CAPTION.search(text):
            rows = re.findall(r"^\| (.+?) \|.* ([\d.]+) \|$", text, re.MULTILINE)
            suites.append(Suite(name, caption[1], float(caption[2]), {row[0]: float(row[1]) for row in rows}))
    return suites


def format_summary(suites: list[Suite]) -> str:
    def cells(suite: Suite) -> list[str]:
        worst = suite.ratios[suite.worst_case]
        verdict = "" if suite.goal.is_met(suite.mean, worst) else ", **missed**"
        figures = [f"{suite.mean:.2f}", f"{worst:.2f}", f"{suite.goal}{verdict}"]
        return [f"`{suite.name}`", suite.hardware, *figures, suite.worst_case]

    head = "| Suite | Hardware | Mean | Worst | Goal | Worst case |"
    return table(head, "|---|---|---:|---:|---|---|", map(cells, suites))


def with_results(page: str, results: dict[str, Any], hardware: str) -> str:
    if results and f"\n| {hardware} |" not in page:
        raise ValueError(f"--hardware must name a row of the page's first table, and {hardware!r} does not")
    for name, suite in results.items():
        page = with_block(page, name, format_suite(name, hardware, suite["rows"]))
    return with_block(page, "summary", format_summary(read_suites(page)))


def plot(suites: list[Suite], path: Path) -> None:
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "0"})
    figure, axes = pyplot.subplots(figsize=(7, 1 + 0.28 * len(suites)), layout="constrained")
    names = [f"{suite.name}, {suite.hardware}" for suite in suites]
    points = [
        (ratio, name) for name, suite in zip(names, suites, strict=True) for ratio in suite.ratios.values()
    ]
    axes.semilogx(*zip(*points, strict=True), ".", alpha=0.6, label="a workload")
    axes.semilogx([suite.mean for suite in suites], names, "|", markersize=12, label="the mean")
    axes.axvline(1, color="gray", linewidth=0.5)
    axes.set_xticks(ticks := [0.7, 1, 1.5, 2, 3, 5], map(str, ticks))
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.set_xlabel("the fastest peer's time over ours")
    axes.legend()
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="?", type=Path, help="what scoreboard.py wrote with --json")
    parser.add_argument("--hardware", default="", help="what it ran on, as the page's first table names it")
    parser.add_argument("--page", type=Path, default=BENCH.parent / "docs" / "performance.md")
    options = parser.parse_args()
    try:
        results = json.loads(options.results.read_text()) if options.results else {}
        page = with_results(options.page.read_text(), results, options.hardware)
    except (OSError, ValueError) as error:
        sys.exit(f"figures.py: {error}")
    plot(read_suites(page), options.page.with_name("ratios.svg"))
    options.page.write_text(page)


if __name__ == "__main__":
    main()
