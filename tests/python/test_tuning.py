"""The bindings of tuning, building ahead, fresh starts, the profiler and plug-ins."""

import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright as tw
from tilewright.solvers import Candidate

from .test_registered_solvers import python, raising_in, registered


@pytest.fixture
def choices(tmp_path):
    return tmp_path / "choices.txt"


@pytest.fixture
def a(integers):
    return integers(128, 128)


def dawdling():
    """A solver that is right, and the slower the better its estimate."""
    solver = registered()
    bind = solver.bind

    def bind_slowly(problem, knobs, target):
        kernel = bind(problem, knobs, target)
        return lambda *arguments: (kernel(*arguments), time.sleep(0.004 if knobs["rows"] == 128 else 0))

    solver.propose = lambda *_: [Candidate(1e-3, {"rows": 128}), Candidate(2e-3, {"rows": 64})]
    solver.bind = bind_slowly
    return solver


def chosen(f, *inputs):
    return f.explain_json(*inputs)["kernels"][0]["candidates"][0]["name"]


def test_tuning_saves_the_fastest_for_later_programs(a, choices):
    name = dawdling().name
    f = tw.compile("a @ a", solver=name, choices=choices)
    assert chosen(f, a) == f"{name}:rows=128"
    report = f.tune(a, seconds=1)
    assert (report["outcome"], report["kernels"], report["file"]) == (
        "improved",
        f"{name}:rows=64",
        str(choices),
    )
    assert chosen(tw.compile("a @ a", solver=name, choices=str(choices)), a) == f"{name}:rows=64"


def test_tune_true_measures_on_the_first_call(a, choices):
    name = dawdling().name
    assert_array_equal(tw.compile("a @ a", solver=name, choices=choices, tune=True)(a), a @ a)
    assert f"{name}:rows=64" in choices.read_text()


def test_the_options_reach_the_tuner(a, choices):
    f = tw.compile("relu(a @ a)", solver="own", choices=choices)
    assert f.tune(a, min_seconds=1)["outcome"] == "too small"
    assert f.tune(a[:2, :2])["outcome"] == "too small"
    assert f.tune(a[:2, :2], min_seconds=0)["basis"] == "measured"
    cuts = [
        {trial["cuts"] for trial in f.tune(a, min_seconds=0, cuts=cuts)["trials"]} for cuts in (False, True)
    ]
    assert cuts[0] < cuts[1]
    assert f.tune(a, pin=True)["basis"] == "pinned"


def test_an_input_may_have_an_options_name(a, choices):
    f = tw.compile("seconds @ pin", solver="own", choices=choices)
    assert f.tune(a, pin=a, seconds=1, min_seconds=0)["basis"] == "measured"


def test_wrong_and_failing_candidates_are_reported_and_passed_over(a, choices):
    wrong = registered(bind=lambda *_: lambda tensors, stream: tensors[-1].numpy().fill(1))
    failing = raising_in("run", OSError("on fire"))
    for solver in (wrong, failing):
        solver.propose = lambda *_: [Candidate(1e-5, {"rows": 1})]
    f = tw.compile("a @ a", solver=f"packed,{wrong.name},{failing.name}", choices=choices)
    report = f.tune(a, min_seconds=0)
    problems = {trial["name"].split(":")[0]: trial["problem"] for trial in report["trials"]}
    assert problems[wrong.name] and "on fire" in problems[failing.name]
    assert report["kernels"].startswith("cpu.packed")


def test_progress_is_told_of_each_candidate_and_can_stop_the_search(a, choices):
    f, told = tw.compile("a @ a", solver=dawdling().name, choices=choices), []
    trials = f.tune(a, progress=lambda *step: told.append(step))["trials"]
    assert told == [(done, 2, trial["name"]) for done, trial in enumerate(trials)]
    assert "stopped" in f.tune(a, progress=lambda done, *_: done == 1)["trials"][1]["problem"]


def test_ctrl_c_ends_the_search_and_keeps_what_is_known(a, choices):
    f, told = tw.compile("a @ a", solver="own", choices=choices), []

    def interrupt(*step):
        told.append(step)
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    with pytest.raises(KeyboardInterrupt):
        f.tune(a, min_seconds=0, progress=interrupt)
    assert len(told) == 1 and "cpu.packed" in choices.read_text()
    assert_array_equal(f(a), a @ a)


def test_the_bar_is_drawn_only_on_a_terminal(a, choices, monkeypatch, capsys):
    f = tw.compile("a @ a", solver="own", choices=choices)
    f.tune(a, min_seconds=0)
    assert capsys.readouterr().err == ""
    screen, keyboard = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(keyboard, "w") as terminal:
        monkeypatch.setattr(sys, "stderr", terminal)
        print(end="before", file=terminal)
        f.tune(a, min_seconds=0, progress=False)
        print(end="between", file=terminal)
        f.tune(a, min_seconds=0)
        assert shown.read(4096).startswith(b"beforebetween\r\x1b[Ktuning [")


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"seconds": 0}, ValueError),
        ({"seconds": "long"}, TypeError),
        ({"min_seconds": np.nan}, ValueError),
        ({"progress": "bar"}, TypeError),
        ({"budget": 1}, TypeError),
    ],
)
def test_a_bad_option_is_named(a, options, error):
    with pytest.raises(error, match=next(iter(options))):
        tw.compile("a @ a").tune(a, **options)


