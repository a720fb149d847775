"""Completion in a real bash and zsh, and the man pages, each held to --help."""
import os
import re
import subprocess

import pytest

from manual import reference
from manual.pages import TOP
from world.terminals import TAKE_CONTROL, Pty

COMPLETIONS = TOP / "deploy/completions"
SHELLS = {
    "bash": (["bash", "--norc", "-i"],
             ". /usr/share/bash-completion/bash_completion; . ~/completions/exeat.bash"),
    "zsh": (["zsh", "-f", "-i"],
            "bindkey -e; unsetopt automenu; fpath=(~/completions $fpath);"
            "autoload compinit; compinit -uD"),
}


@pytest.fixture(scope="session")
def commands(exeat_binary):
    return reference.commands(exeat_binary)


@pytest.fixture(params=SHELLS)
def complete(request, exeat, user):
    """Gives a function from what is typed to the line as Tab leaves it."""
    argv, setup = SHELLS[request.param]
    for file in COMPLETIONS.glob("*exeat*"):
        user.write(f"~/completions/{file.name}", file.read_text())
    terminal = Pty(user)
    terminal.resize(200, 200)
    user.start(*TAKE_CONTROL, "sh", "-c", 'exec "$@" >&0 2>&0', "-", *argv, stdin=terminal.slave,
               env={"PATH": f"{exeat.program.parent}:/usr/bin:/bin", "TERM": "vt100"})
    terminal.type(f"{setup}; show() {{ echo \"<\"\"<$*>\"\">\"; }}; PS1=ready$((1 + 1))\n".encode())
    terminal.read_until(b"ready2")

    def press_tab(line):
        terminal.type(f"exeat {line}\t\x01show \n".encode())
        noise = terminal.read_until(b"<<exeat ")
        assert not re.search(rb"_exeat|_arguments|bash:", noise), noise
        completed = terminal.read_until(b">>").decode()
        terminal.read_until(b"ready2")
        return completed

    return press_tab


def test_every_command_and_flag_completes(commands, complete):
    offers = {(): [command.words[0] for command in commands if len(command.words) == 1]}
    seen = set()
    for command in commands[1:]:
        subcommands = [other.words[1] for other in commands if other.words[:-1] == command.words]
        offers[command.words] = command.flags + subcommands
    for words, names in offers.items():
        # A flag that several commands share is tried with the first.
        for name in [name for name in names if (name, len(words)) not in seen] or names[:1]:
            seen.add((name, len(words)))
            common = os.path.commonprefix([other for other in names if other.startswith(name[:-1])])
            assert complete(" ".join([*words, name[:-1]])).rstrip("=") == " ".join([*words, common])


def test_values_and_operands_complete(exeat, user, complete):
    user.write("team.yaml", "")
    user.mkdir("teal")
    exeat.sandbox("--name", "builder")
    for typed, added in [
        ("run -p hugg", "ingface"), ("run --policy team", ".yaml"),
        ("run --policy=hugg", "ingface"), ("import smok", "escreen"), ("import list team", ".yaml"),
        ("presets hugg", "ingface"), ("log --format oc", "sf"), ("check team.yaml team", ".yaml"),
        ("log team", ".yaml"), ("log verify --key team", ".yaml"), ("run --workspace te", "al"),
        ("stop bui", "lder"), ("stop -t 5s bui", "lder"), ("answer builder 1 on", "ce"),
        ("run -a ok.test:22 -- whoam", "i"), ("run -q whoam", "i"), ("exec builder -- whoam", "i"),
        ("run -a ok.test:22 -- cat team", ".yaml"), ("run cat --ephemer", ""),
        ("run --allow team", ""),
    ]:
        assert complete(typed).rstrip("/") == typed + added


def test_each_command_has_a_man_page_with_all_of_its_help(commands):
    for command in commands:
        name = command.name.replace(" ", "-")
        source = subprocess.run(
            ["awk", "-v", f"page={name}", "-f", TOP / "deploy/man/page.awk", reference.REFERENCE],
            check=True, capture_output=True).stdout
        shown = subprocess.run(["groff", "-man", "-Tascii", "-P-cbou", "-rLL=1000n", "-ww"],
                               input=source, check=True, capture_output=True)
        assert shown.stderr == b""
        page = " ".join(shown.stdout.decode().split())
        assert f"NAME {name} - " in page
        for line in command.help.replace("`", "").removeprefix("Usage:").splitlines():
            listed = re.sub(r"^  ([a-z]+)  ", r"exeat-\1(1) ", line)
            if not line.endswith(":") and "--help " not in line:
                assert " ".join(listed.split()) in page, f"{name}; run ./dev reference"
