"""wavetank exec under resource limits, with nowhere to report, and on a damaged cache."""

import json
import os
import resource
import subprocess
from functools import partial
from pathlib import Path

import pytest
from hip.building import command_for, play

from wavetank.hip import build_program
from wavetank.hip.shared_files import all_ones
from wavetank.hip.shim import build
from wavetank.support import disk_cache


def limited(name, value):
    return partial(resource.setrlimit, getattr(resource, f"RLIMIT_{name}"), (value, value))


@pytest.mark.parametrize(("name", "value", "flag"), [("AS", 3 << 30, "-v"), ("FSIZE", 64 << 20, "-f")])
def test_a_limit_makes_the_device_smaller(name, value, flag):
    scenarios = ("arguments", "registered_on_one_thread", "forking", "filling_the_device")
    done = play(*scenarios, options=["--threads", 2], preexec_fn=limited(name, value))
    assert (done.returncode, done.stdout) == (0, "")
    assert f"ulimit {flag} allows {value:,}" in done.stderr


def test_few_descriptors_are_enough():
    done = play("arguments", "registered_on_one_thread", preexec_fn=limited("NOFILE", 20))
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize(("name", "value", "flag"), [("NOFILE", 10, "-n"), ("FSIZE", 1 << 19, "-f")])
def test_a_limit_that_stops_the_program_is_named(name, value, flag):
    done = play("arguments", preexec_fn=limited(name, value))
    assert done.returncode and f"ulimit {flag}" in done.stderr


def fill():
    os.dup2(os.open("/dev/full", os.O_WRONLY), 2)


def break_pipe():
    os.dup2(os.pipe()[1], 2)  # the other end is closed on exec


@pytest.mark.parametrize("spoil", [fill, break_pipe, partial(os.close, 2)], ids=["full", "unread", "closed"])
def test_the_verdict_needs_no_standard_error(spoil):
    command = command_for("unnoticed_fault", options=["--check", "--json", "--checks", "out-of-bounds"])
    done = subprocess.run(command, stdout=subprocess.PIPE, preexec_fn=spoil, timeout=120)
    report = json.loads(done.stdout)
    assert (done.returncode, report["status"], len(report["findings"] + report["errors"])) == (1, 0, 1)


def test_a_refusal_needs_no_standard_error():
    done = play(options=["--json", "--threads", 1025], preexec_fn=fill)
    assert (done.returncode, json.loads(done.stdout)["error"]) == (2, "InputError")


def test_a_closed_stream_does_not_become_a_channel():
    assert play("printing_to_standard_error", preexec_fn=partial(os.closerange, 0, 3)).returncode == 0


def test_a_link_never_sees_a_damaged_cache(tmp_path, monkeypatch):
    found = []

    def link(command, job, output, environment):
        start_up = type(output)(environment["ZIG_GLOBAL_CACHE_DIR"], "o", "1", "crt1.o")
        found.append(start_up.exists() and start_up.read_bytes())
        start_up.parent.mkdir(parents=True, exist_ok=True)
        start_up.write_bytes(b"start-up code")

    monkeypatch.setattr(build_program, "run_tool", link)
    monkeypatch.setenv("WAVETANK_CACHE", str(tmp_path / "cache"))
    for number in range(4):
        build_program._link([], tmp_path / str(number))
        if number == 1:
            (entry,) = (path for path in (tmp_path / "cache").rglob("*") if path.is_file())
            entry.write_bytes(entry.read_bytes().replace(b"start-up", b"shutdown"))
    assert found == [False, b"start-up code"] * 2


@pytest.fixture
def builds(tmp_path, monkeypatch):
    made = []
    monkeypatch.setattr(
        "wavetank.hip.shim.stubs.build_libraries", lambda names: made.append(1) or dict.fromkeys(names, b"x")
    )
    monkeypatch.setenv("WAVETANK_CACHE", str(tmp_path / "cache"))
    return made


def test_a_library_that_others_can_write_is_built_again(builds):
    for _ in range(2):
        with build.library_folder() as folder:
            assert disk_cache.is_private((folder / build.SONAMES[0]).stat())
            (folder / build.SONAMES[0]).chmod(0o664)
    assert len(builds) == 2


def test_a_library_is_not_loaded_from_a_noexec_mount(builds, tmp_path, monkeypatch):
    def mount_of(path):
        return os.statvfs_result([0] * 8 + [os.ST_NOEXEC * path.is_relative_to(tmp_path), 0])

    monkeypatch.setattr(os, "statvfs", mount_of)
    for _ in range(2):
        with build.library_folder() as folder:
            assert not folder.is_relative_to(tmp_path) and (folder / build.SONAMES[0]).read_bytes() == b"x"
    assert len(builds) == 1


def test_the_libraries_are_small():
    with build.library_folder() as folder:
        assert sum(path.stat().st_size for path in folder.glob("*.so*")) < 2 << 20


def test_old_libraries_leave_the_cache(builds):
    for age in range(40):
        os.utime(disk_cache.private_folder("hip", f"{os.uname().machine}-{age}"), (1000 - age, 1000 - age))
    with build.library_folder() as folder:
        kept = {path.name.partition("-")[2] for path in folder.parent.iterdir() if path != folder}
    assert kept == set(map(str, range(31)))


def test_the_shadow_of_a_large_allocation_takes_little_memory():
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

    before, shadow = resident(), all_ones((2 << 30) + 5)
    shadow[7] = 0
    assert resident() - before < 100 << 20
    assert shadow[7 :: 1 << 24].tolist() == [0] + [255] * 127 and shadow[-1] == 255
