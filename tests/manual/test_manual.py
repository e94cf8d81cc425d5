"""Runs every snippet of the manual, a page at a time and in order, and follows every link."""

import argparse
import contextlib
import os
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

import tilewright as tw
from package.places import output_of

from . import given
from .pages import NEEDS, PAGES, ROOT, Snippet, snippets_of

SHELL = Path(__file__).with_name("shell.sh").read_text()
# Slow commands that other tests run, and those that repeat a failure. Each leaves a file that must exist.
RUN_ELSEWHERE = {
    r"(examples/tvm/\S+|docs/cute/draw\.py)": r"\1",
    r"build/tests/robustness/failing_command": "tests/robustness/failing_calls.c",
    r"build-fuzz/fuzz/fuzz_(\w+)": r"tests/fuzz/seeds/\1",
}


class Reader:
    """Someone who tries a page's snippets in a checkout, which is the current folder."""

    def __init__(self, page, need):
        self.page, self.need, self.names = page, need, None

    def python(self, snippet):
        if self.names is None:
            self.names = {"__name__": "manual"}
            exec(given.NAMES.get((self.page, self.need), ""), self.names)
        exec(compile(snippet.text, self.page, "exec"), self.names)

    def sh(self, snippet):
        if file := re.match(r"# (\S+\.txt)\n", snippet.text):
            Path(file[1]).write_text(snippet.text)
            return
        script = snippet.text.replace(" && ", " ; ")  # `set -e` overlooks a failure before &&
        for command, file in RUN_ELSEWHERE.items():
            script = re.sub(f"(?m)^.*?{command}.*$", f'test -e "$ROOT/{file}"', script)
        output_of("bash", "-c", SHELL + script, ROOT=str(ROOT), NEED=str(self.need), HOME=os.getcwd())

    def c(self, snippet):
        Path("snippet.c").write_text(given.AROUND_C % snippet.text)
        output_of("cc", "-Wall", "-Werror", "-Iinclude", "snippet.c", "-Lbuild", "-ltilewright")
        output_of("./a.out", LD_LIBRARY_PATH="build")

    def notation(self, snippet):
        for program in snippet.text.split("\n\n"):
            names = tw.compile(program).inputs
            inputs = [word for word in snippet.inputs if word.partition("=")[0] in names]
            output_of("build/tilewright", "run", program, *inputs, "--check")

    def cpp(self, snippet):
        assert self.page == "cute.md", "only that page's quotations of the kernels are checked, in tests/gpu"


def chosen(page, need):
    """A shell snippet that needs a GPU also runs without one, as far as it can."""
    return [
        snippet
        for snippet in snippets_of(page)
        if snippet.language not in ("", "text")
        and (snippet.need == need or (need, snippet.need, snippet.language) == (None, "gpu", "sh"))
    ]


READINGS = [
    pytest.param(page, need, marks=[getattr(pytest.mark, need)] if need else [])
    for page in PAGES
    for need in [None, *NEEDS]
    if chosen(page, need)
]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TILEWRIGHT_CHOICES", str(tmp_path / "choices.txt"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path.with_name("manual-inductor")))
    monkeypatch.setenv("TORCHINDUCTOR_VEC_ISA_OK", "1")  # or it spends many seconds on trials
    given.lay_out_checkout(tmp_path)
    given.write_files(tmp_path)
    return tmp_path


@pytest.mark.heavy
@pytest.mark.parametrize(("page", "need"), READINGS)
def test_snippets_run(checkout, monkeypatch, page, need):
    if page == "blas.md":
        given.build_blas_job(checkout, monkeypatch)
    reader = Reader(page, need)
    for snippet in chosen(page, need):
        getattr(reader, snippet.language)(snippet)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("sh", "tilewright run 'a @ a' a=f32:4x4 --device cuda --chek"),
        ("sh", "false && true\ntrue"),
        ("sh", "make no-such-target"),
        ("sh", "pip install '.[cuda13,nothing]'"),
        ("sh", "python bench/nothing.py"),
        ("notation", "softplus(1)"),
    ],
)
def test_a_wrong_snippet_fails(checkout, language, text):
    with pytest.raises((AssertionError, ValueError)):
        getattr(Reader("README.md", None), language)(Snippet(language, text, [], None))


class Parsed(Exception):
    pass


@pytest.mark.heavy
def test_benchmarks_take_their_arguments(monkeypatch):
    """Those in the prose too."""

    def parse_and_stop(parser, parse=argparse.ArgumentParser.parse_args, **options):
        parse(parser, **options)
        raise Parsed

    manual = "\n".join(path.read_text() for path in PAGES.values())
    commands = set(re.findall(r"python (bench/\w+\.py[^`#>\n]*)", manual))
    assert commands
    monkeypatch.chdir(ROOT)
    monkeypatch.syspath_prepend(ROOT / "bench")
    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    for command in map(shlex.split, commands):
        assert all(Path(word).exists() for word in command if word.startswith("bench/")), command
        if "parse_args" not in Path(command[0]).read_text():
            assert len(command) == 1, command
            continue
        monkeypatch.setattr(sys, "argv", command)
        with contextlib.suppress(Parsed):
            runpy.run_path(command[0], run_name="__main__")


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", PAGES[page].read_text()):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        assert not anchor or anchor in anchors_of(path), f"{target}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = PAGES["README.md"].read_text()
    assert [page for page in PAGES if page != "README.md" and f"(docs/{page})" not in readme] == []
