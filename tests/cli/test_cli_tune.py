"""tune, and the options that choose its file."""

import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest

LAYER = ["relu(a @ b)", "a=f32:48x96", "b=f32:96x80", "--choices=choices.txt"]
QUICKLY = ["--seconds=1", "--min-us=0"]


def basis(tilewright, *options):
    return tilewright.json("explain", *LAYER, *options)["basis"]


def test_the_choice_is_saved_and_then_used(tilewright):
    assert basis(tilewright) == "predicted"
    report = tilewright.json("tune", *LAYER, *QUICKLY)
    assert report["file"] == "choices.txt"
    assert report["kernels"] in Path("choices.txt").read_text()
    assert basis(tilewright) == "measured"
    assert basis(tilewright, "--fresh") == "predicted"


def test_a_choice_serves_only_what_it_was_measured_on(tilewright, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_ISA", "portable")
    tilewright("tune", *LAYER, *QUICKLY)
    assert basis(tilewright) == "measured"
    assert basis(tilewright, "--target=avx2") == "predicted"
    assert basis(tilewright, "--math=tf32") == "predicted"
    for old, new in [("relu", "gelu"), ("f32", "f16")]:
        changed = [argument.replace(old, new) for argument in LAYER]
        assert tilewright.json("explain", *changed)["basis"] == "predicted"


def test_a_fresh_start_saves_nothing(tilewright):
    assert "not saved" in tilewright("tune", *LAYER, *QUICKLY, "--fresh")
    assert not Path("choices.txt").exists()


def test_a_pinned_choice_is_not_tuned_again(tilewright):
    tilewright("tune", *LAYER, *QUICKLY, "--pin")
    assert basis(tilewright) == "pinned"
    assert "outcome: already chosen" in tilewright("tune", *LAYER, *QUICKLY)


def test_cuts_are_measured_on_request(tilewright):
    for options, cuts in [([], {"f"}), (["--cuts"], {"f", "u"})]:
        report = tilewright.json("tune", *LAYER, "--min-us=0", *options)
        assert {trial["cuts"] for trial in report["trials"]} == cuts


def test_the_table_says_why_a_trial_is_out(tilewright):
    lines = tilewright("tune", *LAYER, "--min-us=0", "--cuts", "--seconds=1e-9").splitlines()
    assert lines[1].endswith("(the default)")
    assert lines[2].split()[0] == "out"
    assert "not tried" in lines[3]
    assert lines[-1] == "file: choices.txt"


def test_a_call_under_the_threshold_is_left_alone_and_given_no_memory(tilewright):
    text = tilewright("tune", "a @ a", "a=f32:1000000x1000000", "--min-us=1e18", "--choices=choices.txt")
    assert "too small" in text
    assert not Path("choices.txt").exists()


def test_a_damaged_file_is_named_and_kept(tilewright):
    tilewright("tune", *LAYER, *QUICKLY)
    damaged = Path("choices.txt").read_text() + "nonsense\n"
    Path("choices.txt").write_text(damaged)
    assert f"line {len(damaged.splitlines())}" in tilewright.error("tune", *LAYER, *QUICKLY)
    assert Path("choices.txt").read_text() == damaged


@pytest.mark.parametrize("option", ["--seconds=0", "--seconds=nan", "--seconds=1s", "--min-us=-1"])
def test_bad_numbers_are_named(tilewright, option):
    assert "{} is '{}'".format(*option.split("=")) in tilewright.error("tune", *LAYER, option)


def test_a_terminal_gets_a_progress_bar(tilewright):
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb"):
        assert tilewright.start("tune", *LAYER, *QUICKLY, stderr=terminal).returncode == 0
        assert b"[                    ] 1/" in shown.read(4096)


def test_an_interrupt_keeps_what_is_saved(tilewright):
    sweep = ["relu(a @ b)", "a=f32:48..4000x96", *LAYER[2:], *QUICKLY, "--json"]
    with tilewright.spawn("tune", *sweep, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            first = os.read(process.stdout.fileno(), 1)  # the first shape is done
            process.send_signal(signal.SIGINT)
            rest, message = process.communicate(timeout=20)
        finally:
            process.kill()
    assert process.returncode == 1
    assert b"interrupted" in message
    assert 1 <= len(json.loads(first + rest)["calls"]) < 1000
    assert basis(tilewright) == "measured"


@pytest.mark.parametrize(
    "call",
    [
        "x @ dequant(unpack_i4(q), s).T | x=bf16:8x512 q=u8:96x256:const s=bf16:96x4:const",
        "relu(conv2d(x, w, padding=1)) | x=f32:1x16x12x12:nhwc w=f32:24x16x3x3:const",
    ],
)
def test_quantised_and_windowed_operands_are_tuned(tilewright, call):
    program, inputs = f"{call} --choices=choices.txt".split(" | ")
    report = tilewright.json("tune", program, *inputs.split(), *QUICKLY, "--cuts")
    assert report["trials"] and not any(trial["problem"] for trial in report["trials"])
    saved = tilewright.json("explain", program, *inputs.split())
    assert (saved["basis"], saved["cuts"]) == ("measured", report["cuts"])
