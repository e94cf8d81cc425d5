"""What became of each product."""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator, Sequence


@dataclasses.dataclass(frozen=True)
class Decision:
    number: int  # its place among its graph's products, from 0, as `skip` takes it
    operator: str
    module: str
    operands: str
    program: str = ""  # in the notation, if it was taken
    solvers: tuple[str, ...] = ()  # for the sizes that it was compiled with
    packed_bytes: int = 0
    paired_with: int | None = None  # the product whose kernel computes this one too
    reason: str = ""  # why it was declined

    @property
    def taken(self) -> bool:
        return not self.reason

    @property
    def outcome(self) -> str:
        if self.reason:
            return f"declined: {self.reason}"
        if self.paired_with is not None:
            return f"in the kernel of {self.paired_with}"
        return f"{', '.join(self.solvers)}: {self.program}"


class Report:
    """The decisions for each graph that was compiled. A backward graph is compiled when it first runs."""

    def __init__(self) -> None:
        self.graphs: list[list[Decision]] = []

    @property
    def decisions(self) -> list[Decision]:
        return [decision for graph in self.graphs for decision in graph]

    def __str__(self) -> str:
        return "\n\n".join(map(_tabulate, self.graphs))


_open_reports: list[Report] = []


@contextlib.contextmanager
def report() -> Iterator[Report]:
    """Records the decisions for the graphs that are compiled in this block, bypassing Inductor's cache."""
    _open_reports.append(opened := Report())
    try:
        yield opened
    finally:
        _open_reports.remove(opened)


def is_reporting() -> bool:
    return bool(_open_reports)


def publish(decisions: list[Decision], prints: bool) -> None:
    for opened in _open_reports:
        opened.graphs.append(decisions)
    if prints:
        print(_tabulate(decisions), file=sys.stderr)


def _tabulate(decisions: Sequence[Decision]) -> str:
    heading = f"tilewright took {sum(d.taken for d in decisions)} of {len(decisions)} products"
    if packed := sum(d.packed_bytes for d in decisions):
        heading += f", and packs {packed / 2**20:.1f} MiB of weights"
    rows = [(str(d.number), d.module, d.operator, d.operands, d.outcome) for d in decisions]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n  ".join([heading, *lines])
