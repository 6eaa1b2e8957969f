"""HIP's API, through programs that check their own results."""

import shutil
import subprocess

import pytest
from hip.building import PRINTED, SOURCES, TARGETS, command_for, finish, play, program

from wavetank.hip.entries import exports
from wavetank.hip.entry_point import ENTRIES
from wavetank.hip.shim.build import SONAMES, library_folder
from wavetank.toolchain.compiler import compile_source

# Scenarios share a process, to save its start. One that fails prints its file and line.
ON_EVERY_TARGET = """properties occupancy arguments bad_launches symbols cooperative_launch_too_large
    cooperative_launch modules printing"""
ON_ONE_TARGET = {
    "errors and memory": """last_error bad_handles_and_pointers reading_to_the_end_of_the_page
        copies boxes fills kinds_of_memory stream_ordered_memory many_allocations""",
    "streams and graphs": """events_order_streams null_stream_waits_for_blocking_streams callbacks
        per_thread_callback_waits_for_no_other_stream calls_for_which_hip_does_not_wait branches_run_side_by_side
        kernels_run_beside_the_host_and_each_other threads capture_and_replay built_graph bad_captures""",
    "heap and fork": "device_malloc forking",
    "registered memory": """registered_kinds registered_neighbours registered_atomics
        registering_beside_a_busy_thread forking_while_a_kernel_uses_the_stack freeing_before_unregistering""",
}


@pytest.mark.parametrize("topic", ON_ONE_TARGET)
def test_scenarios(topic):
    done = play(*ON_ONE_TARGET[topic].split())
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize("target", TARGETS)
def test_launches_modules_and_printf_in_its_place_in_the_programs_output(target, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/module.hsaco").write_bytes(compile_source(SOURCES / "module.cl", target))
    done = play(*ON_EVERY_TARGET.split(), target=target, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (0, PRINTED, "")


@pytest.mark.parametrize(("major", "last_error"), [(6, 0), (7, 101)])  # only HIP 7 keeps one past a success
def test_a_program_gets_the_version_that_it_was_linked_with(major, last_error, tmp_path):
    program("scenarios")
    (tmp_path / "main.c").write_text(
        "int hipRuntimeGetVersion(int *), hipSetDevice(int), hipGetLastError(void);"
        "int main() { int v; hipSetDevice(9); hipRuntimeGetVersion(&v); return v / 10000000 + hipGetLastError(); }"
    )
    # Linking needs the library too, and finds it under exec.
    script = f"clang-22 main.c -l:libamdhip64.so.{major} && ./a.out"
    assert finish([*command_for()[:-1], "sh", "-c", script], cwd=tmp_path).returncode == major + last_error


def test_every_symbol_is_exported_with_its_version():
    if not shutil.which("llvm-nm-22"):
        pytest.skip("llvm-nm-22 is not installed")
    internal = {"register_managed", "unregister_binary", "before_fork", "after_fork", "end_program", "hand_over"}
    internal.add("permit_posts")
    assert {entry.name for entry in ENTRIES} - set(exports()) == internal
    with library_folder() as folder:
        for soname in SONAMES:
            listing = subprocess.check_output(["llvm-nm-22", "-Dj", "--defined-only", folder / soname], text=True)
            assert {f"{name}@@{version}" for name, version in exports().items()} <= set(listing.split())
