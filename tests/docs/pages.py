"""Follows a page of the manual as a reader would, in one shell with no compiler on its PATH.

A fenced block's first line says what is done with it:

    ```console       Each `$ command` is run, and must print the lines below it, on either stream. `...` stands for
                     any text within a line, and alone for any lines. It must exit with 0, unless `$ echo $?` is next.
    ```python        It is run as a script. A ```text block straight after it is what it must print.
    ```diff FILE     The edit is made to the file.
    ```LANG FILE     It must be a piece of the file, in which `...` again stands for what is left out.
    ```sh            Installing, and `make`, which cannot be run from inside `make test`.

The shell starts in a folder with a copy of examples/, and files are named from wherever it has got to.
"""

import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
_UTILITIES = ("cat", "cp", "diff", "grep", "head", "ls", "tail")
_END = "\x1e"


@dataclass
class Block:
    language: str
    file: str | None
    text: str


def blocks_of(text):
    found = re.findall(r"^```(\w*) ?(\S*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    assert 2 * len(found) == len(re.findall("^ *```", text, re.MULTILINE)), "a block is indented, or not closed"
    return [Block(language, file or None, body) for language, file, body in found]


def pattern_of(shown):
    lines = [line.rstrip() for line in shown.splitlines()]
    return "".join(
        r"(?:.*\n)*?" if line.strip() == "..." else ".*".join(map(re.escape, line.split("..."))) + r" *\n"
        for line in lines
    )


class Reader:
    def __init__(self, folder, environment):
        shutil.copytree(ROOT / "examples", folder / "examples")
        programs = folder / ".bin"
        programs.mkdir()
        for name, words in {"python": "", "pytest": "-m pytest", "wavetank": "-m wavetank"}.items():
            (programs / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {words} "$@"\n')
            (programs / name).chmod(0o755)
        for name in _UTILITIES:
            (programs / name).symlink_to(shutil.which(name))
        self._shell = subprocess.Popen(
            [shutil.which("bash")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env={**environment, "PATH": str(programs)},
            text=True,
        )
        self._status = 0

    def close(self):
        self._shell.kill()
        self._shell.communicate()

    def follow(self, blocks):
        for block, after in zip(blocks, [*blocks[1:], None], strict=True):
            if block.file and block.language == "diff":
                self._edit(self._path(block.file), block.text)
            elif block.file:
                is_there = re.search(f"(?m)^{pattern_of(block.text)}", self._path(block.file).read_text())
                assert is_there, f"{block.file} does not have:\n{block.text}"
            elif block.language == "console":
                self._converse(block.text)
            elif block.language == "python":
                shown = after.text if after and (after.language, after.file) == ("text", None) else ""
                self._expect(f"python -c {shlex.quote(block.text)}", shown)
            elif block.language == "text":
                assert blocks[blocks.index(block) - 1].language == "python", f"nothing prints:\n{block.text}"
            else:
                assert block.language == "sh", f"nothing would test this block:\n{block.text}"

    def _converse(self, text):
        before, *parts = re.split(r"^\$ ((?:.*\\\n)*.*)\n", text, flags=re.MULTILINE)
        assert not before, f"no command prints:\n{before}"
        commands = parts[::2]
        for command, shown, following in zip(commands, parts[1::2], [*commands[1:], None], strict=True):
            self._expect(command, shown, may_fail=following == "echo $?")

    def _expect(self, command, shown, may_fail=False):
        printed = self._run(command)
        assert may_fail or not self._status, f"$ {command}\nexited with {self._status}:\n{printed}"
        assert re.fullmatch(pattern_of(shown), printed), f"$ {command}\nprinted:\n{printed}\nand not:\n{shown}"

    def _run(self, command):
        print(
            f'(exit {self._status}); {{ {command}\n}} </dev/null; echo "{_END}$?"', file=self._shell.stdin, flush=True
        )
        printed = ""
        while _END not in printed:
            line = self._shell.stdout.readline()
            assert line, f"the shell ended at: {command}\n{printed}"
            printed += line
        printed, status = printed.split(_END)
        self._status = int(status)
        return printed

    def _path(self, name):
        return Path(self._run("pwd").rstrip("\n"), name)

    def _edit(self, path, diff):
        for hunk in re.split(r"^@@.*\n", diff, flags=re.MULTILINE):
            lines = [line.ljust(1) for line in hunk.splitlines()]
            old, new = ("".join(f"{line[1:]}\n" for line in lines if line[0] != sign) for sign in "+-")
            assert path.read_text().count(old) == 1, f"{path.name} must have this once:\n{old}"
            path.write_text(path.read_text().replace(old, new))
