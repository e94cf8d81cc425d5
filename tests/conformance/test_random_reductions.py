"""Random programs of reductions, lookups and arithmetic, whose stages are cut and joined in every way."""

import random

import pytest

from . import conftest
from .harness import Call, check_every_kernel_candidate
from .tensors import tensor
from .test_reductions import LAYOUTS

device = conftest.fixture_for(conftest.CPU, conftest.CUDA)

# These keep whole numbers whole and small, so that the model leaves no freedom.
FORMS = [
    "{a} + {b}",
    "{a} - {b}",
    "{a} + {a}",
    "2 - {a}",
    "clamp({a}, -3, 3) * clamp({b} + row, -3, 3)",
    "({a} * {b}) - ({b} * {a}) + {a} * s",
    "where({a} > column, {b}, 1.0)",
    "f32(f16(clamp({a}, -99, 99)))",
    "amax({a} + x, {axis}, True)",
    "{b} - amax({a} * x, {axis}, True)",
    "clamp(sum({a} * x, {axis}, True), -9, 9)",
    "clamp({b} - sum(({a} + x) * ({a} + x), {axis}, True), -9, 9) + {a}",
]


def random_program(choose):
    names, axis, lines = ["x", "y", "row", "column", "s", "t[i]"], choose([0, 1, 1, (0, 1)]), []
    for step in range(choose(range(2, 7))):
        a, b = choose(names[-3:]), choose(names)
        lines.append(f"v{step} = {choose(FORMS).format(a=a, b=b, axis=axis)}")
        names.append(f"v{step}")
    last = choose(
        ["{a} - amax({a} + x, {axis}, True)", "amax({a} + y, {axis}), {b} + x", "sum({a} + x, {axis})"]
    )
    return "; ".join([*lines, last.format(a=names[-1], b=choose(names), axis=axis)])


@pytest.mark.parametrize("seed", range(4))
def test_random_reductions(device, data, seed):
    choose = random.Random(seed).choice
    for _ in range(60 if device.name == "cpu" else 10):
        text, rows, columns = random_program(choose), choose([2, 7, 70]), choose([3, 40, 150])
        shapes = {"x": (rows, columns), "y": (rows, columns), "row": (columns,), "column": (rows, 1)}
        inputs = {
            name: data.integers(choose(["f32", "f32", "f32", "bf16"]), *shape, limit=2).laid_out(
                choose(LAYOUTS[:1] * 3 + LAYOUTS)
            )
            for name, shape in (shapes | {"t": (5, columns)}).items()
        }
        inputs |= {"s": 2.0, "i": tensor("i32", data.generator.integers(-5, 5, rows))}
        used = {name: inputs[name] for name in compile(text, "<program>", "exec").co_names if name in inputs}
        call = Call(device, text, used, out_layout=choose(LAYOUTS))
        assert any(name.startswith(f"{device.name}.reduce") for name in check_every_kernel_candidate(call))
