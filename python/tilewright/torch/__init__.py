"""Tilewright in PyTorch. `torch.compile(model, backend="tilewright")` needs no import of this."""

from ._linear import Linear
from ._report import Decision, Report, report

__all__ = ["Decision", "Linear", "Report", "report"]
