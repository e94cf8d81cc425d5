"""`tilewright blas`, and the settings that a program under it obeys."""

import os
import pty
import shutil
import signal
import subprocess
import sys

import pytest

from .library import BUILD, LIBRARY, calls_by_routine, report_in

NUMPY = """
import os, numpy
a, b = numpy.ones((30, 20), "f4"), numpy.ones((20, 10), "f4")
big = numpy.ones((600, 600), "f4")
"""


def python(script):
    return [sys.executable, "-c", NUMPY + script]


def counted(tilewright, *command, status=0):
    done = tilewright.start("blas", "--json", "--", *command)
    assert done.returncode == status, done.stderr
    return report_in(done.stderr)


def test_it_reports_each_shape_as_it_was_called(tilewright):
    report = counted(tilewright, *python("a @ b; a @ b; a @ a.T; a.astype('f8') @ numpy.ones(20)"))
    keys = "routine", "order", "flags", "m", "n", "k", "calls"
    assert {tuple(shape[key] for key in keys) for shape in report["shapes"]} == {
        ("sgemm", "row", "NN", 30, 10, 20, 2),
        ("ssyrk", "row", "UN", None, 30, 20, 1),
        ("dgemv", "column", "T", 20, 30, None, 1),
    }
    seconds = [shape["seconds"] for shape in report["shapes"]]
    assert seconds == sorted(seconds, reverse=True) and seconds[-1] > 0
    assert (report["calls"], report["seconds"]) == (4, pytest.approx(sum(seconds)))


def test_the_table_is_short_and_leaves_standard_output_to_the_program(tilewright):
    done = tilewright.start(
        "blas", *python("for m in range(2, 31): a[:m] @ b\nprint((big @ (big + 1))[0, 0])")
    )
    assert (done.returncode, done.stdout) == (0, "1200.0\n")
    total, _, *shapes, rest = done.stderr.splitlines()
    assert total.startswith("tilewright: 30 BLAS calls took ")
    assert ["sgemm", "row", "NN", "600", "600", "600", "1"] in [line.split()[:7] for line in shapes]
    assert (len(shapes), rest.split()[:3]) == (20, ["other", "shapes", "10"])


def test_threads_and_children_are_counted_however_they_end(tilewright):
    script = """
import multiprocessing, signal, subprocess, sys, threading
def work():
    for _ in range(500): a @ b
def die():
    work(); os.kill(os.getpid(), signal.SIGKILL)
workers = [multiprocessing.get_context("fork").Process(target=t) for t in (work, die)]
workers += [threading.Thread(target=work) for _ in range(4)]
for w in workers: w.start()
subprocess.run([sys.executable, "-c", "import numpy; numpy.eye(3) @ numpy.eye(3)"], cwd="/")
for w in workers: w.join()
os._exit(0)
"""
    assert calls_by_routine(counted(tilewright, *python(script))) == {"sgemm": 3000, "dgemm": 1}


def test_shapes_past_the_table_s_size_are_still_counted(tilewright):
    script = """
import ctypes
gemm = ctypes.CDLL(None).cblas_sgemm
one = ctypes.c_float(1)
for k in range(70000): gemm(101, 111, 111, 0, 0, k, one, None, k + 1, None, 1, one, None, 1)
"""
    report = counted(tilewright, *python(script))
    assert 60000 < len(report["shapes"]) <= 65536
    assert report["calls"] == len(report["shapes"]) + report["unlisted_calls"] == 70000


def test_it_says_why_there_may_have_been_no_calls(tilewright, tmp_path):
    assert "no BLAS calls were intercepted. The library was loaded" in tilewright.start("blas", "true").stderr
    subprocess.run(["cc", "-static", "-o", "static", "-xc", "-"], input=b"int main(void) {}", check=True)
    assert "The library was never loaded" in tilewright.start("blas", "./static").stderr


def test_the_program_gets_its_words_and_its_input(tilewright):
    words = ["--help", "--", "", "a b", "$HOME", *map(str, range(100))]
    done = tilewright.start("blas", "sh", "-c", 'cat; printf "%s\\n" "$@"', "sh", *words, input="in\n")
    assert done.stdout.splitlines() == ["in", *words]


