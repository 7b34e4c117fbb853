"""What the end-to-end tests share: the programs, the devices, and a scratch folder for each test."""

import functools
import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("FNTUNE_SHARED", ROOT.parent / "shared"))
PROGRAM = Path(os.environ.get("FNTUNE", ROOT / "build" / "fntune"))
SANITISED = ROOT / "build" / "sanitised" / "fntune"
IDLE_NVRTC = ROOT / "build" / "idle_nvrtc.so"


def template(name):
    """The path of the template of this name, whichever folder it is in."""
    (path,) = (ROOT / "templates").rglob(name)
    return path


def config(name):
    """A shipped spec, without its description."""
    spec = json.loads((ROOT / "configs" / f"{name}.json").read_text())
    del spec["description"]
    return spec


@functools.cache
def has_gpu():
    report = subprocess.run([PROGRAM, "doctor", "--json"], capture_output=True, text=True).stdout
    return any(part["part"] == "GPU" and part["ok"] for part in json.loads(report)["results"])


def needs_gpu(test):
    return unittest.skipUnless(has_gpu(), "there is no GPU")(test)


def on_each_device(cls):
    """Runs a class's tests on the emulator, and again, as NameOnGpu, on the GPU. They read `self.device`."""
    on_gpu = type(f"{cls.__name__}OnGpu", (cls,), {"device": "cuda", "__module__": cls.__module__})
    vars(sys.modules[cls.__module__])[on_gpu.__name__] = needs_gpu(on_gpu)
    return cls


def alone(test):
    """For a test that times the GPU, or that a warning of a busy one would fail: it runs when no other does."""
    test.runs_alone = True
    return test


class Case(unittest.TestCase):
    device = "emulator"
    program = PROGRAM
    # Cubins take half of an emulated check's time, and are never run. Unset it where other tests compile the like.
    wants_cubins = True

    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="fntune-test-")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        # With no shipped winners, unless a test asks for them by removing the variable.
        self.environment = {"FNTUNE_CACHE": str(ROOT / "build" / "cache"), "FNTUNE_SHIPPED": os.devnull, **os.environ}
        self.environment.pop("FNTUNE_DB", None)
        if not self.wants_cubins:
            self.go_without_cubins()

    def go_without_cubins(self):
        if self.device == "emulator" and IDLE_NVRTC.exists():
            self.environment["FNTUNE_NVRTC"] = str(IDLE_NVRTC)

    def write(self, name, content):
        """Saves text, bytes or a JSON value in the scratch folder."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content)).encode()
        path.write_bytes(content)
        return path

    def call(self, *command, status=0, timeout=600):
        """Runs a program in the scratch folder, and asserts its exit status."""
        command = [str(word) for word in command]
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True, timeout=timeout
        )
        self.assertEqual(done.returncode, status, f"{' '.join(command)}\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
        return done

    def fntune(self, *arguments, **options):
        """Runs fntune on this test's device, unless the arguments name another."""
        return self.call(self.program, "--device", self.device, *arguments, **options)

    def results(self, *arguments, **options):
        return json.loads(self.fntune(*arguments, "--json", **options).stdout)["results"]

    def compute(self, spec, inputs, *arguments):
        """`fntune run` from and to nested lists."""
        paths = self.write("spec.json", spec), "--in", self.write("in.json", inputs)
        return json.loads(self.fntune("run", *paths, "--out", "-", *arguments).stdout)

    def change_template(self, name, old, new):
        """From here on, fntune builds from a template in which `old` has become `new`."""
        changed = self.folder / "templates" / name
        text = (changed if changed.exists() else template(name)).read_text()
        self.assertIn(old, text)
        self.write(f"templates/{name}", text.replace(old, new))
        self.environment["FNTUNE_TEMPLATES"] = str(changed.parent)
