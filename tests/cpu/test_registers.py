"""The register tiles keep their sums in registers. A spill halves their speed and changes no result."""

import os
import platform
import re
import subprocess
from pathlib import Path

import pytest

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86 code")]

BUILD = Path(os.environ.get("TILEWRIGHT_COMMAND", "build/tilewright")).parent
MULTIPLICATION = re.compile("fmadd|vpdp|vdpbf16|vpmaddwd")
TILES = {
    "avx2": (12, ["F32", "F64", "BF16", "F16", "I16_PAIRS"]),
    "avx2_vnni": (12, ["I8_BY_U8", "U8_BY_I8"]),
    "avx512": (24, ["F32", "F64", "BF16", "F16", "I16_PAIRS"]),
    "avx512_vnni": (24, ["I8_BY_U8", "U8_BY_I8"]),
    "avx512_bf16": (24, ["BF16_PAIRS"]),
}


def loops_of(listing, function):
    """GCC may move its body into a part with a longer name."""
    body = "\n".join(re.findall(rf"<{function}(?:\.\S+)?>:\n(.*?)\n\n", listing + "\n\n", re.DOTALL))
    code = [(int(address, 16), text) for address, text in re.findall(r"^\s*(\w+):\t(.*)", body, re.MULTILINE)]
    for end, text in code:
        if (jump := re.match(r"j\w+\s+(\w+) <", text)) and int(jump[1], 16) < end:
            yield [text for address, text in code if int(jump[1], 16) <= address <= end]


@pytest.mark.parametrize("isa", TILES)
def test_a_whole_tile_never_touches_the_stack(isa):
    (path,) = BUILD.glob(f"src/**/isa/{isa}.c.o")
    listing = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", path], text=True)
    sums, forms = TILES[isa]
    for form in forms:
        loops = loops_of(listing, f"multiply_{form}_6")
        step = min((loop for loop in loops if len(MULTIPLICATION.findall(str(loop))) == sums), key=len)
        assert [text for text in step if "(%rsp" in text and re.search("%[yz]mm", text)] == [], form
