"""Seeded random programs against the model. They try the cuts in ways that nobody thought of."""

import os
import random

import numpy as np
import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from .devices import Cpu
from .harness import Call
from .programs import Program

# Raise this to hunt for bugs. Each example compiles several kernels on a GPU, so few run there.
EFFORT = int(os.environ.get("TILEWRIGHT_TEST_EFFORT", "1"))
EXAMPLES = {"cpu": 60 * EFFORT, "cuda": 3 * EFFORT, "opencl": 3 * EFFORT}

SMALL_SIZES = [1, 2, 3, 4, 4, 6]  # few, so that shapes often agree
ALIGNED_SIZES = [8, 8, 16, 24]
MIXED_TYPES = ["f32", "f16", "bf16", "f64", "i8", "i32", "bool"]


def for_examples(shard, count):
    options = settings(
        max_examples=count, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    return lambda test: seed(shard)(options(given(st.randoms(use_true_random=False))(test)))


def run_twice(device, program, result_count, solver="own"):
    """The second call finds the plan, and the work on constants, already made."""
    text, inputs, arrangement = program.finish(result_count)
    call = Call(device, text, inputs, **arrangement)
    compiled = call.compile(solver=solver)
    for first, second in zip(call.run(compiled), call.run(compiled), strict=True):
        assert np.array_equal(first, second, equal_nan=True)
    return call


@pytest.mark.parametrize("shard", range(8))
@pytest.mark.parametrize("types", ["tuned", "mixed"])
def test_short_programs(device, types, shard):
    dtypes = MIXED_TYPES if types == "mixed" else device.tuned_types[:1]
    sizes = ALIGNED_SIZES if types == "tuned" and shard % 2 else SMALL_SIZES

    @for_examples(shard, EXAMPLES[device.name])
    def agrees_with_the_model(choices):
        program = Program(choices, dtypes=dtypes, sizes=sizes)
        for _ in range(choices.randint(2, 10)):
            program.grow()
        run_twice(device, program, choices.choice([1, 1, 2, 4]))

    agrees_with_the_model()


@pytest.mark.parametrize("shard", range(4))
def test_quantised_programs(device, shard):
    run_examples(device, Program.QUANTISED, shard)


@pytest.mark.parametrize("shard", range(4))
def test_programs_with_convolutions(shard):
    run_examples(Cpu(), Program.CONVOLVED, shard)


def run_examples(device, forms, shard):
    """The reference reads every operand in place, whatever the other solvers can."""
    for example in range(EXAMPLES[device.name]):
        choices = random.Random(1000 * example + shard)
        program = Program(choices, dtypes=["f32", "f16", "bf16", "i8"], sizes=[*SMALL_SIZES, 8, 17])
        for _ in range(choices.randint(1, 6)):
            program.grow(forms)
        solver = "reference" if device.name == "cpu" and example % 2 else "own"
        run_twice(device, program, choices.choice([1, 1, 2]), solver)


@pytest.mark.parametrize("shard", range(4))
def test_long_programs(device, shard):
    """Long runs of elementwise work overflow one kernel. Such programs are too large to shrink."""
    for example in range(max(1, EXAMPLES[device.name] // 20)):
        choices = random.Random(1000 * example + shard)
        program = Program(choices, dtypes=device.tuned_types[:1], sizes=SMALL_SIZES)
        for _ in range(3 if device.name == "cpu" else 1):
            for forms in [Program.ANYTHING] * 4 + [Program.ELEMENTWISE] * choices.choice([10, 100, 200]):
                program.grow(forms)
        run_twice(device, program, choices.choice([1, 3, 16]))


def test_the_model_pins_down_most_of_a_random_program():
    """Otherwise the tests above would prove little."""
    shares = []
    for example in range(100):
        program = Program(random.Random(example), dtypes=MIXED_TYPES, sizes=SMALL_SIZES)
        for _ in range(10):
            program.grow()
        low, high = program.values[program.newest].bounds
        if low.size:
            shares.append(np.mean(high - low <= 1e-3 * (1 + np.abs(low))))
    assert np.mean(shares) > 0.9