def test_an_existing_preload_is_kept(tilewright, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", "libm.so.6")
    assert tilewright.start("blas", "printenv", "LD_PRELOAD").stdout == f"{LIBRARY}:libm.so.6\n"


@pytest.mark.parametrize(
    ("ending", "status"),
    [("exit(7)", 7), ("os.abort()", -signal.SIGABRT), ("os.kill(os.getpid(), 9)", -signal.SIGKILL)],
)
def test_it_ends_as_the_program_did_and_leaves_no_file(tilewright, monkeypatch, tmp_path, ending, status):
    monkeypatch.setenv("TMPDIR", ".")
    assert counted(tilewright, *python(f"a @ b; {ending}"), status=status)["calls"] == 1
    assert not list(tmp_path.glob("tilewright*"))


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_signals_are_passed_on(tilewright, sent):
    script = f"""
import signal, time
signal.signal({sent:d}, lambda number, _: os._exit(number))
print(flush=True)
for _ in range(600):  # Python would hold a signal that came just before a sleep until its end
    time.sleep(0.1)
"""
    with tilewright.spawn("blas", *python(script), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as running:
        running.stdout.readline()
        running.send_signal(sent)
        assert running.wait(30) == sent


def test_ctrl_c_reaches_the_program_once():
    """It imports no NumPy, whose threads could take the signal."""
    script = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print(flush=True)
signal.sigtimedwait([signal.SIGINT], 60)
exit(4 if signal.sigtimedwait([signal.SIGINT], 0.5) else 3)
"""
    keyboard, terminal = pty.openpty()
    command = ["setsid", "--ctty", "--wait", BUILD / "tilewright", "blas", sys.executable, "-c", script]
    with subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as running:
        running.stdout.readline()
        os.write(keyboard, b"\x03")
        assert running.wait(90) == 3
    os.close(keyboard)
    os.close(terminal)


def test_the_program_ignores_the_signals_that_it_would_have(tilewright):
    def ignored(*command):
        shown = subprocess.check_output(["nohup", *command, "grep", "SigIgn", "/proc/self/status"])
        return int(shown.split()[1], 16) % 2**31  # the later ones are the C library's own

    assert ignored(BUILD / "tilewright", "blas") == ignored() != 0


def test_bad_input_runs_nothing(tilewright, monkeypatch, tmp_path):
    assert "blas needs a command" in tilewright.error("blas", "--")
    assert "cannot run 'no-such-program': No such file" in tilewright.error("blas", "--", "no-such-program")
    assert "cannot run './': Permission denied" in tilewright.error("blas", "./")
    assert "blas does not take --check" in tilewright.error("blas", "--check", "touch", "ran")
    assert "-- COMMAND" in tilewright("blas", "--help", "touch", "ran")
    monkeypatch.setenv("TMPDIR", "missing")
    assert "set TMPDIR" in tilewright.error("blas", "touch", "ran", status=1)
    monkeypatch.setenv("TILEWRIGHT_THREADS", "many")
    assert "TILEWRIGHT_THREADS is 'many'" in tilewright.error("blas", "touch", "ran")
    assert not (tmp_path / "ran").exists()


def test_it_finds_the_library_through_a_link_on_the_path_to_a_folder_with_a_space(tmp_path, monkeypatch):
    (folder := tmp_path / "my tools").mkdir()
    (tmp_path / "tw").symlink_to(shutil.copy(BUILD / "tilewright", folder))
    monkeypatch.setenv("PATH", str(tmp_path))
    command = ["tw", "blas", "--json", *python("a @ b")]
    assert "is not beside this command" in subprocess.run(command, capture_output=True, text=True).stderr
    shutil.copy(LIBRARY, folder)
    assert report_in(subprocess.run(command, capture_output=True, text=True).stderr)["calls"] == 1


def test_the_package_s_command_finds_its_own_copy():
    command = [sys.executable, "-m", "tilewright", "blas", "--json", *python("a @ b; exit(5)")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, report_in(done.stderr)["calls"]) == (5, 1)


def test_another_file_is_never_taken_for_the_tally(tilewright, tmp_path):
    size = int(tilewright.start("blas", "sh", "-c", 'wc -c < "$TILEWRIGHT_BLAS_TALLY"').stdout)
    for contents in b"notes", bytes(size):
        (tmp_path / "other").write_bytes(contents)
        assert counted(tilewright, "env", "TILEWRIGHT_BLAS_TALLY=other", *python("a @ b"))["calls"] == 0
        assert (tmp_path / "other").read_bytes() == contents


def test_the_blas_solver_does_not_come_back_to_us(tilewright, monkeypatch):
    script = "import tilewright as tw; assert (tw.compile('a @ b', solver='blas')(a, b) == 20).all()"
    assert counted(tilewright, *python(script))["calls"] == 0
    monkeypatch.setenv("TILEWRIGHT_BLAS", str(LIBRARY))
    assert "no BLAS" in tilewright.start("blas", *python(script)).stderr


@pytest.mark.parametrize(
    ("settings", "threads"),
    [
        ({"OMP_NUM_THREADS": "1"}, 1),
        ({"OMP_NUM_THREADS": "1,4"}, 1),
        ({"OMP_NUM_THREADS": "2"}, 2),
        ({"OMP_NUM_THREADS": "1", "TILEWRIGHT_THREADS": "2"}, 2),
        ({"OMP_NUM_THREADS": "2", "TILEWRIGHT_THREADS": "1"}, 1),
        ({"OMP_NUM_THREADS": "junk"}, None),
    ],
)
def test_the_count_of_threads(tilewright, monkeypatch, settings, threads):
    script = """
before = len(os.listdir("/proc/self/task"))
big @ (big + 1)
print(1 + len(os.listdir("/proc/self/task")) - before)
"""

    def threads_used(**settings):
        return int(tilewright.start("blas", *python(script), env=os.environ | settings).stdout)

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.delenv("TILEWRIGHT_THREADS", raising=False)
    unlimited = threads_used()
    most = threads if "TILEWRIGHT_THREADS" in settings else min(threads or unlimited, unlimited)
    assert threads_used(**settings) == most


@pytest.mark.parametrize("setting", ["TILEWRIGHT_THREADS", "TILEWRIGHT_ISA", "TILEWRIGHT_PLUGINS"])
def test_a_bad_setting_is_named_once_and_results_are_right(setting):
    script = "for m in 200, 300: assert (big[:m] @ big[:, :200] == 600).all()"
    environment = os.environ | {"LD_PRELOAD": str(LIBRARY), setting: "wrong"}
    done = subprocess.run(python(script), env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    [warning] = done.stderr.splitlines()
    assert setting in warning and "slow loop" in warning
