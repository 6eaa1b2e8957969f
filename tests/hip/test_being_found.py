"""However a program looks for HIP or for a GPU, it finds the emulator; and one that goes round it is no pass."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hip.building import EXEC, finish

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("clang-22"), reason="these need Linux and clang-22"
)
PROBES = Path(__file__).with_name("probes")


def compile_c(folder, output, text, *flags):
    command = ["clang-22", "-w", "-fPIC", "-xc", "-", "-xnone", *flags, "-o", output]
    subprocess.run(command, input=text, text=True, cwd=folder, check=True)


def run(folder, script, *options, target="gfx90a", **variables):
    command = [*EXEC, "--target", target, *options, "--", "sh", "-c", script]
    return finish(command, cwd=folder, env=os.environ | variables)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A ROCm that is newer than we are, on a machine with no GPU."""
    folder = tmp_path_factory.mktemp("rocm")
    versions = {
        "hip_4.2": "hipGetDeviceCount; hiprtcVersion",
        "hip_6.0": "hipMisplaced",
        "hip_31.4": "hipGetDevice; hipNovel; hipLaunchNovel",
    }
    (folder / "versions").write_text("".join(f"{name} {{ {names}; }};" for name, names in versions.items()))
    text = "".join(f"int {name}() {{ return 100; }}" for names in versions.values() for name in names.split(";"))
    for soname in ("libamdhip64.so", "libamdhip64.so.7"):
        compile_c(folder, soname, text, "-shared", f"-Wl,--version-script=versions,-soname,{soname}")
    return folder


def test_our_library_wins_by_any_name_and_version(installed, tmp_path):
    calls = (
        "int hipGetDeviceCount(), hipGetDevice(), hipNovel(), hipMisplaced(), hipGetLastError() __attribute__((weak));"
    )
    calls += """int probe() {
        int count = 0, device = 1;
        return hipGetDeviceCount(&count) || hipGetDevice(&device) || count != 1 || device ||
               hipNovel() != 801 || hipNovel() != 801 || hipMisplaced() != 801 || hipGetLastError() != 801;
    }"""
    rpath = f"-Wl,-z,now,--disable-new-dtags,-rpath,{installed}"
    compile_c(tmp_path, "plugin.so", calls, "-shared", rpath, installed / "libamdhip64.so")
    paths = [
        "libamdhip64.so",
        installed / "libamdhip64.so",
        installed / "libamdhip64.so.7",
        "/none/libamdhip64-1a2b.so.6",
    ]
    main = """#include <dlfcn.h>
        int main(int count, char **paths) {
            for (int each = 1, n; each < count; each++)
                if (((int (*)(int *))dlsym(dlopen(paths[each], RTLD_NOW), "hipGetDeviceCount"))(&n)) return 10 + each;
            return probe() ? 2 : ((int (*)())dlsym(dlopen("./plugin.so", RTLD_NOW), "probe"))() ? 3 : 0;
        }"""
    compile_c(tmp_path, "main", f"{calls}\n{main}", rpath, installed / "libamdhip64.so.7")
    # Python closes its descriptors in a child, and the folder's name is too long for a socket's address.
    (temporary := tmp_path / ("long" * 30)).mkdir()
    script = f"import subprocess; subprocess.run({['./main', *map(str, paths)]}, check=True)"
    done = run(tmp_path, f'{sys.executable} -c "{script}"', TMPDIR=str(temporary))
    assert done.returncode == 0, done.stderr
    assert done.stderr == "wavetank: hipNovel is not supported\nwavetank: hipMisplaced is not supported\n"
    assert not list(temporary.iterdir())


