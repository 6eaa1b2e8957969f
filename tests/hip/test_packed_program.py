"""A program whose code objects have been moved to kpack archives."""

import os
import shutil

import pytest
from binary.samples import build, kpack, kpack_marker
from hip.building import EXEC, finish

# As ROCm's packaging leaves it: each translation unit's wrapper has the same marker, and its own index.
PROGRAM = r"""
#include <stdio.h>
#include <stdlib.h>
typedef struct { unsigned x, y, z; } dim3;
void *__hipRegisterFatBinary(const void *);
void __hipRegisterFunction(void *, const void *, const char *);
int hipMallocManaged(void *, size_t, unsigned), hipDeviceSynchronize(void);
int hipLaunchKernel(const void *, dim3, dim3, void **, size_t, void *);
static const unsigned char marker[] = {MARKER};
static struct { unsigned magic, version; const void *marker; size_t index; } wrappers[] = {
    {0x4B504948, 1, marker, 1}, {0x4B504948, 1, marker, 0}, {0x4B504948, 1, marker, 2}};
static char stubs[3];
int main(int count, char **words) {
  int *out;
  void *arguments[] = {&out};
  dim3 one = {1, 1, 1};
  hipMallocManaged(&out, sizeof *out, 1);
  if (count > 1) setenv("ROCM_KPACK_PATH", words[1], 1);
  for (int i = 0; i < 3; i++) __hipRegisterFunction(__hipRegisterFatBinary(&wrappers[i]), &stubs[i], "k");
  for (int i = 0; i < 3; i++) {
    *out = 0;
    int status = hipLaunchKernel(&stubs[i], one, one, arguments, 0, 0);
    hipDeviceSynchronize();
    printf("%d:%d ", status, *out);
  }
  puts("");
}
"""


def test_each_unit_runs_its_own_code(tmp_path):
    if not shutil.which("cc"):
        pytest.skip("cc is not installed")
    kernel = 'extern "C" __global__ void k(int *out) { *out = %d; }'
    units = {f"bin/app#{index}": {"gfx942": build(kernel % (70 + index), "k.hip", "gfx942")} for index in range(2)}
    for folder in ("bin", ".kpack"):
        (tmp_path / folder).mkdir()
    (tmp_path / "whole.kpack").write_bytes(kpack(units))
    (tmp_path / "cut.kpack").write_bytes(kpack(units)[:-9])
    marker = kpack_marker("bin/app", "../.kpack/app_@GFXARCH@.kpack")
    (tmp_path / "app.c").write_text(PROGRAM.replace("MARKER", ",".join(map(str, marker))))
    script = "cc app.c -lamdhip64 -o bin/app; bin/app; cp whole.kpack .kpack/app_gfx942.kpack; bin/app"
    script += "; bin/app cut.kpack"
    done = finish([*EXEC, "--target", "gfx942", "--", "sh", "-c", script], cwd=tmp_path)
    assert done.stdout.splitlines() == ["209:0 209:0 209:0 ", "0:71 0:70 209:0 ", "200:0 200:0 200:0 "], done.stderr
    missing, absent, damaged = done.stderr.splitlines()
    assert f"{os.path.realpath(tmp_path)}/.kpack/app_gfx942.kpack, which is not there. Install" in missing
    assert "bin/app#2 is not in" in absent
    assert "cut.kpack: the kpack archive's table is damaged" in damaged
