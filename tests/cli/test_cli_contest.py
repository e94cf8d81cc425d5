"""bench, with solvers side by side."""

import csv
import io
import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).parents[2]
SMALL = ["relu(a @ b)", "a=f32:48x64", "b=f32:64x40:const"]
LARGE = ["relu(a @ b)", "a=f32:1024x1024", "b=f32:1024x1024", "--threads=1"]  # too slow for the reference
SVG = "{http://www.w3.org/2000/svg}"


def build_plugin(folder, *sources):
    path = folder / "plugin.so"
    subprocess.run(["cc", "-shared", "-fPIC", f"-I{ROOT / 'include'}", *sources, "-o", path], check=True)
    return path


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    return f"--plugin={build_plugin(tmp_path_factory.mktemp('idle'), ROOT / 'tests/cli/idle_plugin.c')}"


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return build_plugin(tmp_path_factory.mktemp("toy"), *(ROOT / "examples" / "plugin").glob("*.c"))


def column(call, key):
    return [contender.get(key) for contender in call["contenders"]]


@pytest.mark.parametrize(
    "solvers", [["--solvers=packed,reference"], ["--solver=wgmma,packed", "--solver=reference"]]
)
def test_solvers_are_checked_and_compared(tilewright, solvers):
    [call] = tilewright.json("bench", *SMALL, *solvers)["calls"]
    assert call["checked_against"] == "reference"
    assert column(call, "solver") == ["cpu.packed", "reference"]
    assert column(call, "result") == ["correct", "correct"]
    first, second = column(call, "median_s")
    assert column(call, "ratio") == pytest.approx([1, second / first], rel=1e-4)
    assert column(call, "flops_per_s")[0] == pytest.approx(2 * 48 * 64 * 40 / first, rel=1e-4)
    assert second > first


def test_an_objection_is_shown_and_the_run_goes_on(tilewright):
    text = tilewright("bench", *SMALL, "--solvers=wgmma,packed,reference")
    assert "cuda.wgmma: runs on another kind of device" in text
    assert text.endswith("x slower  reference\n")
    assert "nothing ran" in tilewright.error("bench", *SMALL, "--solvers=wgmma,general")


@pytest.mark.parametrize(
    ("layer", "oracle", "first"), [(SMALL, "reference", "correct"), (LARGE, "packed", "trusted")]
)
def test_a_solver_gets_no_credit_for_another_s_result(tilewright, idle, layer, oracle, first):
    done = tilewright.start("bench", *layer, idle, "--solvers=packed,idle,own", "--json")
    assert done.returncode == 1
    assert "idle is wrong" in done.stderr
    [call] = json.loads(done.stdout)["calls"]
    assert call["checked_against"] == oracle
    assert column(call, "result") == [first, "wrong", "correct"]


def test_a_failure_is_reported_and_the_run_goes_on(tilewright, idle):
    done = tilewright.start("bench", *SMALL, idle, "--solvers=idle:fails=1,packed")
    assert done.returncode == 1
    assert "it is out of order" in done.stdout
    assert done.stdout.splitlines()[-1].split()[0] == "correct"


def test_all_enters_every_candidate(tilewright):
    call = [*SMALL, "--solver=packed"]
    candidates = tilewright.json("explain", *call)["kernels"][-1]["candidates"]
    [contest] = tilewright.json("bench", *call, "--all")["calls"]
    assert column(contest, "name") == ["packed", *(candidate["name"] for candidate in candidates)]
    assert set(column(contest, "result")) == {"correct"}


def test_a_plug_in_s_device_may_be_named_before_the_plug_in(tilewright, toy):
    shutil.copy(toy, "toy.so")
    [call] = tilewright.json("bench", *SMALL, "--all", "--device=toy", "--plugin", "toy.so")["calls"]
    assert column(call, "name") == ["auto", *(f"toy.loops:width={width}" for width in [1, 8, 64])]
    assert set(column(call, "result")) == {"correct"}
    assert "toy.loops" in tilewright("tune", *SMALL, "--device=toy", "--plugin=toy.so", "--fresh")
    assert "toy.loops" in tilewright("doctor", "--plugin=toy.so")


def test_no_cell_of_the_csv_is_a_formula(tilewright):
    labels = ['=SUM(1,"2")', "+1", "-1", "@a", 'plain, "quoted"']
    Path("w.txt").write_text("".join(f"x x=f32:4 # {label}\n" for label in labels))
    rows = list(csv.DictReader(io.StringIO(tilewright("bench", "w.txt", "--csv"))))
    assert [row["label"] for row in rows] == [*(f"'{label}" for label in labels[:-1]), labels[-1]]
    assert all(float(row["median_s"]) > 0 and row["result"] == "correct" for row in rows)


def test_the_plot_is_xml_whatever_the_label(tilewright):
    Path("w.txt").write_bytes("'a @ a' a=f32:32..64*2x32..64*2 # <b> & é".encode() + b"\x01\xff")
    tilewright("bench", "w.txt", "--solvers=packed,reference,wgmma", "--plot=p.svg")
    svg = ElementTree.parse("p.svg")
    texts = [text.text for text in svg.iter(f"{SVG}text")]
    assert "<b> & é   a=f32:64x64" in texts
    assert texts.count("objected") == 2
    _, *bars = (rect.get("width") for rect in svg.iter(f"{SVG}rect"))
    assert len(bars) == 4
    assert int(bars[2]) > int(bars[3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--solvers=magic,packed"], "unknown solver 'magic'"),
        (["--solver=magic", "--solver=packed"], "unknown solver 'magic'"),
        (["--solvers=,"], "unknown solver"),
        (["--solver=own"] * 33, "too many --solver options"),
        (["--csv", "--json"], "give one of them"),
        (["--plot=p.png"], "must end in .svg"),
        (["--plot=absent/p.svg"], "its directory does not exist"),
        (["--plugin=absent.so"], "absent.so"),
    ],
)
def test_bad_options_are_named_before_any_timing(tilewright, options, message):
    done = tilewright.start("bench", *SMALL, *options)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.mark.gpu
@pytest.mark.parametrize(("size", "first"), [(256, "correct"), (2048, "trusted")])
def test_solvers_side_by_side_on_a_gpu(tilewright, size, first):
    layer = ["relu(x @ w.T + b)", f"x=f16:{size}x{size}", f"w=f16:{size}x{size}:const", f"b=f16:{size}"]
    report = tilewright.json("bench", *layer, "--device=cuda", "--threads=1", "--solvers=own,general,cublas")
    assert column(report["calls"][0], "result") == [first, "correct", "correct"]
