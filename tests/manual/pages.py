"""Reads the snippets out of README.md and docs/."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
FENCED = re.compile(r"(?:<!-- inputs: ([^>]*)-->\n)?^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)

# The pytest marker that a snippet needs, and what gives that away.
NEEDS = {
    "gpu": r'--device cuda|device="cuda|solver="(cute|triton)|\.check\(\)',
    "opencl": r'--device opencl|device="opencl',
    "installed": r"tilewright\.__path__",
}


class Snippet(NamedTuple):
    language: str  # "notation" after a comment that gives its inputs; "" for a program's output
    text: str
    inputs: list[str]
    need: str | None


def snippets_of(page):
    for inputs, language, text in FENCED.findall(PAGES[page].read_text()):
        need = next((need for need, sign in NEEDS.items() if re.search(sign, text)), None)
        yield Snippet("notation" if inputs else language, textwrap.dedent(text), inputs.split(), need)
