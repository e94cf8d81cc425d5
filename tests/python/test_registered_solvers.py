"""Solvers that a user writes in Python: what they are told, how they fail, and how long they live."""

import itertools
import os
import subprocess
import sys
import textwrap
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright as tw
from tilewright.solvers import Candidate, Objection, Solver, register

SERIALS = itertools.count()


class Rows(Solver):
    """A product with no epilogue, a few rows at a time."""

    knobs = ("rows",)

    def __init__(self):
        self.name, self.bound = f"cpu.rows{next(SERIALS)}", []

    def propose(self, problem, target):
        if [node.op for node in problem.nodes] != ["product", "store"]:
            raise Objection("takes no epilogue")
        return [Candidate(seconds=1 / rows, knobs={"rows": rows}) for rows in (1, 4, 2)]

    def bind(self, problem, knobs, target):
        self.bound.append((problem, knobs))

        def run(tensors, stream):
            a, b, out = (tensors[i].numpy() for i in (*problem.products[0], problem.nodes[-1].source))
            for row in range(0, len(a), knobs["rows"]):
                out[row : row + knobs["rows"]] = a[row : row + knobs["rows"]] @ b

        return run


def registered(**methods):
    solver = Rows()
    vars(solver).update(methods)
    register(solver)
    return solver


def raising(error):
    def method(*arguments):
        raise error

    return method


def raising_in(stage, error):
    method = raising(error)
    return registered(bind=lambda *_: method) if stage == "run" else registered(**{stage: method})


def python(script, **environment):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, env=os.environ | environment)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize(("setting", "rows"), [("", 4), (":rows=2", 2)])
def test_the_best_allowed_candidate_is_bound_once(integers, setting, rows):
    solver, a, b = registered(), integers(7, 5), integers(3, 5)
    f = tw.compile("a @ b.T", solver=solver.name.removeprefix("cpu.") + setting)
    assert_array_equal(f(a, b), a @ b.T)
    assert_array_equal(f(2 * a, b), 2 * a @ b.T)
    ((problem, knobs),) = solver.bound
    assert (knobs, problem.shape, problem.depth) == ({"rows": rows}, (7, 3), 5)
    assert problem.tensors[problem.products[0][1]][:3] == ("f32", (5, 3), (1, 5))


def test_it_runs_only_when_named(integers):
    registered(propose=lambda *_: [Candidate(0, {"rows": 1})], bind=raising(AssertionError()))
    a = integers(4, 4)
    assert_array_equal(tw.compile("a @ a")(a), a @ a)


def test_the_planner_cuts_off_an_epilogue_that_it_objects_to(integers):
    solver, a = registered(), integers(4, 4)
    assert_array_equal(tw.compile("a @ a + 1", solver=solver.name)(a), a @ a + 1)
    assert len(solver.bound) == 1


def test_work_on_constants_alone_is_left_to_others(integers):
    x, w = integers(4, 4), integers(4, 4)
    assert_array_equal(tw.compile("x @ (w @ w)", {"w": w}, solver="python,own")(x), x @ w @ w)
    with pytest.raises(ValueError, match="no work on constants alone"):
        tw.compile("x @ (w @ w)", {"w": w}, solver="python")(x)


