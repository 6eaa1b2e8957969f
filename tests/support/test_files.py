"""The one writer of users' files."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from wavetank import InputError
from wavetank.support import file_kinds as kinds
from wavetank.support.files import Output, check_output, open_output, write_file, write_files

FORMATS = Path(__file__).parents[1] / "formats"
PROFILE = (FORMATS / "profile-1.json").read_bytes()
KINDS = [each for each in vars(kinds).values() if isinstance(each, kinds.FileKind)]
SAMPLES = [
    ("profile.json", PROFILE, kinds.PROFILE),
    ("cut-short.json", PROFILE[: len(PROFILE) // 2], kinds.PROFILE),
    ("selection.json", (FORMATS / "selection-1.json").read_bytes(), kinds.SELECTION_TABLE),
    ("code.s", (FORMATS / "dump-1" / "code.hsaco").read_bytes(), kinds.CODE_OBJECT),
    ("lines.txt", b'{"format": 1, "dispatch": 1, "kernel": "k"}\n' * 2, kinds.THROUGHPUT),
    ("out.txt", b"k:\n  s_endpgm\n", kinds.ASSEMBLY),
    ("out.s", b"; nothing yet\n", kinds.ASSEMBLY),
    ("dispatch.json", (FORMATS / "dump-1" / "dispatch.json").read_bytes(), None),
    ("package.json", b'{"name": "x", "settings": {"format": 1, "product": 2, "exact": 3}}', None),
    ("index.html", b"<!doctype html><title>Mine</title>", None),
    ("k.hip", b'asm(R"(\n  s_nop 0\n)");', None),
    ("notes.txt", b"s_max = 3\nMy notes", None),
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("name", "content", "own"), SAMPLES, ids=[each[0] for each in SAMPLES])
def test_a_file_is_replaced_only_by_its_own_kind(name, content, own):
    path = Path(name)
    for kind in KINDS:
        path.write_bytes(content)
        if kind is own:
            write_file(path, kind, "new")
        else:
            with pytest.raises(InputError, match=f"{name}: will not be replaced"):
                write_file(path, kind, "new")
        assert path.read_bytes() == (b"new" if kind is own else content)


def test_an_empty_file_is_replaced_unless_it_is_an_input():
    Path("a").touch()
    os.link("a", "b")
    with pytest.raises(InputError, match="an input"):
        check_output(Path("a"), kinds.PROFILE, ["absent", "b"])
    write_file(Path("a"), kinds.PROFILE, "new")
    assert Path("a").read_text() == "new"


def test_a_failure_leaves_every_file_as_it_was():
    def fill_the_disk(file):
        file.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    Path("a.s").write_text("old")
    with pytest.raises(InputError, match=r"b\.s: No space"):
        write_files([Output(Path("a.s"), kinds.ASSEMBLY, "new"), Output(Path("b.s"), kinds.ASSEMBLY, fill_the_disk)])
    with pytest.raises(KeyboardInterrupt), open_output(Path("a.s"), kinds.ASSEMBLY) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"a.s": "old"}


def test_links_and_permissions():
    Path("link.s").symlink_to("a.s")
    Path("plain").touch()
    write_file(Path("link.s"), kinds.ASSEMBLY, "first")
    assert Path("a.s").stat().st_mode == Path("plain").stat().st_mode
    Path("a.s").chmod(0o600)
    with open_output(Path("link.s"), kinds.ASSEMBLY) as file:
        file.write(b"second")
    assert (Path("a.s").read_text(), Path("a.s").stat().st_mode & 0o777) == ("second", 0o600)
    Path("a.s").chmod(0o400)
    Path("loop").symlink_to("loop")
    for name in ("link.s", "loop", ".", "absent/a.s", "plain/a.s"):
        with pytest.raises(InputError, match="cannot be written"):
            write_file(Path(name), kinds.ASSEMBLY, "third")


def test_a_pipe_is_written_to():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_file(Path("pipe"), kinds.ASSEMBLY, "text")
        assert reader.read() == b"text"


def test_standard_output_keeps_its_place_in_a_redirected_file():
    program = """from pathlib import Path
from wavetank.support import file_kinds, files
print("two")
files.write_file(Path("/dev/stdout"), file_kinds.PROFILE, "three\\n")
print("four")"""
    Path("log").write_text("one\n")
    with open("log", "a") as log:
        subprocess.run([sys.executable, "-c", program], stdout=log, check=True)
    assert Path("log").read_text().split() == ["one", "two", "three", "four"]
