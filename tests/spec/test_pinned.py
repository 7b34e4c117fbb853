"""What stored winners and users' programs depend on, for every config and workload: the keys, the members of the
header's structs, and what backward reads, since callers leave the rest null.

pinned.txt has them. A line there never changes. To add those of a new spec: PYTHONPATH=tests python3 THIS_FILE.
"""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import support

PINNED = Path(__file__).with_name("pinned.txt")
PATTERNS = "configs/*.json", "tests/bench/workloads/*/*.json", "tests/bench/other_shapes/*.json"
SPECS = [str(path.relative_to(support.ROOT)) for pattern in PATTERNS for path in sorted(support.ROOT.glob(pattern))]

# A header needs winners. These are of a GPU that no NVRTC knows, so that the export compiles nothing.
GPU = "imaginary"
WINNER = (
    "winner\t{name}\t{direction}\t{sizes}\t" + GPU + "\tarch=999\tcold\t{variant}\t"
    "us=1\tcopy_us=1\tbytes=1\tregisters=1\tspilled_bytes=0\tnvrtc=13.0\tdriver=13.0\tat=2026-01-01T00:00:00Z\t"
    "revision=1\tkey={key}\tsource={key}\tcubin={key}\tchecked={key}\tspec={spec}\tfolder=\n"
)
NARROW_VARIANT = "persistent threads=1024 rows=1 vector=1 grid=1"
WIDE_VARIANT, WIDE_FROM = f"{NARROW_VARIANT} cluster=8", 1 << 17
# Channels last, the lanes must hold whole groups.
SPATIAL_VARIANT = "chained threads=160 rows=1 vector=1 grid=528 lanes={lanes} steps=4 turns=1"
LANES, LANES_CHANNELS_LAST = 32, 80


def fntune(*arguments):
    command = [support.PROGRAM, "--device", "emulator", *arguments]
    environment = os.environ | {"FNTUNE_SHIPPED": os.devnull}
    return subprocess.run(command, cwd=support.ROOT, env=environment, capture_output=True, text=True)


def structs(spec, shown):
    """Each struct of the header by its name, as its members without their comments."""
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as dump:
        dump.write("fntune dump 1\n")
        for result in shown["results"]:
            texts = {"sizes": json.dumps(result["sizes"]), "spec": json.dumps(shown["spec"])}
            texts["variant"] = WIDE_VARIANT if [*result["sizes"].values()][-1] >= WIDE_FROM else NARROW_VARIANT
            if "over" in shown["spec"]:
                is_channels_last = [*result["sizes"]][-1] == "C"
                texts["variant"] = SPATIAL_VARIANT.format(lanes=LANES_CHANNELS_LAST if is_channels_last else LANES)
            dump.write(WINNER.format(name=result["name"], direction=result["pass"], key=result["key"], **texts))
        dump.write("end\n")
        dump.flush()
        done = fntune("export", "--header", *spec, "--db", dump.name, "--gpu", GPU)
    assert done.returncode == 0, done.stderr
    found = re.findall(r"typedef struct \{([^{}]*)\} (\w+_args);", re.sub(r"//.*", "", done.stdout))
    return {name: " ".join(members.split()) for members, name in found}


def facts(path):
    """Of a spec with a backward pass, if it can have one, and as it is otherwise."""
    for spec in [path, "--set", "backward=true"], [path]:
        done = fntune("show", *spec, "--json")
        if done.returncode == 0:
            break
    assert done.returncode == 0, done.stderr
    shown, as_written = json.loads(done.stdout), json.loads(fntune("show", path, "--json").stdout)
    found = {}
    for label, results in ("key", as_written["results"]), ("key in training", shown["results"]):
        for direction in dict.fromkeys(result["pass"] for result in results):
            found[f"{direction} {label}"] = " ".join(each["key"] for each in results if each["pass"] == direction)
    found |= {f"backward {verb}": " ".join(names) for verb, names in shown.get("backward", {}).items()}
    return found | structs(spec, shown)


def pinned():
    recorded = {}
    for line in PINNED.read_text().splitlines():
        path, fact, value = line.split("\t")
        recorded.setdefault(path, {})[fact] = value
    return recorded


class Pinned(support.Case):
    maxDiff = None

    def test_every_spec_is_pinned(self):
        self.assertEqual(sorted(pinned()), sorted(SPECS))

    def test_nothing_has_changed(self):
        for path, recorded in pinned().items():
            with self.subTest(path):
                self.assertEqual(facts(path), recorded)


if __name__ == "__main__":
    missing = [path for path in SPECS if path not in pinned()]
    with PINNED.open("a") as file:
        file.writelines(f"{path}\t{fact}\t{value}\n" for path in missing for fact, value in facts(path).items())
