"""The `fntune` command: it becomes the C program."""

import os
import signal
import sys

from fntune.program import environment, program_path


def main() -> None:
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execve(program_path(), ["fntune", *sys.argv[1:]], environment())


if __name__ == "__main__":
    main()
