"""./dev reference: rewrites the end of docs/commands.md, from which the man pages are made."""
import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from .pages import TOP

REFERENCE = TOP / "docs/commands.md"
MARKER = "<!-- ./dev reference writes the sections that are named for a command. -->\n"
POLICY_FLAGS = re.compile(r"\nPolicy \(each may be repeated\):\n((?: .*\n)+)")
FLAG = re.compile(r"^  (?:-\w,|   ) (--\S+)", re.M)


class Command(NamedTuple):
    words: tuple[str, ...]
    summary: str
    help: str

    @property
    def name(self) -> str:
        return " ".join(("exeat", *self.words))

    @property
    def flags(self) -> list[str]:
        return FLAG.findall(self.help)


def _command(program: Path, words: tuple[str, ...], summary: str = "") -> Command:
    text = subprocess.run([program, *words, "--help"], check=True, stdout=subprocess.PIPE,
                          text=True).stdout
    first_clause = re.split(r"[,.] ", " ".join(text.split("\n\n")[1].split()) + " ")[0]
    return Command(words, summary[:1].upper() + summary[1:] or first_clause, text)


def commands(program: Path) -> list[Command]:
    """The program itself comes first, and each subcommand after its command."""
    found = [_command(program, (), "run untrusted code with policed egress and brokered secrets")]
    for name, summary in re.findall(r"^  (\S+) {2,}(.*)", found[0].help, re.M):
        found.append(command := _command(program, (name,), summary))
        found += [_command(program, (name, word))
                  for word in re.findall(rf"^ +exeat {name} ([a-z]+)(?: |$)", command.help, re.M)]
    return found


def _section(command: Command) -> str:
    text = re.sub(r"  -h, --help .*\n", "", POLICY_FLAGS.sub("", command.help))
    text = text.removesuffix("\nOptions:\n")
    return f"## {command.name}\n\n{command.summary}.\n\n```text\n{text}```\n"


def updated(page: str, found: list[Command]) -> str:
    """Keeps the page's introduction, and its sections between the first command and the rest."""
    introduction, _, rest = page.partition(MARKER)
    [policy_flags] = {flags for command in found for flags in POLICY_FLAGS.findall(command.help)}
    kept = [re.sub(r"```text\n.*```", lambda _: f"```text\n{policy_flags}```", section, flags=re.S)
            for section in (f"## {text.strip()}\n" for text in rest.split("\n## ")[1:])
            if not section.startswith("## exeat")]
    first, *others = map(_section, found)
    return "\n".join([introduction + MARKER, first, *kept, *others])


if __name__ == "__main__":
    REFERENCE.write_text(updated(REFERENCE.read_text(), commands(Path(os.environ["EXEAT"]))))
