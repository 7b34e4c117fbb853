"""What the tests measure."""

import os


def report(line):
    """Prints a line, and appends it to the file that $FNTUNE_FIGURES names."""
    print(line, flush=True)
    if path := os.environ.get("FNTUNE_FIGURES"):
        with open(path, "a") as figures:
            print(line, file=figures)
    return line
