#!/usr/bin/env python3
"""Draws the pictures in docs/cute.md, from the layouts that CuTe reports for the kernels' own types.

Needs a C++ compiler and what `make test-build` leaves: the headers, and the command, whose `emit` gives each
kernel's configuration. Needs no GPU.
"""

import argparse
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
COMMAND = os.environ.get("TILEWRIGHT_COMMAND", ROOT / "build/tilewright")
CUTLASS = os.environ.get("TILEWRIGHT_CUTLASS_DIR", ROOT / ".deps/cutlass")
CUDA = os.environ.get("TILEWRIGHT_CUDA_INCLUDE_DIR", ROOT / ".venv-nvrtc/nvidia/cu13/include")
INCLUDES = [f"{CUTLASS}/include", CUDA, f"{CUDA}/cccl"]
PROBLEM = ["a @ b", "a=f16:4096x4096", "b=f16:4096x4096", "--target=sm_90"]
COLOURS = ["#a6cee3", "#fdbf6f", "#b2df8a", "#fb9a99", "#cab2d6", "#ffff99", "#8dd3c7", "#d9d9d9"]
LEFT, TOP, CELL_HEIGHT, LETTER_WIDTH = 64, 92, 18, 7.3


@dataclass
class Report:
    layout: str
    table: list[list[int]]


@dataclass
class Picture:
    sm: int
    report: str
    title: str
    axes: tuple[str, str]
    rows: range
    columns: range  # a cell stands for the elements up to the next
    label: Callable[[int], int]
    colour: Callable[[int], int]


def itself(number: int) -> int:
    return number


def warp(thread: int) -> int:
    return thread // 32


def bank_group(address: int) -> int:
    return address // 16 % 8


def box(address: int) -> int:
    return address // (64 * 128)


PICTURES = {
    "sm80-load": Picture(
        80, "load", "The thread that copies each vector of A, coloured by warp",
        ("m", "k"), range(20), range(0, 64, 8), itself, warp,
    ),
    "sm80-swizzle": Picture(
        80, "ring_a", "Which 16 bytes of the 32 banks hold each vector of A",
        ("m", "k"), range(16), range(0, 64, 8), bank_group, bank_group,
    ),
    "sm80-operand": Picture(
        80, "held_a", "The lowest thread that holds each pair of A, coloured by warp",
        ("m", "k"), range(32), range(0, 16, 2), itself, warp,
    ),
    "sm80-sums": Picture(
        80, "sums", "The thread that holds each pair of sums, coloured by warp",
        ("m", "n"), range(32), range(0, 32, 2), itself, warp,
    ),
    "sm90-boxes": Picture(
        90, "ring_b", "Where each 16 x 8 of an MN-major B starts, in bytes, coloured by box",
        ("n", "k"), range(0, 256, 16), range(0, 64, 8), itself, box,
    ),
    "sm90-sums": Picture(
        90, "sums", "The first thread of each 8 x 16 of the sums, coloured by warp",
        ("m", "n"), range(0, 128, 8), range(0, 256, 16), itself, warp,
    ),
}  # fmt: skip


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def reports_of(sm: int) -> dict[str, Report]:
    source = output_of(COMMAND, "emit", *PROBLEM, f"--solver=cute:sm={sm}")
    settings = re.findall(
        r"^#define (OPERAND_TYPE|._MAJOR|TILE_.|STAGES|CLUSTER|THREADS) (.+)$", source, re.M
    )
    options = [f"-DSM={sm}", *(f"-D{name}={value}" for name, value in settings)]
    options += [f"-I{ROOT}/src/backends/cuda/kernels", *(f"-isystem{folder}" for folder in INCLUDES)]
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "report")
        output_of(os.environ.get("CXX", "c++"), "-std=c++17", *options, HERE / "report.cpp", "-o", program)
        blocks = [block.splitlines() for block in output_of(program).strip().split("\n\n")]
    return {
        name: Report(layout, [[int(number) for number in row.split()] for row in rows])
        for name, layout, *rows in blocks
    }


def text(x: float, y: float, words: object, anchor: str = "middle") -> str:
    escaped = str(words).replace("<", "&lt;").replace(">", "&gt;")
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{escaped}</text>'


def draw(picture: Picture, report: Report) -> str:
    cell_width = 512 // len(picture.columns)
    width = max(LEFT + 512, round(len(report.layout) * LETTER_WIDTH)) + 24
    height = TOP + CELL_HEIGHT * len(picture.rows) + 12
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="monospace"'
        ' font-size="12">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        text(12, 22, picture.title, "start"),
        text(12, 42, report.layout, "start"),
        text(LEFT + 256, TOP - 24, picture.axes[1]),
        text(16, (TOP + height) // 2, picture.axes[0]),
        "".join(text(LEFT + j * cell_width + 2, TOP - 6, k, "start") for j, k in enumerate(picture.columns)),
    ]
    for i, row in enumerate(picture.rows):
        y = TOP + i * CELL_HEIGHT
        line = text(LEFT - 6, y + 13, row, "end")
        for j, column in enumerate(picture.columns):
            x, value = LEFT + j * cell_width, report.table[row][column]
            line += f'<rect x="{x}" y="{y}" width="{cell_width - 1}" height="{CELL_HEIGHT - 1}"'
            line += f' fill="{COLOURS[picture.colour(value)]}"/>'
            line += text(x + cell_width / 2, y + 13, picture.label(value))
        lines.append(line)
    return "\n".join([*lines, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=HERE, help="the folder for the pictures")
    options = parser.parse_args()
    reports = {sm: reports_of(sm) for sm in (80, 90)}
    for name, picture in PICTURES.items():
        (options.output / f"{name}.svg").write_text(draw(picture, reports[picture.sm][picture.report]))


if __name__ == "__main__":
    main()
