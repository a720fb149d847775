"""The manual's pages, and the examples in them."""
import re
import shlex
import textwrap
from pathlib import Path
from typing import Iterator, NamedTuple

TOP = Path(__file__).resolve().parents[2]
README = TOP / "README.md"
PAGES = [README, *sorted(TOP.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)```(.*)\n((?:.*\n)*?)\1```$", re.M)
# What may come before a program's name in a shell command.
PREAMBLE = re.compile(r"sudo|--preserve-env\S*|\w+=.*|if|until|while|then|do|!")


class Block(NamedTuple):
    page: Path
    line: int
    section: str
    kind: str  # what follows the opening fence
    text: str

    def __str__(self) -> str:
        return f"{self.page.name}:{self.line}"


def prose(page: Path) -> str:
    """The page with its fenced blocks blanked, and everything else where it was."""
    return FENCE.sub(lambda fence: re.sub(r".", " ", fence[0]), page.read_text())


def headings(text: str) -> list[str]:
    return re.findall(r"^#+ (.*)", text, re.M)


def blocks(page: Path) -> Iterator[Block]:
    text, around = page.read_text(), prose(page)
    for fence in FENCE.finditer(text):
        yield Block(page, text.count("\n", 0, fence.start()) + 1,
                    headings(around[:fence.start()])[-1], fence[2], textwrap.dedent(fence[3]))


def _shell_lines(block: Block) -> list[str]:
    lines = block.text.replace("\\\n", " ").splitlines()
    return lines if block.kind == "sh" else [line[2:] for line in lines if line.startswith("$ ")]


def _simple_commands(line: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words: list[str] = []
    for token in lexer:
        if token and not token.strip(lexer.punctuation_chars):
            yield words
            words = []
        elif words or not PREAMBLE.fullmatch(token):
            words.append(token)
    yield words


def exeat_commands(block: Block) -> Iterator[list[str]]:
    """The arguments of each exeat command: in an sh block, or after a prompt in any other."""
    unfinished = ""
    for line in _shell_lines(block):
        try:
            found = list(_simple_commands(unfinished + line))
        except ValueError:  # A quotation goes on in the next line.
            unfinished += line + "\n"
            continue
        unfinished = ""
        yield from (words[1:] for words in found if words[:1] == ["exeat"])
    assert not unfinished, f"{block} has an open quotation"
