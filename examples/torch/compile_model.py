"""Compiles a SwiGLU layer, shows what became of its products, and compares it with eager PyTorch.

python examples/torch/compile_model.py [cpu|cuda]
"""

import sys

import torch
from torch import nn
from torch.nn import functional

from tilewright.torch import report


class Layer(nn.Module):
    def __init__(self, width: int = 512, hidden: int = 1376) -> None:
        super().__init__()
        self.norm = nn.RMSNorm(width)
        self.gate, self.up = nn.Linear(width, hidden, bias=False), nn.Linear(width, hidden, bias=False)
        self.down, self.score = nn.Linear(hidden, width, bias=False), nn.Linear(width, 2)

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        normal = self.norm(x)
        x = x + self.down(functional.silu(self.gate(normal)) * self.up(normal))
        return x, self.score(x)


def main(device: str = "cpu") -> None:
    layer, x = Layer().to(device), torch.randn(4, 32, 512, device=device)
    fast = torch.compile(layer, backend="tilewright")
    with torch.no_grad(), report() as decisions:
        torch.testing.assert_close(fast(x), layer(x), rtol=1e-4, atol=1e-4)
    print(f"{decisions}\nmatches eager PyTorch")


if __name__ == "__main__":
    main(*sys.argv[1:])
