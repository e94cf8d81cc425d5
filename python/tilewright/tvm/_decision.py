"""What the pass reports of each product."""

from dataclasses import dataclass

from ._values import Shape


@dataclass(frozen=True)
class Decision:
    """One product, and what became of it."""

    function: str
    operators: tuple[str, ...]  # the product, and what was fused after it
    program: str = ""
    operands: tuple[tuple[str, Shape], ...] = ()  # the product's: each one's type and shape
    is_taken: bool = False
    reason: str = ""
    seconds: float | None = None  # estimated or measured, as the mean over the samples
    tvm_seconds: float | None = None

    def __str__(self) -> str:
        operands = " by ".join(f"{dtype}:{'x'.join(map(_factor, shape))}" for dtype, shape in self.operands)
        outcome = f"taken as `{self.program}`" if self.is_taken else "left to TVM"
        subgraph = f"{', '.join(self.operators)}{operands and ' of '}{operands}"
        return f"{self.function}: {subgraph}: {outcome}: {self.reason}"


def _factor(size: int | str) -> str:
    return str(size) if isinstance(size, int) else f"({size})"