def test_a_choice_that_cannot_be_saved_is_logged(a, caplog):
    f = tw.compile("a @ a", solver=dawdling().name, tune=True, choices="/proc/version.choices")
    assert_array_equal(f(a), a @ a)
    assert [(record.name, record.levelname) for record in caplog.records] == [("tilewright", "WARNING")]
    assert "not saved" in caplog.text


def test_tuning_imports_no_pytorch_into_a_process_without_it(choices):
    script = f"""
        import sys, numpy, tilewright
        tilewright.compile("a @ a", choices="{choices}").tune(numpy.ones((512, 512), "f"), seconds=3)
        print("torch" in sys.modules)
    """
    assert python(script) == "False\n"


# Caches


def test_strict_mode_takes_only_what_was_built_ahead(integers):
    text, x = "x * 1.2345 - 5.4321", integers(64)
    with pytest.raises(RuntimeError, match="strict mode"):
        tw.compile(text, strict=True).compiler_report(x, target="sm_80")
    assert tw.compile(text).build_ahead(x, target="sm_80") is None
    assert tw.compile(text, strict=True).compiler_report(x, target="sm_80")


@pytest.mark.heavy
def test_triton_heeds_strict_mode_and_fresh_starts(integers, monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    text, x = "x @ x * 1.2345", integers(32, 32, dtype="float16")
    with pytest.raises(RuntimeError, match="strict mode"):
        tw.compile(text, solver="triton", strict=True).compiler_report(x, target="sm_90")
    tw.compile(text, solver="triton").build_ahead(x, target="sm_90")
    assert tw.compile(text, solver="triton", strict=True).compiler_report(x, target="sm_90")
    assert caplog.text.count("compiling a cuda.triton kernel") == 1
    with tw.fresh():
        tw.compile(text, solver="triton").build_ahead(x, target="sm_80")
        with pytest.raises(RuntimeError, match="strict mode"):
            tw.compile(text, solver="triton", strict=True).compiler_report(x, target="sm_90")
    assert len(list(tmp_path.rglob("*.cubin"))) == 1


def test_a_fresh_start_forgets_plans_and_choices_until_it_ends(a, choices):
    solver = dawdling()
    f = tw.compile("a @ a", solver=solver.name, choices=choices)
    f.tune(a)
    f(a)
    with pytest.raises(ZeroDivisionError), tw.fresh():
        f(a)
        assert solver.bound[-1][1] == {"rows": 128}
        raise ZeroDivisionError
    assert chosen(f, a).endswith("rows=64")


# The profiler


def test_a_profile_has_each_kernel_of_its_block(a, tmp_path):
    own, by_numpy = tw.compile("a @ a", solver="packed"), tw.compile("a @ a", solver="python")
    own(a)
    with tw.profile() as p:
        own(a), own(a), by_numpy(a)
        with pytest.raises(ValueError, match="not finished"):
            p.table  # noqa: B018
    own(a)
    assert {k["kernel"].split(":")[0]: k["calls"] for k in p.kernels} == {"cpu.packed": 2, "cpu.python": 1}
    assert "cpu.python" in p.table
    p.save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert sum(event["ph"] == "X" for event in events) == 3


def test_profiles_do_not_nest_and_an_exception_ends_one():
    with pytest.raises(ValueError, match="already"), tw.profile() as outer, tw.profile():
        pass
    with tw.profile() as next_one:
        pass
    assert outer.kernels == next_one.kernels == []


@pytest.mark.gpu
def test_the_profiler_and_the_tuner_reach_triton_and_torch(torch, choices):
    a = torch.randn(1024, 1024, dtype=torch.half, device="cuda")
    report = tw.compile("a @ a", solver="wgmma,triton,torch", choices=choices).tune(
        a, seconds=60, min_seconds=0, progress=False
    )
    timed = {trial["name"].split(":")[0] for trial in report["trials"] if not trial["problem"]}
    assert timed >= {"cuda.wgmma", "cuda.triton", "cuda.torch"}
    with tw.profile() as p:
        tw.gemm(a, a, solver="triton")
    assert [kernel["kernel"].split(":")[0] for kernel in p.kernels] == ["cuda.triton"]


# Plug-ins

PLUGIN = """
#include <tilewright/plugin.h>
static const tw_host *host;
static void propose(const tw_solver *s, const tw_problem *p, const tw_target *t, tw_offers *offers) {
    host->object(offers, "not today");
}
static tw_status bind(const tw_candidate *c, const tw_target *t, const tw_binary *b, tw_device *d,
                      tw_kernel **k) {
    return TW_FAILED;
}
static tw_status start(const tw_host *given) {
    host = given;
    return host->add_solver(
        &(tw_solver){ .name = "cpu.idle", .kind = TW_ON_REQUEST, .propose = propose, .bind = bind });
}
TW_PLUGIN(start);
"""


def test_a_plugin_adds_its_solver(a, tmp_path):
    library, include = tmp_path / "idle.so", Path(__file__).parents[2] / "include"
    command = ["cc", "-shared", "-fPIC", f"-I{include}", "-x", "c", "-", "-o", library]
    subprocess.run(command, input=PLUGIN, text=True, check=True)
    tw.load_plugin(library)
    with pytest.raises(ValueError, match="not today"):
        tw.gemm(a, a, solver="idle")
    with pytest.raises(ValueError, match="absent"):
        tw.load_plugin(tmp_path / "absent.so")
