"""Runs libFuzzer on each parser in turn, from seeds that it makes of the repository's own files.

Usage: fuzz.py FUZZER SECONDS [TARGET...]      The corpus, which later runs go on from, and the finds lie beside FUZZER.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from cli import safetensors
from support import PROGRAM, ROOT

TENSORS = {"x": [[1, -2, 3, 0.5], [0, 0, 8, 1]], "weight": [2, 3], "gate": [[1], [2]], "eps": [0.25]}
GRADIENTS = TENSORS | {"grad_y": TENSORS["x"]}
UNUSUAL = {"x": {"shape": [3, 2], "repeat": ["nan", "-inf", 1e-3]}, "weight": [1], "gate": [1, 2, 3], "eps": 0}
CHANGES = [
    "x.strides=[8,1]\fin_place.y=x\fsizes.D=4",
    "space.threads=[32,64]\fspace.schedule=resident\fbatch_invariant=true",
    "check.tolerance.y.rtol=0.1\fcheck.data.x.std=2\fcheck.files=a.json",
    'check.vary={"eps": [0, "[]"], "gate.dtype": ["int8"]}',
    "gate=[M,D/2]\fbias=[D%4]\fresidual=[]\fround=all\fstats=true\fbackward=true",
    "quant.dtype=int8\fquant.per=4\fquant.smooth=[M]\fquant.sum=true\fquant.scale_strides=[1,2]",
    "over=[M/2,D]\ffree=[D]\fweight=[M]\factivation=silu\fstats=true\fbackward=true",
]
LONGEST_INPUT = 4096


def dumps(spec):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "op.json").write_text(spec)

        def fntune(*arguments):
            command = [PROGRAM, *arguments, "--device", "emulator", "--db", "seed.db"]
            return subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout

        fntune("search", "op.json")
        fntune("regress")
        timed = fntune("db", "dump").replace(b"us=-", b"us=12.5").replace(b"folder=", b"folder=../a")
        return [fntune("db", "dump", "--full"), timed]


def seeds():
    configs = [path.read_text() for path in sorted(ROOT.glob("configs/*.json"))]
    cases = [json.loads(path.read_text()) for path in sorted(ROOT.glob("tests/cases/*.json"))]
    plain = json.dumps({"shape": [2, 8], "dtype": "half", "norm": "rms", "weight": True})
    files = [safetensors.encode(TENSORS), safetensors.encode(GRADIENTS, "F32")]
    return {
        "spec": configs + [json.dumps(case["spec"]) for case in cases] + [f"{plain}\f{change}" for change in CHANGES],
        "formula": ["\n".join(spec["formula"]) for spec in map(json.loads, configs) if "formula" in spec],
        "safetensors": files + [file[8:].replace(b"]}}", b"]}}\0") for file in files],
        "json_tensors": [json.dumps(tensors) for tensors in (TENSORS, GRADIENTS, UNUSUAL)],
        "dump": dumps(plain),
    }


def dictionary():
    """The manual's words in code font."""
    text = "".join((ROOT / "docs" / page).read_text() for page in ("spec.md", "formulas.md"))
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", text)), re.ASCII))
    return "".join(f'"{word}"\n' for word in sorted(words | {"F64", "I64", "F8_E4M3", "I8", "F16", "1e38", "16777216"}))


def fuzz(fuzzer, seconds, target, inputs):
    corpus, words = fuzzer.parent / "corpus" / target, fuzzer.parent / "words"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(inputs):
        (corpus / f"seed-{number}").write_bytes(seed.encode() if isinstance(seed, str) else seed)
    words.write_text(dictionary())
    options = {"max_total_time": seconds, "max_len": LONGEST_INPUT, "timeout": 60, "dict": words, "verbosity": 0}
    options |= {"artifact_prefix": fuzzer.parent / f"{target}-", "print_final_stats": 1, "print_funcs": 0}
    print(f"fuzzing {target} for {seconds} s", flush=True)
    command = [fuzzer, corpus, *(f"-{name}={value}" for name, value in options.items())]
    return subprocess.run(command, env=os.environ | {"FUZZ_TARGET": target}).returncode == 0


def main(fuzzer, seconds, *targets):
    inputs = seeds()
    if not set(targets) <= set(inputs):
        return f"the targets are {', '.join(inputs)}"
    failed = [target for target in targets or inputs if not fuzz(Path(fuzzer), seconds, target, inputs[target])]
    return f"there are finds in {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
