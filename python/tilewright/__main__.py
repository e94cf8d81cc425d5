"""The `tilewright` command, which a wheel keeps inside the package."""

import os
import signal
import sys


def main() -> None:
    command = os.path.join(os.path.dirname(__file__), "tilewright")
    if not os.path.exists(command):
        sys.exit("tilewright: only an installed package has the command; in a build, run build/tilewright")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that
    os.execv(command, ["tilewright", *sys.argv[1:]])


if __name__ == "__main__":
    main()
