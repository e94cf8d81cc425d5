#!/usr/bin/env python3
"""Exports a small network, for any batch size, as a library that needs only TVM's runtime."""

import argparse

import torch
import tvm
from tvm.relax.frontend.torch import from_exported_program

import tilewright.tvm


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the file to write, such as network.so")
    library = parser.parse_args().library

    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.GELU(), torch.nn.Linear(256, 4)).eval()
    batch = {0: torch.export.Dim("batch")}
    program = torch.export.export(network, (torch.ones(2, 64),), dynamic_shapes=(batch,))
    module = from_exported_program(program, unwrap_unit_return_tuple=True)

    offload = tilewright.tvm.Offload()
    tvm.compile(offload(module), "llvm").export_library(library)
    print(offload.report())
    print("for a row of ones, PyTorch gives", *(f"{y:.4f}" for y in network(torch.ones(64)).tolist()))


if __name__ == "__main__":
    main()