def test_other_libraries_keep_their_names_and_a_newer_launch_is_no_pass(installed, tmp_path):
    # AMD's builds of RCCL call this, which is not of librocprofiler-sdk, and print the result.
    function = "const char *rocprofiler_register_error_string()"
    compile_c(tmp_path, "libregister.so", f'{function} {{ return "fine"; }}', "-shared")
    main = f"{function}; int puts(), hipLaunchNovel();"
    main += "int main() { hipLaunchNovel(); puts(rocprofiler_register_error_string()); }"
    compile_c(tmp_path, "main", main, tmp_path / "libregister.so", installed / "libamdhip64.so.7")
    done = run(tmp_path, "./main > printed", "--check", "--json")
    assert (tmp_path / "printed").read_text() == "fine\n"
    errors = ["hipLaunchNovel is newer than wavetank, so its launch was not run or checked"]
    assert (done.returncode, json.loads(done.stdout)["errors"]) == (1, errors)


def test_hiprtc_is_passed_on_and_what_is_missing_is_named(installed, tmp_path):
    (rocm := tmp_path / "rocm").mkdir()
    compile_c(rocm, "libhiprtc.so.6", "int hiprtcVersion(int *a, int *b) { *a = 4, *b = 2; return 0; }", "-shared")
    main = "int hiprtcVersion(); int main() { int a = 0, b = 0; return hiprtcVersion(&a, &b) ?: 10 * a + b; }"
    compile_c(tmp_path, "rtc", main, f"-Wl,--enable-new-dtags,-rpath,{rocm}", installed / "libamdhip64.so.7")
    for soname in ("librocblas.so.95", "librocfft.so.0"):
        compile_c(rocm, soname, "int f;", "-shared", f"-Wl,-soname,{soname}")
        compile_c(tmp_path, soname[3:9], "int main() {}", f"-Wl,--no-as-needed,-rpath,{rocm}", rocm / soname)
    script = "./rtc; echo $?; ./rocfft; rm rocm/libhiprtc* rocm/librocblas*; ./rtc; echo $?; ./rocbla"
    done = run(tmp_path, script, ROCM_PATH="")
    found, missing = done.stdout.split()
    assert (found, done.returncode) == ("42", 127)
    assert "librocblas.so.95 was not found: install ROCm's rocblas (on Debian, librocblas95)" in done.stderr
    assert "rocfft" not in done.stderr
    if missing == "11":  # else this machine has AMD's
        assert "hiprtcVersion needs AMD's libhiprtc, which was not found: install" in done.stderr


def test_a_library_may_need_much_static_tls(tmp_path):
    text = '__thread char big[100000] __attribute__((tls_model("initial-exec"))); int first() { return big[0] + 5; }'
    compile_c(tmp_path, "libbig.so", text, "-shared")
    main = "int printf(const char *, ...), first();"
    main += 'int main(int n, char **v) { printf("%d %d [%s] %s", first(), n, v[1], v[2]); }'
    compile_c(tmp_path, "main", main, tmp_path / "libbig.so")
    # This one's is static only because the program names the variable.
    compile_c(tmp_path, "libplain.so", "__thread char big[100000] = {7};", "-shared")
    main = "extern __thread char big[]; int main() { return big[0]; }"
    compile_c(tmp_path, "user", main, tmp_path / "libplain.so")
    done = run(tmp_path, "./main '' last; ./user; echo , $?")
    assert (done.stdout, done.stderr) == ("5 3 [] last, 7\n", "")


@pytest.mark.skipif(not shutil.which("valgrind"), reason="valgrind is not installed")
def test_valgrind_finds_no_fault_in_a_sound_program(tmp_path):
    done = run(tmp_path, "valgrind -q --error-exitcode=9 true")
    assert (done.returncode, done.stderr) == (0, "")


