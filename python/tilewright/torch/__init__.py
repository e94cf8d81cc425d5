"""Tilewright in PyTorch. `torch.compile(model, backend="tilewright")` needs no import of this."""

from ._check import CheckError
from ._report import Decision, Report, report

__all__ = ["CheckError", "Decision", "Report", "report"]
