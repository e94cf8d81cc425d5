"""Words, options, numbers and random inputs."""

import re

import numpy as np
import pytest

COMMANDS = ["run", "bench", "explain", "emit", "tune", "doctor"]


def test_help_lists_every_command(tilewright):
    text = tilewright("--help")
    assert re.findall(r"^  (\w+)  +[A-Z]", text, re.MULTILINE) == [*COMMANDS, "blas"]
    assert re.findall(r"^  cache (\w+)", text, re.MULTILINE) == ["list", "verify", "prune", "clear", "build"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_takes_just_the_options_in_its_help(tilewright, command):
    text = tilewright(command, "--help")
    assert f"Usage: tilewright {command}" in text
    call = [] if command == "doctor" else ["x", "x=1"]
    for option in ["--check", "--compile", "--target=cpu", "--output=y.npy", "--threads=1", "--json"]:
        name = option.split("=")[0]
        if name in text.split("Example")[0]:
            tilewright(command, *call, option)
        else:
            assert f"{command} does not take {name}" in tilewright.error(command, *call, option)


def test_version(tilewright):
    version = tilewright("--version")
    assert re.fullmatch(r"tilewright \d+\.\d+\.\d+\n", version)
    assert tilewright("doctor").startswith(version)


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "-x", "x=2", "-o", "y.npy", "--math", "fast"],
        ["--output=y.npy", "--threads", "1", "run", "--math=tf32", "-x", "--invariant", "x=2"],
        ["run", "--device=cpu", "- o", "--solver", "own", "o=2", "--output", "y.npy"],
        ["run", "-o", "y.npy", "--", "-o", "o=2"],
        ["run", "--x - 4", "x=2", "-o", "y.npy"],
        ["run", "h = x # é\n-h", "x=2", "-o", "y.npy"],
    ],
)
def test_options_go_anywhere_and_programs_may_start_with_a_dash(tilewright, arguments):
    tilewright(*arguments)
    assert np.load("y.npy") == -2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "the commands are run, bench"),
        (["walk"], "unknown command 'walk'"),
        (["blas"], "blas needs a command"),
        (["run"], "run needs a program"),
        (["doctor", "x"], "doctor takes no arguments"),
        (["run", "x", "x=1", "--chek"], "unknown option '--chek'"),
        (["run", "x", "x=1", "--check=1"], "--check takes no value"),
        (["run", "x", "x=1", "-o"], "-o needs a value"),
        (["run", "x", "x=1", "--solver", "--check"], "--solver needs a value"),
        (["run", "x", "x=1", "--math=sloppy"], "--math is 'sloppy'"),
        (["run", "x", "x=1", "--threads=-1"], "--threads is '-1'"),
        (["run", "x", "x=1", "--threads=2x"], "--threads is '2x'"),
        (["run", "x", "x=1", "--device=tpu"], "unknown device 'tpu'"),
        (["run", "x", "x=1", "--solver=magic"], "unknown solver 'magic'"),
        (["explain", "x", "x=1", "--target=z80"], "unknown target 'z80'"),
        (["run", "x", *["x=1"] * 65], "too many inputs"),
        (["run", "x", "x=1", *["-o=y.npy"] * 17], "too many outputs"),
        (["run", "a + b + c", "b=1"], "missing input: a c "),
        (["run", "a + b", "a=1", "b=1", "c=1"], "no input 'c': its inputs are a, b"),
        (["run", "a", "a=1", "a=2"], "a is given twice"),
        (["run", "a", "a.npy"], "'a.npy' is not NAME=VALUE"),
        (["run", "a", "a="], "'a=' is not NAME=VALUE"),
        (["run", "a +* b", "a=1"], "  a +* b\n     ^"),
        (["run", "a @ b", "a=f32:2x3", "b=f32:4x5"], "a (f32 2x3) by b (f32 4x5)"),
        (["run", "a @ b", "a=f32:2x3", "b=f16:3x5"], "operands of one numeric type"),
        (["run", "a[5]", "a=f32:2"], "5"),
    ],
)
def test_bad_arguments_are_named(tilewright, arguments, message):
    assert message in tilewright.error(*arguments)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("f33:2x2", "unknown type 'f33': the types are f64, f32"),
        *[(f"f32{rest}", "expected DTYPE:SHAPE") for rest in ["", ":", ":2x", ":-2", ":2,3", ":2:cnst"]],
        ("0x8", "a shape needs a type, as in f32:0x8"),
        ("f32:" + "x".join("1" * 9), "the tensor has 9 axes"),
        ("f32:4294967296x4294967296", "the tensor is too large"),
        ("f32:99999999999999999999999", "the tensor is too large"),
        ("f32:2x2:nhwc", ":nhwc needs axes N, C"),
        ("9223372036854775808", "the integer does not fit"),
        ("1,5", "no such file, and it is not a number"),
        ("absent.safetensors:w", "no such file"),
    ],
)
def test_bad_values_are_named(tilewright, value, message):
    assert f"x={value}: {message}" in tilewright.error("run", "x", f"x={value}")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-9007199254740993", np.int64(-9007199254740993)),
        ("3.0", np.float32(3)),
        ("-1.5e-3:const", np.float32(-1.5e-3)),
        ("-inf", np.float32(-np.inf)),
        ("True", np.True_),
    ],
)
def test_numbers_keep_their_kind(tilewright, text, expected):
    tilewright("run", "x", f"x={text}", "-o", "y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), expected, strict=True)


def test_random_data_depends_on_the_name_alone(tilewright):
    tilewright("run", "a, b", "a=f32:3x4x5", "b=f32:3x4x5", "-o", "a.npy", "-o", "b.npy")
    tilewright("run", "b", "b=f32:3x4x5:nhwc", "-o", "again.npy")
    np.testing.assert_array_equal(np.load("again.npy"), np.load("b.npy"))
    assert not np.any(np.load("a.npy") == np.load("b.npy"))


@pytest.mark.parametrize(
    ("value", "mean", "deviation"),
    [
        ("f64:300x400", 0, 1),
        ("bf16:300x400:const", 0, 1 / 20),
        ("f16:300x4x10x10:const:nhwc", 0, 1 / 20),
        ("f8e4m3:300x400:const", 0, 1),
        ("i8:300x400:const", -0.5, 256 / 12**0.5),
        ("u8:300x400", 127.5, 256 / 12**0.5),
        ("bool:300x400", 0.5, 0.5),
    ],
)
def test_random_data_has_its_distribution(tilewright, value, mean, deviation):
    tilewright("run", "f64(x)", f"x={value}", "-o", "x.npy")
    for part in np.split(np.load("x.npy"), 3):
        assert part.mean() == pytest.approx(mean, abs=0.03 * deviation)
        assert part.std() == pytest.approx(deviation, rel=0.03)
