"""One tiny spec for the tests of the checker, the search and the commands, so that they share compiled kernels."""

import contextlib
import json
import sqlite3
import subprocess

from support import Case

D = 64
SPEC = {"shape": "[M,D]", "sizes": {"M": 4, "D": D}, "dtype": "bf16", "norm": "rms", "weight": True}
TWO_WARPS = "resident threads=64 rows=1 vector=1"
THREE_VARIANTS = {"schedule": "resident", "threads": 32, "rows": [1, 2, 4], "vector": 2, "loads": "late"}
QUICK = ("--max-variants", 1)


def with_rows(rows):
    """The change that gives the spec these values of M."""
    return {"sizes": {"M": rows, "D": D}}


def inputs(rows=2):
    return {"x": [[(row + column) % 7 - 3 for column in range(D)] for row in range(rows)], "weight": [2] * D}


class TinyCase(Case):
    def spec(self, path="tiny.json", /, **changes):
        self.write(path, SPEC | changes)
        return path

    def search(self, *arguments, status=0, **changes):
        """The result for a spec of one point, from its best-ranked variant."""
        (result,) = self.results("search", self.spec(**changes), *QUICK, *arguments, status=status)
        return result

    def shown(self, *arguments):
        (result,) = self.results("show", *arguments)
        return result

    def stored_rows(self, *arguments):
        """M of each winner in the database."""
        return sorted(winner["sizes"]["M"] for winner in self.results("db", "list", *arguments))

    @property
    def database(self):
        return self.folder / "fntune.db"

    def sql(self, statement, *values):
        with contextlib.closing(sqlite3.connect(self.database, timeout=30)) as connection, connection:
            return connection.execute(statement, values).fetchall()

    def snapshot(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def assert_refused(self, arguments, *phrases, status=2):
        """It gives one message, which has these phrases, and no results; and it changes no file."""
        before = self.snapshot()
        done = self.fntune(*arguments, status=status)
        self.assertEqual(done.stdout, "")
        self.assertRegex(done.stderr, r"\Afntune: .+\n\Z")
        for phrase in phrases:
            self.assertIn(phrase, done.stderr)
        self.assertEqual(self.snapshot(), before)

    def paste(self, command, *arguments, **options):
        """Runs a command that fntune printed, through the shell as a user would."""
        script = f'fntune() {{ "$0" --device {self.device} "$@"; }}; {command} "$@"'
        return self.call("sh", "-c", script, self.program, *arguments, **options)

    def start(self, *arguments, **options):
        return self.start_program(self.program, "--device", self.device, *arguments, **options)

    def start_program(self, *command, **options):
        """Starts it in a process group of its own, and does not wait for it."""
        command = [str(word) for word in command]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        process = subprocess.Popen(command, cwd=self.folder, env=self.environment, start_new_session=True, **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def run_on(self, tensors, *arguments):
        """The outputs of the tiny spec as it was last written."""
        self.write("in.json", tensors)
        return json.loads(self.fntune("run", "tiny.json", "--in", "in.json", "--out", "-", *arguments).stdout)
