"""Faults, misuse, and the death of either process."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from hip.building import command_for, finish, play, program

from wavetank.cli import app
from wavetank.hip.shim import build


def test_a_fault_is_reported_and_sticks_until_a_reset():
    done = play("fault")
    assert (done.returncode, done.stdout) == (1, "recovered\n")
    assert done.stderr.startswith("wavetank: store_at: a store of 4 bytes")
    assert "4 bytes past the end of the last page of allocation 1, of 40 bytes" in done.stderr
    assert "harness.h:" in done.stderr


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ("use_after_free", "allocation 1, of 40 bytes of device memory, which has been freed"),
        ("unnoticed_fault", "null pointer"),
        ("failed_assertion", "value == 42"),
        ("trap_after_a_message", "complain_and_trap: giving up"),
        ("storing_to_registered_constants", "16 bytes of registered host memory"),
    ],
)
def test_a_fault_fails_a_program_that_succeeds(scenario, words):
    done = play(scenario)
    assert (done.returncode, done.stdout, done.stderr.count(words)) == (1, "", 1)


def test_registered_memory_that_relatives_share_stays_shared():
    done = play("registered_anonymous_shared_memory")
    assert (done.returncode, done.stdout) == (0, "")


def test_under_a_debugger_only_a_program_with_one_thread_can_map_its_memory():
    strace = shutil.which("strace") or pytest.skip("strace is not installed")
    *start, path = command_for()
    done = finish(
        [*start, strace, "-fo", os.devnull, path, "registered_on_one_thread", "registering_beside_a_busy_thread"]
    )
    assert done.stdout.endswith("hipErrorNotSupported\n") and done.stdout.count("\n") == 1
    assert "cannot pause the program's threads" in done.stderr
    assert finish([*start, strace, "-fo", os.devnull, path, "registered_on_one_thread"]).returncode == 0


def test_the_programs_own_failure_comes_before_a_fault():
    assert play("use_after_free", "exit_with_5").returncode == 5


def test_a_callback_may_end_the_program():
    assert play("exit_from_a_callback").returncode == 6


def test_the_instruction_limit_is_a_fault():
    done = play("hang", options=["--max-instructions", 10_000])
    assert done.returncode == 1
    assert "await_flag: the kernel ran past the limit of 10,000 instructions" in done.stderr


@pytest.mark.parametrize(
    ("scenario", "target", "message"),
    [
        ("unsupported", "gfx90a", "hipDestroyTextureObject is not supported"),
        ("bad_module", "gfx90a", "cannot load a module: not an ELF file"),
        ("wrong_target", "gfx942", "the program's code is not built for gfx942"),
    ],
)
def test_an_error_with_a_hidden_cause_is_explained_once(scenario, target, message):
    done = play(scenario, target=target)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", f"wavetank: {message}\n")


def test_a_process_that_has_lost_the_variable_has_no_device():
    script = f"unset WAVETANK_HIP_FOLDER; {program('scenarios')} properties; true"
    done = finish([*command_for()[:-1], "sh", "-c", script])
    assert "hipErrorNoDevice" in done.stdout
    assert "WAVETANK_HIP_FOLDER was unset" in done.stderr


def descendants(process):
    children = [
        int(each) for path in Path(f"/proc/{process}/task").glob("*/children") for each in path.read_text().split()
    ]
    return [each for child in children for each in (child, *descendants(child))]


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@contextmanager
def hanging(*wrapper):
    """Yields wavetank, the program's id and the runtime's. Afterwards, none of the processes may be left."""
    *start, path, scenario = command_for("hang")
    with subprocess.Popen([*start, *wrapper, path, scenario], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as tank:
        try:
            hung, family = int(tank.stdout.readline()), descendants(tank.pid)
            sharers = [each for each in family if "memfd:wavetank" in Path(f"/proc/{each}/maps").read_text()]
            (runtime,) = set(sharers) - {hung}
            yield tank, hung, runtime
            deadline = time.monotonic() + 30
            while any(map(is_running, family)) and time.monotonic() < deadline:
                time.sleep(0.01)
            # Device memory has no name, so it goes with the last process that maps it.
            assert not any(map(is_running, family))
        finally:
            tank.kill()


def test_the_programs_death_ends_wavetank_in_the_same_way():
    with hanging() as (tank, hung, _):
        os.kill(hung, signal.SIGKILL)
        assert tank.wait(30) == -signal.SIGKILL


def test_a_signal_reaches_a_program_that_waits_for_a_kernel():
    with hanging() as (tank, _, _):
        tank.terminate()
        assert (tank.wait(30), tank.stderr.read()) == (-signal.SIGTERM, b"")


def test_the_death_of_wavetank_ends_even_a_grandchild():
    with hanging("sh", "-c", '"$0" "$1"; true') as (tank, _, _):
        tank.kill()


def test_the_death_of_the_runtime_ends_the_program():
    with hanging() as (tank, _, runtime):
        os.kill(runtime, signal.SIGKILL)
        assert tank.wait(30) == 1
        assert b"the emulator has gone" in tank.stderr.read()


def test_other_systems_are_refused(monkeypatch, capsys):
    monkeypatch.setattr("wavetank.cli.exec_command.sys", SimpleNamespace(platform="darwin"))
    assert app(["exec", "--target", "gfx942", "--", "true"], standalone_mode=False) == 2
    assert "only on Linux" in capsys.readouterr().err


@pytest.mark.parametrize("cache", ["damaged", "with space", "file/below"])
def test_the_library_is_whole_whatever_the_cache_is_like(cache, tmp_path, monkeypatch):
    builds = []
    monkeypatch.setattr(
        "wavetank.hip.shim.stubs.build_libraries", lambda names: builds.append(1) or dict.fromkeys(names, b"x")
    )
    monkeypatch.setenv("WAVETANK_CACHE", str(tmp_path / cache))
    (tmp_path / "file").touch()
    for _ in range(2):
        with build.library_folder() as folder:
            assert " " not in str(folder)
            assert (folder / "libamdhip64.so").read_bytes() == b"x"
            if cache == "damaged":
                (folder / build.SONAMES[0]).write_bytes(b"")
    assert len(builds) == (1 if cache == "with space" else 2)
