"""Prints the CPU time of commands on large databases: `PYTHONPATH=tests python3 -m store.scale`."""

import hashlib
import os
import re
import resource
import subprocess
import tempfile
from pathlib import Path

from support import PROGRAM, ROOT

CONFIG = "flux_gated_adaln"
ENVIRONMENT = {"FNTUNE_CACHE": str(ROOT / "build" / "cache"), **os.environ}


def cpu_seconds(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [PROGRAM, *arguments, "--device", "emulator"]
    subprocess.run(command, env=ENVIRONMENT, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def make_dump(path, winners, trials):
    """A real search of the config's two points, and copies of it under other names and keys."""
    cpu_seconds("search", CONFIG, "--max-variants", "1", "--db", path)
    heading, *lines = path.read_text().splitlines(keepends=True)
    trial = "trial\tresident threads=128 rows=1 vector=8\tpassed\tus=12.345\tregisters=48\tdetail=\n"
    entries = "".join(line + trial * trials if line.startswith("winner") else line for line in lines[:-2])

    def copy(number):
        def other_key(key):
            return "key=" + hashlib.sha1(f"{key[0]} {number}".encode()).hexdigest()[:32]

        return re.sub(r"key=\w+", other_key, entries.replace(CONFIG, f"copy_{number}"))

    heading = heading.replace("\n", " full\n") if trials else heading
    path.write_text("".join([heading, entries, *map(copy, range(1, winners // 2)), *lines[-2:]]))
    return path


def command_seconds(database):
    """The least of three runs of each. The second search changes which spec was searched last, and so writes."""
    common = CONFIG, "--db", database
    return {
        "export": min(cpu_seconds("export", "--header", *common) for _ in range(3)),
        "cached search": min(cpu_seconds("search", *common) for _ in range(3)),
        "under a new name": min(cpu_seconds("search", *common, "--set", f"name=new_{i}") for i in range(3)),
    }


def measure(folder, winners, trials):
    """Seconds by kind of database and by command."""
    plain = make_dump(folder / f"plain_{winners}.txt", winners, 0)
    full = make_dump(folder / f"full_{winners}.txt", winners, trials) if trials else plain
    database = folder / f"{winners}.db"
    cpu_seconds("db", "import", full, "--db", database)
    kinds = {"SQLite": database, "dump": plain} | ({"full dump": full} if trials else {})
    return {kind: command_seconds(path) for kind, path in kinds.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for count in (1000, 10000):
            for kind, seconds in measure(Path(scratch), count, trials=48).items():
                print(count, kind, *(f"| {command} {1000 * value:.0f} ms" for command, value in seconds.items()))
