"""A feed-forward block, sharded by PyTorch's tensor parallelism, with each rank's products on our kernels.

torchrun --standalone --nproc-per-node 2 examples/torch/tensor_parallel.py [cpu|cuda]
"""

import copy
import os
import sys

import torch
from torch import distributed, nn
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.tensor import Shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

from tilewright.torch import report


def compare(whole: nn.Module, mesh: DeviceMesh, x: torch.Tensor, shards_rows: bool) -> None:
    """With whole rows, the ranks end with an all-reduce. Else they all-gather, and then reduce-scatter."""
    layout = Shard(0) if shards_rows else None
    plan = {"0": ColwiseParallel(input_layouts=layout), "2": RowwiseParallel(output_layouts=layout)}
    sharded = torch.compile(parallelize_module(copy.deepcopy(whole), mesh, plan), backend="tilewright")

    def mine(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.chunk(mesh.size())[mesh.get_rank()] if shards_rows else tensor

    with report() as decisions:
        torch.testing.assert_close(sharded(mine(x)), mine(whole(x)), rtol=1e-4, atol=1e-4)
    if mesh.get_rank() == 0:
        print(
            f"{decisions}\nmatches the unsharded block, with {'sharded' if shards_rows else 'whole'} rows\n"
        )


def main(device: str = "cpu") -> None:
    mesh = init_device_mesh(device, (int(os.environ["WORLD_SIZE"]),))
    torch.manual_seed(0)  # so that every rank makes the same weights and input
    whole = nn.Sequential(nn.Linear(256, 1024), nn.GELU(), nn.Linear(1024, 256), nn.ReLU()).to(device)
    x = torch.randn(128, 256).to(device)
    with torch.no_grad():
        for shards_rows in (False, True):
            compare(whole, mesh, x, shards_rows)
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
