"""Compiling and calling: arguments, options, reports and errors."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright as tw


def test_inputs_go_by_position_or_by_name_and_skip_constants(integers):
    x, w, r = integers(3, 5), integers(4, 5), integers(3, 4)
    f = tw.compile("x @ w.T - r", constants={"w": w})
    assert f.inputs == ("x", "r")
    for result in (f(x, r), f(x, r=r), f(r=r, x=x), f(x, r, out=None)):
        assert_array_equal(result, x @ w.T - r, strict=True)


def test_several_outputs_are_a_tuple_and_out_is_returned(integers):
    x, f = integers(6), tw.compile("x + 1, x > 0")
    assert [result.dtype for result in f(x)] == [np.float32, np.bool_]
    out = np.empty(6, "float64"), np.empty(6, "bool")
    assert f(x, out=out) is out
    assert_array_equal(out[0], x + 1)
    assert_array_equal(out[1], x > 0)


def test_a_program_of_constants_or_numbers_alone_gives_numpy(integers):
    w = integers(2, 2)
    assert_array_equal(tw.compile("w @ w", {"w": w})(), w @ w, strict=True)
    assert_array_equal(tw.compile("a * b", {"a": 3})(5), np.array(15), strict=True)


def test_the_most_inputs_and_outputs():
    f = tw.compile(", ".join(" + ".join(f"x{4 * i + j}" for j in range(4)) for i in range(16)))
    results = f(*(np.array([i]) for i in range(64)))
    assert [result.item() for result in results] == [16 * i + 6 for i in range(16)]


@pytest.mark.parametrize(
    ("number", "dtype"),
    [
        (True, "int8"),
        (np.True_, "int8"),
        (3, "int8"),
        (np.int64(3), "int8"),
        (np.uint16(3), "int8"),
        (0.5, "float32"),
        (np.float16(0.5), "float32"),
        (np.float64(0.5), "float32"),
    ],
)
def test_a_number_adopts_the_type_of_the_tensor_that_it_meets(integers, number, dtype):
    x = integers(5, dtype="int8")
    assert_array_equal(tw.compile("x * s")(x, number), (x * float(number)).astype(dtype), strict=True)


def test_a_bool_stays_a_bool():
    mask = np.array([True, False])
    assert_array_equal(tw.compile("mask & keep")(mask, True), mask, strict=True)


X = np.ones((2, 2), "float32")


@pytest.mark.parametrize(
    ("args", "kwargs", "error", "message"),
    [
        ((X,), {}, TypeError, "'y' is missing"),
        ((X, X, X), {}, TypeError, r"\('x', 'y'\), but 3 are given"),
        ((X, X), {"x": X}, TypeError, "'x' is given twice"),
        ((X, X), {"z": X}, TypeError, "no input 'z'"),
        ((X, X), {"w": X}, TypeError, "'w' is a constant"),
        ((X, [1.0]), {}, TypeError, "y must be a tensor or a real number, not list"),
        ((X, None), {}, TypeError, "y must be a tensor"),
        ((X, 1j), {}, TypeError, "y must be a tensor or a real number, not complex"),
        ((X, 2**63), {}, ValueError, "y does not fit in an i64"),
        ((X[:, :1], X), {}, ValueError, "2x1"),
        ((X.astype("float64"), X), {}, TypeError, "f64"),
        ((X, X), {"out": X.copy()}, TypeError, "out must be a tuple"),
        ((X, X), {"out": (X.copy(),)}, ValueError, "out has 1 tensors, but the program gives 2"),
        ((X, X), {"out": (X.copy(), 1.0)}, TypeError, r"out\[1\] is a number"),
        ((X, X), {"out": (X.copy(), X[0].copy())}, ValueError, r"out\[1\] has shape"),
    ],
)
def test_a_bad_call_names_its_cause(args, kwargs, error, message):
    with pytest.raises(error, match=message):
        tw.compile("x @ w, y + x", {"w": X})(*args, **kwargs)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"text": "x +"}, ValueError, r"\^"),
        ({"text": "x + \N{SNOWMAN}"}, ValueError, r"\^"),
        ({"text": "x\0"}, ValueError, "text has a NUL"),
        ({"text": b"x"}, TypeError, "text must be a str"),
        ({"constants": [X]}, TypeError, "constants must map"),
        ({"constants": {1: X}}, TypeError, "the name 1 is not a string"),
        ({"constants": {"w": X}}, ValueError, "no input 'w'"),
        ({"constants": {"x\0y": X}}, ValueError, "no input"),
        ({"constants": {"x": "text"}}, TypeError, "x must be a tensor"),
        ({"constants": {f"w{i}": X for i in range(65)}}, ValueError, "at most 64 inputs"),
        ({"solver": None}, TypeError, "solver must be a str"),
        ({"solver": "nonesuch"}, ValueError, "nonesuch"),
        ({"math": "sloppy"}, ValueError, "math is 'sloppy'"),
        ({"choices": 3}, TypeError, "choices"),
        ({"device": "tpu"}, ValueError, "unknown device 'tpu'"),
        ({"device": "cuda:999"}, RuntimeError, None),
        ({"threads": -1}, ValueError, "threads is -1"),
        ({"threads": 1.5}, TypeError, "threads must be an int"),
    ],
)
def test_a_bad_compile_names_its_cause(options, error, message):
    with pytest.raises(error, match=message):
        tw.compile(**{"text": "x + 1"} | options)


def test_an_index_out_of_range_is_an_index_error():
    with pytest.raises(IndexError):
        tw.compile("x[2] + 1")(X)


def test_reports_describe_a_call_without_running_it(integers):
    f, x = tw.compile("relu(x @ w)", {"w": integers(5, 7)}, solver="reference"), integers(3, 5)
    before = tw.stats()
    [kernel] = f.explain_json(x=x)["kernels"]
    assert (kernel["solver"], kernel["m"], kernel["n"], kernel["k"]) == ("reference", 3, 7, 5)
    assert all(kernel["solver"] in report(x) for report in (f.explain, f.source, f.compiler_report))
    assert tw.stats() == before


def test_target_is_an_input_until_that_input_is_given_by_position():
    f = tw.compile("target + format + self")
    assert f.explain(target=X, format=X, self=X) == f.explain(X, X, X)
    with pytest.raises(ValueError, match="unknown target 'abacus'"):
        f.explain(X, format=X, self=X, target="abacus")


def test_stats_count_launches_and_fallbacks():
    f, before = tw.compile("x + 1", solver="reference"), tw.stats()
    f(X)
    change = {name: count - before[name] for name, count in tw.stats().items()}
    assert change == {"launches": 1, "compiles": 0, "cache_hits": 0, "fallbacks": 1}


def test_doctor_gives_the_version():
    assert tw.doctor().startswith(f"tilewright {tw.__version__}\n")


def test_importing_loads_no_array_library():
    check = "import sys, tilewright; print({'numpy', 'torch', 'triton', 'cupy', 'jax'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, text=True).stdout == "set()\n"


def test_threads_share_a_program(integers):
    w = integers(24, 16)
    f, inputs = tw.compile("x @ w", {"w": w}), [integers(1 + i % 50, 24) for i in range(400)]
    with ThreadPoolExecutor(8) as pool:
        for x, result in zip(inputs, pool.map(f, inputs), strict=True):
            assert_array_equal(result, x @ w)


def test_other_threads_run_during_a_call(integers):
    f, a = tw.compile("a @ a", solver="reference", threads=1), integers(400, 400)
    out = np.full_like(a, np.nan)
    worker = threading.Thread(target=f, args=(a,), kwargs={"out": out})
    worker.start()
    saw_it_half_done = False
    while worker.is_alive():
        saw_it_half_done |= bool(np.isnan(out[-1, -1]) and not np.isnan(out[0, 0]))
        time.sleep(0.001)
    assert saw_it_half_done
