"""Reads the fenced blocks of the manual, and joins them into the examples that a reader would run.

docs/contributing.md has the rules.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
FRAMES = ROOT / "tests/manual"
# What marks a block as a program of its own. Any other continues the one before it.
STARTS = {"python": r"^import .*\banydev\b", "c": r"^int main\("}
STARTS["cpp"] = STARTS["c"]


@dataclass
class Example:
    page: Path
    line: int
    language: str
    blocks: list[str]

    def __str__(self) -> str:
        return f"{self.page.name}:{self.line}-{self.language}"

    @property
    def frame(self) -> Path | None:
        """A file that sets the blocks up, and checks what they did."""
        path = FRAMES / f"{self.page.stem}.{self.language}.in"
        return path if path.exists() and "int main(" not in self.blocks[0] else None

    def source(self, blocks: list[str] | None = None) -> str:
        blocks = self.blocks if blocks is None else blocks
        if self.language in ("c", "cpp"):
            # Each in a scope within the one before, so that it may declare a name again.
            text = "{\n".join(blocks) + "}\n" * (len(blocks) - 1)
        else:
            text = "\n".join(blocks)
        return self.frame.read_text().replace("@BLOCKS@\n", text) if self.frame else text


def is_whole_program(text: str) -> bool:
    return "int main(" in text and text.count("{") == text.count("}")


def examples_of(page: Path) -> list[Example]:
    text = page.read_text()
    examples: list[Example] = []
    for fence in re.finditer(r"^( *)(```+|~~~+) *(.*)\n((?s:.*?))^ *\2 *$", text, re.M):
        language, block = fence[3], re.sub(f"^{fence[1]}", "", fence[4], flags=re.M)
        before = next((e for e in reversed(examples) if e.language == language), None)
        starts = language in STARTS and re.search(STARTS[language], block, re.M)
        if before and not starts and not is_whole_program("".join(before.blocks)):
            before.blocks.append(block)
        else:
            examples.append(
                Example(page, text.count("\n", 0, fence.start()) + 1, language, [block])
            )
    return examples


EXAMPLES = [example for page in PAGES for example in examples_of(page)]


def save(page: str, language: str, file: str) -> None:
    """For frames: saves a page's first example in that language, as its reader is told to."""
    example = next(e for e in EXAMPLES if (e.page.name, e.language) == (page, language))
    Path(file).write_text("\n".join(example.blocks))