@pytest.mark.parametrize(
    ("stage", "error", "raised", "message", "falls_back"),
    [
        ("propose", Objection("too odd"), ValueError, "too odd", True),
        ("propose", KeyError("tile"), ValueError, "raised KeyError: 'tile'", True),
        ("bind", Objection("it spills"), ValueError, "it spills", True),
        ("bind", ImportError("pip install it"), RuntimeError, "pip install it", True),
        ("compile", OSError("no room \udc80"), RuntimeError, "raised OSError: no room", False),
        (
            "run",
            ZeroDivisionError("100%s"),
            RuntimeError,
            r"100%s \(.*test_registered_solvers.py, line",
            False,
        ),
        ("run", MemoryError("full"), MemoryError, "full", False),
        *[(stage, KeyboardInterrupt("stop"), KeyboardInterrupt, "stop", False) for stage in ("bind", "run")],
    ],
    ids=ascii,
)
def test_an_exception_becomes_an_error_with_its_message(integers, stage, error, raised, message, falls_back):
    name, a = raising_in(stage, error).name, integers(4, 4)
    with pytest.raises(raised, match=message):
        tw.compile("a @ a", solver=name)(a)
    if falls_back:
        assert_array_equal(tw.compile("a @ a", solver=f"{name},own")(a), a @ a)
    else:
        with pytest.raises(raised):
            tw.compile("a @ a", solver=f"{name},own")(a)


@pytest.mark.parametrize(
    ("offers", "message"),
    [
        ([], "offers no candidate"),
        ([Candidate(np.nan, {"rows": 1})], "nan seconds"),
        ([Candidate(1, {"tile": 1})], "the knobs are"),
        ([Candidate(1, {"rows": 2**40})], "OverflowError"),
        (None, "not iterable"),
    ],
)
def test_a_bad_offer_is_an_objection(integers, offers, message):
    with pytest.raises(ValueError, match=message):
        tw.compile("a @ a", solver=registered(propose=lambda *_: offers).name)(integers(4, 4))


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"name": "rows"}, "must be like"),
        ({"name": "cpu.Rows"}, "a-z"),
        ({"name": "cpu.python"}, "already"),
        ({"knobs": tuple("abcdefghijklm")}, "at most 12"),
    ],
)
def test_a_bad_solver_is_refused(attributes, message):
    with pytest.raises(ValueError, match=message):
        registered(**attributes)


def test_a_kernel_lives_as_long_as_its_program(integers):
    kernels = [lambda tensors, stream: None]
    alive = weakref.ref(kernels[0])
    f = tw.compile("a @ a", solver=registered(bind=lambda *_: kernels.pop()).name)
    f(integers(4, 4))
    assert alive()
    del f
    assert not alive()


def test_threads_share_a_program_whose_kernel_calls_another(integers):
    def bind(problem, knobs, target):
        def run(tensors, stream):
            a, b, out = (tensor.numpy() for tensor in tensors)
            tw.compile("a @ b", {"b": b})(a, out=out)

        return run

    w = integers(32, 32)
    f = tw.compile("x @ (w + 1)", {"w": w}, solver=registered(bind=bind).name)
    batches = [integers(2 + i % 16, 32) for i in range(128)]
    with ThreadPoolExecutor(8) as pool:
        for x, y in zip(batches, pool.map(f, batches), strict=True):
            assert_array_equal(y, x @ (w + 1))


def test_python_can_exit_while_kernels_are_alive_and_running():
    python("""
        import threading, numpy, tilewright
        f, a, running = tilewright.compile("a @ a", solver="python"), numpy.ones((4, 4)), threading.Event()
        def spin():
            while True:
                f(a)
                running.set()
        idle = tilewright.compile("a + a", solver="python")
        idle(a)
        threading.Thread(target=spin, daemon=True).start()
        running.wait()
    """)


def test_planning_imports_no_library_and_a_missing_one_says_what_to_install():
    printed = python("""
        import sys, numpy, tilewright
        a = numpy.ones((64, 64), "float16")
        tilewright.compile("a @ a", solver="torch,triton").explain(a, target="sm_90")
        print({"torch", "triton"} & set(sys.modules))
        sys.modules["torch"] = None
        try:
            tilewright.gemm(a, a, solver="torch")
        except RuntimeError as error:
            print(error)
    """)
    assert printed.startswith("set()\n") and "pip install torch" in printed


def test_a_bad_list_of_plugins_does_not_fail_the_import():
    assert "absent.so" in python(
        "import tilewright; print(tilewright.doctor())", TILEWRIGHT_PLUGINS="absent.so"
    )
