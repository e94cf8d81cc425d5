"""The `tilewright` command, run in this process so that it has the solvers written in Python too."""

import os
import signal
import sys

from . import _core


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler would wait for the command to return
    sys.exit(_core.run_command(*map(os.fsencode, sys.argv[1:])))


if __name__ == "__main__":
    main()
