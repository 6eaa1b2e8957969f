"""HIP's API, through programs that check their own results."""

import shutil
import subprocess

import pytest
from hip.building import SOURCES, TARGETS, command_for, finish, play, program

from wavetank.binary import compile_source
from wavetank.hip.calls import ENTRIES
from wavetank.hip.entries import exports
from wavetank.hip.library import SONAMES, library_folder

# Several share a process, to save its start.
ON_EVERY_TARGET = {
    "devices": "properties occupancy",
    "launches": "arguments bad_launches symbols cooperative_launch",
}
ON_ONE_TARGET = {
    "errors": "last_error bad_handles_and_pointers reading_to_the_end_of_the_page",
    "memory": "copies boxes fills kinds_of_memory stream_ordered_memory many_allocations",
    "streams": "events_order_streams null_stream_waits_for_blocking_streams callbacks",
    "concurrency": "kernels_run_beside_the_host_and_each_other threads",
    "graphs": "capture_and_replay built_graph bad_captures",
    "heap": "device_malloc",
    "fork": "forking",
}
CASES = [(topic, target) for topic in ON_EVERY_TARGET for target in TARGETS]
CASES += [(topic, TARGETS[0]) for topic in ON_ONE_TARGET]


@pytest.mark.parametrize(("topic", "target"), CASES)
def test_scenarios(topic, target):
    done = play(*(ON_EVERY_TARGET | ON_ONE_TARGET)[topic].split(), target=target)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize("target", TARGETS)
def test_modules_and_grids_that_are_not_whole_workgroups(target, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/module.hsaco").write_bytes(compile_source(SOURCES / "module.cl", target))
    done = play("modules", target=target, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize("target", TARGETS)
def test_device_printf_keeps_its_place_in_the_programs_output(target):
    done = play("printing", target=target)
    assert (done.returncode, done.stdout) == (0, "before\ngroup 0 of 2.0\nafter\n" + "group 0 of 2.0\n" * 2)


@pytest.mark.parametrize("major", [6, 7])
def test_a_program_gets_the_version_that_it_was_linked_with(major, tmp_path):
    program("scenarios")
    (tmp_path / "main.c").write_text(
        "int hipRuntimeGetVersion(int *); int main() { int v; hipRuntimeGetVersion(&v); return v / 10000000; }"
    )
    # Linking needs the library too, and finds it under exec.
    script = f"clang-22 main.c -l:libamdhip64.so.{major} && ./a.out"
    assert finish([*command_for()[:-1], "sh", "-c", script], cwd=tmp_path).returncode == major


def test_every_symbol_is_exported_with_its_version():
    if not shutil.which("llvm-nm-22"):
        pytest.skip("llvm-nm-22 is not installed")
    assert {entry.name for entry in ENTRIES} - set(exports()) == {"register_managed", "unregister_binary"}
    with library_folder() as folder:
        for soname in SONAMES:
            listing = subprocess.check_output(["llvm-nm-22", "-Dj", "--defined-only", folder / soname], text=True)
            assert {f"{name}@@{version}" for name, version in exports().items()} <= set(listing.split())
