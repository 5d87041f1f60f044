"""The manual's pages, and the fenced blocks in them."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

FENCE = re.compile(
    r"(?:^ *<!-- *(?P<marker>[^:\n]*?)(?:: *(?P<argument>[^\n]*?))? *-->\n\s*?)?"
    r"^(?P<indent> *)```(?P<language>\w*)[^\n]*\n(?P<text>(?s:.*?))^(?P=indent)```$",
    re.MULTILINE,
)
MARKERS = {None, "file", "edit", "ends", "dry run", "fails", "tested by", "not run"}
LANGUAGES = {"python", "json", "jsonc", "yaml", "sh", "bash", "shell", "console"}


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    text: str
    marker: str | None
    argument: str

    @property
    def runs(self) -> bool:
        if self.marker in ("tested by", "not run"):
            return False
        return self.marker == "file" or self.language in LANGUAGES

    @property
    def has_handler(self) -> bool:
        return self.language == "python" and "@handler(" in self.text

    @property
    def file(self) -> str | None:
        if self.marker == "file":
            return self.argument
        return "handlers.py" if self.has_handler else None


def blocks(page: Path) -> list[Block]:
    source = page.read_text(encoding="utf-8")
    found = []
    for match in FENCE.finditer(source):
        line = source.count("\n", 0, match.start("text"))
        place = f"{page.relative_to(ROOT)}:{line}"
        assert match["marker"] in MARKERS, f"{place}: unknown marker {match['marker']!r}"
        text = textwrap.dedent(match["text"])
        found.append(
            Block(place, match["language"], text, match["marker"], match["argument"] or "")
        )
    return found


def prose(page: Path) -> str:
    return FENCE.sub("", page.read_text(encoding="utf-8"))
