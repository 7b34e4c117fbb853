"""The manual's pages and their code blocks."""

import json
import re
from dataclasses import dataclass

from support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    language: str
    text: str
    file_name: str | None

    def json(self):
        """Some keys of a spec come back as an object too."""
        return json.loads(self.text if self.text.lstrip().startswith(("{", "[")) else f"{{{self.text}}}")

    def is_spec(self):
        return self.language == "json" and {"shape", "dtype"} <= set(self.json())


def blocks_of(page):
    """All but those marked `skip`. A block is a file if the text before it ends in "`NAME.EXT`:"."""
    text = page.read_text(encoding="utf-8")
    for found in FENCED.finditer(text):
        language, *marks = found[1].split() or [""]
        named = re.search(r"`(\w+\.\w+)`:\s*\Z", text[: found.start()])
        if "skip" not in marks:
            yield Block(language, found[2], named and named[1])


def prose_of(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))
