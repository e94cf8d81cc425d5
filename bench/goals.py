"""The ratios that a suite must reach, from the `# goal:` line of its file."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Goal:
    mean: float = 0
    worst: float = 0

    def is_met(self, mean: float, worst: float) -> bool:
        return mean >= self.mean and worst >= self.worst

    def __str__(self) -> str:
        return ", ".join(f"{ratio:.2f}" for ratio in (self.mean, self.worst) if ratio) or "none"


def read_goal(path: Path) -> Goal:
    line = re.search(r"# goal: mean ([\d.]+), worst ([\d.]+)", path.read_text())
    return Goal(float(line[1]), float(line[2])) if line else Goal()
