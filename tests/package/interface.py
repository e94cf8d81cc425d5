"""Reads the public interface from the source, as lines of interface.txt. `make interface` runs this."""

import ast
import re
from pathlib import Path

from .places import BUILD, ROOT, output_of

LIST = Path(__file__).with_name("interface.txt")
MODULES = ["tilewright", "tilewright.solvers", "tilewright.torch", "tilewright.tvm"]
COMMANDS = re.compile(r"^  ([a-z]+(?: [a-z]+)?)  ", re.MULTILINE)


def _split(text, separator):
    """At the separators that no bracket encloses."""
    parts, depth = [""], 0
    for letter in text:
        depth += (letter in "({") - (letter in ")}")
        if letter == separator and depth == 0:
            parts.append("")
        else:
            parts[-1] += letter
    return [part.strip() for part in parts if part.strip()]


def _c_header(text, is_binary):
    """Where binaries must keep working, the order of fields and the values of constants count too."""
    yield from (f"c macro {name}" for name in re.findall(r"^#define (TW_\w+)", text, re.MULTILINE))
    code = " ".join(
        re.sub(r'/\*.*?\*/|^#(?:\\\n|[^\n])*|extern "C" \{', " ", text, flags=re.S | re.M).split()
    )
    yield from (f"c function {found}" for found in re.findall(r"TW_API ([^;]+);", code))
    yield from (f"c type {name}" for name in re.findall(r"typedef struct (\w+) \1;", code))
    for body, name in re.findall(r"enum \{([^}]*)\} ?(\w*)", code):
        for constant in _split(body, ","):
            has_code = is_binary and name  # the others are limits, which may grow
            yield f"c constant {name + ' ' if name else ''}{constant if has_code else constant.split()[0]}"
    for tag, body, name in re.findall(r"(?:struct|union) (\w*) ?\{((?:[^{}]|\{[^{}]*\})*)\} ?(\w*);", code):
        for place, field in enumerate(_split(body, ";")):
            field = re.sub(r"enum \{.*\}", "enum", field)
            yield f"c field {name or tag} {f'{place} ' if is_binary else ''}{field}"


def c_interface(root):
    yield from _c_header((root / "include/tilewright.h").read_text(), is_binary=True)
    yield from _c_header((root / "include/tilewright/plugin.h").read_text(), is_binary=False)


def _find(root, module, name):
    """The statement that defines a name, however many imports away. It needs none of the module's hosts."""
    stem = root / "python" / module.replace(".", "/")
    paths = (stem / "__init__.py", stem.with_suffix(".py"), stem.with_suffix(".pyi"))
    path = next(path for path in paths if path.exists())
    package = module if path == paths[0] else module.rpartition(".")[0]
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.ImportFrom) and node.module:
            for alias in node.names:
                if name == (alias.asname or alias.name):
                    return _find(root, f"{package.rsplit('.', node.level - 1)[0]}.{node.module}", alias.name)
        elif name == name_of(node):
            return node
    return None


def name_of(node):
    target = getattr(node, "target", None) or getattr(node, "targets", [None])[0]
    return getattr(node, "name", None) or getattr(target, "id", None)


def _python_name(name, node):
    yield f"python {name}"
    if isinstance(node, ast.ClassDef):
        for member in node.body:
            member_name = name_of(member) or "_"
            if not member_name.startswith("_") or member_name in ("__init__", "__call__"):
                yield from _python_name(f"{name}.{member_name}", member)
    elif isinstance(node, ast.FunctionDef):
        positional = [arg.arg for arg in node.args.posonlyargs + node.args.args if arg.arg != "self"]
        yield from (f"python {name}({place}: {arg})" for place, arg in enumerate(positional))
        taken = re.findall(r"\btake\('(\w+)'", ast.unparse(node))  # from **kwargs, beside a program's inputs
        yield from (f"python {name}({arg}=)" for arg in [arg.arg for arg in node.args.kwonlyargs] + taken)


def python_interface(root):
    for module in MODULES:
        for name in ast.literal_eval(_find(root, module, "__all__").value):
            yield from _python_name(f"{module}.{name}", _find(root, module, name))


def settings(root):
    for folder in ("src", "cli", "blas"):
        for path in (root / folder).rglob("*.c"):
            yield from (
                f"variable {name}" for name in re.findall(r'\("(TILEWRIGHT_\w+)"[,)]', path.read_text())
            )
    for member in _find(root, "tilewright.torch._settings", "Settings").body:
        if isinstance(member, ast.AnnAssign):
            yield f"variable TILEWRIGHT_TORCH_{member.target.id.upper()}"


def command_interface():
    for command in COMMANDS.findall(output_of(BUILD / "tilewright", "--help")):
        yield f"command {command}"
        text = output_of(BUILD / "tilewright", *command.split(), "--help")
        for flags in re.findall(r"^  ((?:-\w, )?--[\w-]+)", text, re.MULTILINE):
            yield from (f"command {command} {flag}" for flag in flags.split(", "))


def current(root=ROOT):
    return {*c_interface(root), *python_interface(root), *settings(root), *command_interface()}


def promised():
    return {line for line in LIST.read_text().splitlines() if not line.startswith("#")}


if __name__ == "__main__":
    heading = "# The public interface. A line is never removed or changed; `make interface` adds new ones."
    LIST.write_text("\n".join([heading, *sorted(promised() | current())]) + "\n")
