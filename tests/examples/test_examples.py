"""The examples, run as a user would run them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BERT = ROOT / "examples" / "bert"
BUILD = Path(os.environ.get("TILEWRIGHT_COMMAND", ROOT / "build" / "tilewright")).parent

# Without this file the weights are downloaded, which the GPU suite never does.
WEIGHTS = [os.environ["TILEWRIGHT_BERT_WEIGHTS"]] if "TILEWRIGHT_BERT_WEIGHTS" in os.environ else []
DEVICES = [("cpu", "cpu.packed")]
if WEIGHTS:
    DEVICES.append(pytest.param("cuda", "cuda.wgmma", marks=pytest.mark.gpu))


def run(*command, **environment):
    environment = os.environ | {"PYTHON": sys.executable} | environment
    return subprocess.run(command, capture_output=True, text=True, env=environment)


@pytest.mark.heavy
@pytest.mark.parametrize(("device", "solver"), DEVICES)
@pytest.mark.parametrize(
    "example",
    [[sys.executable, BERT / "feed_forward.py"], ["sh", BERT / "feed_forward.sh"]],
    ids=["py", "sh"],
)
def test_bert_matches_pytorch_on_the_tuned_solver(example, device, solver):
    done = run(*example, device, *WEIGHTS)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"{solver} matches PyTorch" in done.stdout


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("tampering", "message"),
    [
        ('program=$2; shift 2; set -- run "$(echo "$program" | sed s/gelu/gelu_tanh/)" "$@"', "differs from"),
        ('"$real" "$@" | sed s/cpu.packed/reference/g; exit', "ran on reference and reference"),
    ],
    ids=["formula", "solver"],
)
def test_bert_fails_on_another_formula_or_solver(tmp_path, tampering, message):
    command = tmp_path / "tilewright"
    command.write_text(f'#!/bin/sh\nreal="{BUILD / "tilewright"}"\n{tampering}\nexec "$real" "$@"\n')
    command.chmod(0o755)
    done = run("sh", BERT / "feed_forward.sh", "cpu", *WEIGHTS, TILEWRIGHT_COMMAND=str(command))
    assert done.returncode == 1 and message in done.stderr


@pytest.mark.heavy
def test_resnet_sees_a_cat_as_pytorch_does():
    from skimage import data

    done = run(
        sys.executable,
        ROOT / "examples" / "resnet" / "classify.py",
        Path(data.__file__).parent / "chelsea.png",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "cat" in done.stdout and "the same top five" in done.stdout


@pytest.mark.heavy
def test_an_exported_tvm_library_runs_without_python(tmp_path):
    folder = ROOT / "examples" / "tvm"
    exported = run(sys.executable, folder / "export.py", tmp_path / "network.so")
    assert exported.stdout.count("taken as") == 2, exported.stdout + exported.stderr
    built = run("sh", folder / "build.sh", tmp_path / "run")
    assert built.returncode == 0, built.stderr
    done = subprocess.run([tmp_path / "run", tmp_path / "network.so"], capture_output=True, text=True, env={})
    expected = [float(word) for word in exported.stdout.split()[-4:]]
    assert [float(word) for word in done.stdout.split()] == pytest.approx(3 * expected, abs=2e-4), done.stderr


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("device", "solver"), [("cpu", "cpu.packed"), pytest.param("cuda", "cuda.wgmma", marks=pytest.mark.gpu)]
)
def test_gptq_and_awq_checkpoints_are_decoded_in_the_kernel(device, solver):
    done = run(sys.executable, ROOT / "examples" / "quantised" / "checkpoints.py", device)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(f"one kernel of {solver}: out = x @ dequant(unpack_u4(") == 2, done.stdout
