"""Builds the C program for a wheel, and puts it in the package with the libraries that it needs."""

import os
import re
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUILD = "build/wheel"


class ProgramHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        settings = [f"BUILD={BUILD}", f"DEPS={BUILD}/deps", "NEEDS=cjson sqlite", "CFLAGS=-O2", "LDFLAGS=-s"]
        subprocess.run(["make", f"-j{os.cpu_count()}", *settings], cwd=self.root, check=True)
        program = Path(self.root) / BUILD / "fntune"
        files = build_data["force_include"]
        files[str(program)] = "fntune/bin/fntune"
        linked = subprocess.run(["ldd", program], capture_output=True, text=True, check=True).stdout
        for name, path in re.findall(r"(lib(?:cjson|sqlite3)\S+) => (.+) \(", linked):
            files[os.path.realpath(path)] = f"fntune/bin/deps/lib/{name}"
        build_data["tag"] = f"py3-none-linux_{os.uname().machine}"
