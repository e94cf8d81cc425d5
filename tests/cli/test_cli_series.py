"""Ranges, workload files, and the options that the commands share."""

import json
import shlex
from pathlib import Path

import pytest

WORKLOADS = sorted((Path(__file__).parents[2] / "bench" / "workloads").glob("*-dense.txt"))


def shapes(report):
    return [call["report"]["results"][0]["shape"] for call in report["calls"]]


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [("0..3", [0, 1, 2, 3]), ("8..30+8", [8, 16, 24]), ("3..24*2", [3, 6, 12, 24]), ("5..5", [5])],
)
def test_a_range_stands_for_each_of_its_shapes(tilewright, sizes, expected):
    report = tilewright.json("run", "x + b", f"x=f32:{sizes}x2:const", "b=f32:2")
    assert shapes(report) == [[rows, 2] for rows in expected]


def test_ranges_advance_together(tilewright):
    report = tilewright.json("run", "a @ b", "a=f32:2..8*2x2..8*2", "b=f32:2..8*2x1..3", "--check")
    assert shapes(report) == [[2, 1], [4, 2], [8, 3]]
    assert report["calls"][1]["label"] == "'a @ b' a=f32:4x4 b=f32:4x2"


def test_dots_in_a_path_are_no_range(tilewright):
    tilewright("run", "x", "x=f32:3", "-o", "1..2.npy")
    assert tilewright.json("run", "x", "x=1..2.npy")["results"][0]["shape"] == [3]


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        *[(shape, "expected a range") for shape in ["1..", "..4", "1...4", "1..4+", "1..4..8", "1..4/2"]],
        *[(shape, "never advances") for shape in ["1..4+0", "1..4*1", "0..4*2"]],
        ("4..1", "must not end before it starts"),
        ("0..99999999999999999999", "over 2^20 steps"),
        ("1..99999999999999999999*2", "too large"),
        ("1..4x1..3", "this has 3 steps and an earlier one has 4"),
    ],
)
def test_bad_ranges_are_named(tilewright, shape, message):
    assert message in tilewright.error("explain", "x", f"x=f32:{shape}")


def test_a_bad_step_is_found_before_any_work(tilewright):
    done = tilewright.start("run", "a @ b", "a=f32:2x4..5", "b=f32:4x2")
    assert (done.returncode, done.stdout) == (2, "")
    assert "a=f32:2x5" in done.stderr


def test_a_range_has_no_one_output(tilewright):
    assert "-o takes the results of one call" in tilewright.error("run", "x", "x=f32:1..2", "-o", "y.npy")


@pytest.mark.parametrize("arguments", [["--workload", "w.txt"], ["w.txt"]])
def test_a_workload_from_windows(tilewright, arguments):
    lines = [
        "'x + 1 # one' x=f32:2  # é #1 ",
        "",
        "  # only a comment",
        r'"x "\*\ 2 x=f32:3..4 --solver reference # sweep',
        "x x=f32:5",
    ]
    Path("w.txt").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    calls = tilewright.json("run", *arguments, "--solver=elementwise")["calls"]
    assert [(call["label"], call["report"]["program"], call["report"]["solver"]) for call in calls] == [
        ("é #1", "x + 1 # one", "cpu.elementwise"),
        ("sweep x=f32:3", "x * 2", "reference"),
        ("sweep x=f32:4", "x * 2", "reference"),
        ("'x' x=f32:5", "x", "cpu.elementwise"),
    ]
    assert "\n\n== sweep x=f32:4\nout: f32 4\n" in tilewright("run", *arguments)


def test_a_lone_carriage_return_ends_a_label(tilewright):
    Path("w.txt").write_bytes(b"x x=f32:1 # one\rx x=f32:2 # two\r")
    assert [call["label"] for call in tilewright.json("run", "w.txt")["calls"]] == ["one", "two"]


@pytest.mark.parametrize("path", WORKLOADS, ids=lambda path: path.stem)
def test_the_benchmarks_workloads_are_read(tilewright, path):
    lines = [line for line in path.read_text().splitlines() if shlex.split(line, comments=True)]
    calls = tilewright.json("explain", path, "--target=sm_90")["calls"]
    assert [call["label"] for call in calls] == [line.partition("#")[2].strip() for line in lines]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("'x + 1 x=1", "a ' is never closed"),
        ("x y=1", "the program has no input 'y'"),
        ("x x=f32:3..1", "x=f32:3..1: a range must not end"),
        ("x x=1 --math=sloppy", "--math is 'sloppy'"),
        ("x x=1 --plugin=p.so", "--plugin belongs on the command line"),
        ("--invariant", "there is no program"),
    ],
)
def test_a_bad_line_is_named_before_any_work(tilewright, line, message):
    Path("w.txt").write_text(f"x x=1\n\n{line}\n")
    done = tilewright.start("run", "w.txt")
    assert (done.returncode, done.stdout) == (2, "")
    assert f"w.txt, line 3: {message}" in done.stderr


def test_what_is_no_workload_is_named(tilewright):
    Path("empty.txt").write_text("# nothing\n")
    Path("wide.txt").write_text("x x=1", encoding="utf-16")
    assert "no line with a program" in tilewright.error("run", "empty.txt")
    assert "UTF-8" in tilewright.error("run", "wide.txt")
    assert "cannot read absent.txt" in tilewright.error("run", "absent.txt")
    assert "cannot read ." in tilewright.error("run", "--workload=.")
    assert "takes the place of a program" in tilewright.error("run", "x", "--workload=empty.txt")


def test_a_failure_part_way_leaves_whole_json(tilewright):
    Path("w.txt").write_text("x x=1\n'x @ x' x=f32:2x2 --solver=wgmma\n")
    done = tilewright.start("run", "w.txt", "--json")
    assert done.returncode == 2
    assert [call["report"] is None for call in json.loads(done.stdout)["calls"]] == [False, True]


@pytest.mark.parametrize(("command", "launches"), [("run", 1), ("bench", 10)])
def test_the_profile_and_the_trace(tilewright, command, launches):
    call = [command, "a @ a", "a=f32:8x8", "--solver=reference", "--profile"]
    table = tilewright(*call, "--trace=t.json").splitlines()
    assert table[-1].split()[0] == str(launches)
    assert "f32 8x8x8" in table[-1]
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    assert sum(event["ph"] == "X" for event in events) == launches

    done = tilewright.start(*call, "--json")
    assert json.loads(done.stdout)["solver"] == "reference"
    assert "of peak" in done.stderr


@pytest.mark.parametrize("command", ["run", "bench"])
def test_a_trace_that_cannot_be_written_stops_all_work(tilewright, command):
    done = tilewright.start(command, "x", "x=1", "--trace=absent/t.json")
    assert (done.returncode, done.stdout) == (2, "")
    assert "its directory does not exist" in done.stderr
