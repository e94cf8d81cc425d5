# Precedes each shell snippet. What is too slow to run here is checked, and another test runs it.
set -euo pipefail

make() { command make -C "$ROOT" --dry-run "$@" >/dev/null; }

pip() {
    for extra in $(echo "$*" | sed -n 's/.*\[\(.*\)\].*/\1/p' | tr , ' '); do
        grep -q "^$extra = \[" "$ROOT/pyproject.toml"
    done
}

# test_benchmarks_take_their_arguments checks the rest of a benchmark's command.
python() {
    case $1 in
    bench/*) test -f "$ROOT/$1" ;;
    *) command python "$@" ;;
    esac
}

# The command checks its arguments before it looks for a GPU.
tilewright() {
    build/tilewright "$@" 2>errors || { cat errors >&2 && [ "$NEED" != gpu ] && grep -q 'no CUDA driver' errors; }
}
