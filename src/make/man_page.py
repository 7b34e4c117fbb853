"""Prints the man page, from the program's own help and the manual's tables of exit codes and variables.

Usage: man_page.py PROGRAM COMMANDS.md
"""

import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

Option = tuple[str, str]


def escaped(text: str) -> str:
    """Plain text, or Markdown with links and code, for roff."""
    text = re.sub(r"\[([^]]+)\]\(\S+?\)", r"\1", text).replace("\\", r"\e").replace("-", r"\-")
    return r"\&" + re.sub(r"`([^`]+)`", r"\\fB\1\\fR", text)


def items(pairs: Iterable[Option]) -> Iterator[str]:
    for term, meaning in pairs:
        yield from (".TP", rf"\fB{escaped(term)}\fR", escaped(meaning))


def options_in(text: str) -> list[Option]:
    return re.findall(r"^  (--[a-z-]+(?: \S+)?) +(\S.*)", text, re.MULTILINE)


def table_under(heading: str, manual: str) -> list[list[str]]:
    section = manual.split(f"\n## {heading}\n")[1].split("\n#")[0]
    return [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| ")][1:]


def page(program: str, manual: str) -> Iterator[str]:
    def ask(*arguments: str) -> str:
        return subprocess.run([program, *arguments], capture_output=True, text=True, check=True).stdout

    overview = ask("--help")
    helps = {name: ask(name, "--help") for name in re.findall(r"^  ([a-z]+) +[A-Z]", overview, re.MULTILINE)}
    options = {name: options_in(text) for name, text in helps.items()}
    common = [option for option in options["search"] if all(option in own for own in options.values())]
    (operands,) = [part for part in overview.split("\n\n") if part.startswith("OP ")]

    yield f'.TH FNTUNE 1 "" "{ask("--version").strip()}"\n.ad l\n.nh'
    yield f".SH NAME\nfntune \\- {overview.splitlines()[0].removeprefix('fntune ').rstrip('.')}"
    yield ".SH SYNOPSIS\n.B fntune\n.I COMMAND\n.RI [ OPTIONS ]\n.SH COMMANDS"
    for name, text in helps.items():
        usage, summary = text.removeprefix("Usage: ").split("\n\n")[:2]
        yield from (f".SS {escaped(usage.strip())}", escaped(summary))
        yield from items(option for option in options[name] if option not in common)
        yield from (".PP\nExample:\n.RS\n.nf", escaped(text.split("\nExample:\n")[1].strip()), ".fi\n.RE")
    yield from (".SH OPTIONS OF EVERY COMMAND", *items(common), ".SH OPERANDS", escaped(" ".join(operands.split())))
    yield from (".SH EXIT STATUS", *items((code, meaning) for code, meaning in table_under("Exit codes", manual)))
    variables = table_under("Environment", manual)
    yield from (".SH ENVIRONMENT", *items((name, ". Default: ".join(rest)) for name, *rest in variables))
    yield ".SH SEE ALSO\nThe manual is in\n.IR share/doc/fntune ,\nunder the prefix that fntune was installed to."


if __name__ == "__main__":
    print("\n".join(page(sys.argv[1], Path(sys.argv[2]).read_text(encoding="utf-8"))))