# The MI300X has 304 CUs of four SIMDs, and the RX 7900 XTX has 96 of two.
@pytest.mark.parametrize(
    ("target", "version", "units", "simds", "link"), [("gfx942", 90402, 304, 4, 2), ("gfx1100", 110000, 96, 2, 1)]
)
def test_files_smi_and_commands_agree_with_hip(target, version, units, simds, link, tmp_path):
    done = run(tmp_path, f"{sys.executable} {PROBES / 'look_around.py'}", "--devices", "2", target=target)
    assert (done.returncode, done.stderr) == (0, "")
    seen = json.loads(done.stdout)
    assert len({gpu["bus"] for gpu in seen["hip"]}) == len({gpu["uuid"] for gpu in seen["hip"]}) == 2
    assert seen["kfd"] == seen["rsmi"] == seen["amdsmi"] == seen["hip"]
    assert seen["nodes"] == [[0, 0], [version, units * simds], [version, units * simds]]
    assert seen["link_types"] == [link, link] and seen["temperature_status"] == 2
    assert seen["vendors"] == ["0x1002\n"] * 2
    assert seen["amdgpu-arch"] == seen["offload-arch"] == seen["rocm_agent_enumerator"] == [target] * 2
    assert seen["rocminfo"] == [[target, f"GPU-{gpu['uuid']}", str(units)] for gpu in seen["hip"]]
    assert seen["hipconfig"] == ["amd"]
    assert seen["is_character_device"] and seen["folder_mode"] == 0o700


def test_a_program_that_goes_to_the_driver_is_no_pass(tmp_path):
    text = """#include <fcntl.h>
        #include <sys/ioctl.h>
        int main(int count) { long version; ioctl(open("/dev/kfd", O_RDWR), count > 1 ? 0x80084b01 : 0, &version); }"""
    compile_c(tmp_path, "dynamic", text)
    compile_c(tmp_path, "static", text, "-static")
    compile_c(tmp_path, "harmless", "int main() {}", "-static")
    hip = f"{sys.executable} -c 'import ctypes; ctypes.CDLL(None).hipInit(0)'"

    def errors(done):
        return done.returncode, [error.split(",")[0] for error in json.loads(done.stdout)["errors"]]

    static = "./static is linked statically and names /dev/kfd"
    dynamic = "dynamic went to /dev/kfd and never called HIP"
    assert errors(finish([*EXEC, "--target", "gfx90a", "--json", "--", "./static"], cwd=tmp_path)) == (1, [static])
    text = """#include <unistd.h>
        int main() {
            if (!fork()) execlp("sh", "sh", "-c", "echo $0 $1 > lp", "a", "b", NULL);
            if (!fork()) execle("/bin/sh", "sh", "-c", "echo $A > le", NULL, (char *[]){"A=c", NULL});
            while (syscall(SYS_wait4, -1, 0, 0, 0) > 0) {}
            execl("./listed", "listed", NULL);
        }"""
    compile_c(tmp_path, "launcher", f"#include <sys/syscall.h>\n{text}")
    script = "./harmless; ./static; cp static listed; ./launcher; rm static; ./dynamic"
    status, found = errors(run(tmp_path, script, "--json"))
    assert (status, sorted(found)) == (1, [static.replace("./static", "./listed"), static, dynamic])
    assert [(tmp_path / name).read_text() for name in ("lp", "le")] == ["a b\n", "c\n"]
    assert errors(run(tmp_path, f"cp dynamic look; ./look; ./dynamic drive; {hip}", "--json")) == (1, [dynamic])


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="only root can become another user")
def test_another_user_gets_no_device(tmp_path):
    script = "import ctypes, os; os.setuid(65534); print(ctypes.CDLL(None).hipInit(0))"
    done = run(tmp_path, f"{sys.executable} -c '{script}'")
    assert done.stdout == "100\n" and "another user" in done.stderr


def test_hipcc_stays_where_a_build_found_it(tmp_path):
    if shutil.which("hipcc"):
        pytest.skip("ROCm's own hipcc is used")
    script = "command -v hipcc; $(hipconfig --path)/bin/amdgpu-arch; ls $(hipconfig --path)/include/hip/hip_runtime.h"
    first, second = (run(tmp_path, script, target=each, ROCM_PATH="").stdout.split() for each in ("gfx90a", "gfx950"))
    assert (first[1], second[1]) == ("gfx90a", "gfx950")
    assert first[::2] == second[::2] and all(map(os.path.exists, first[::2])) and len(first) == 3
