"""The C++ header of --emit, in a program that is compiled and run."""

import json
import subprocess
from pathlib import Path

import numpy as np
from cli.commands import wavetank
from hip.building import EXEC, finish, hip_files

import wavetank as wt
from wavetank.codegen.kernel import files_of
from wavetank.hip.shim.build import library_folder

SMALL = "--target gfx942 --no-run --json --param MatrixInstruction=16,16,4,1,1,1,1,1,1 --param DepthU=16"
GEMM = f"gemm {SMALL} -m 400 -n 330 -k 700 -r f32_r --transA T --bias_vector"
LINES = {
    "two_dispatches": f"{GEMM} --param GlobalSplitU=3",
    "stream_k": f"{GEMM} --param StreamK=3",
    "conv": f"conv conv {SMALL} -n 1 -c 32 -H 5 -W 5 -k 8 -y 3 -x 3 -F 1 --param GlobalSplitU=2 -b 1",
}
TILE = {"MatrixInstruction": [16, 16, 16, 1, 1, 1, 1, 2, 2], "DepthU": 16}
SPLITS = {
    "ways": {"GlobalSplitU": 5, "GlobalSplitUAlgorithm": "MultipleBufferSingleKernel"},
    "all_streamed": {"StreamK": 1},
    "last_streamed": {"StreamK": 3},
}


def test_a_program_launches_what_is_emitted(tmp_path):
    include = hip_files() / "include"
    for stem, line in LINES.items():
        document = wavetank(f"{line} --emit {tmp_path}/new").json
        written = [Path(each) for each in document.get("kernels", [document])[0]["written"]]
        assert [each.suffix for each in written] == [".s", ".hsaco", ".json", ".hpp"]
        for each in written:
            each.rename(tmp_path / f"{stem}{each.suffix}")
    types = dict.fromkeys(("a_type", "b_type", "out_type"), "f32")
    fp8 = {"a_type": "fp8_fnuz", "b_type": "fp8_fnuz", "out_type": "f32", "b_order": "column", "has_scale_out": True}
    problems = {
        "scaled": wt.Gemm(m=16, n=16, k=16, **types, scale_a_block=(1, 0), scale_b_block=(0, 1)),
        "resized": wt.Gemm(m=15, n=16, k=16, **types, scale_a_block=(1, 0), scale_b_block=(0, 1)),
        "blocks": wt.Gemm(m=16, n=128, k=128, **fp8, scale_a_block=(1, 128), scale_b_block=(128, 128)),
        "grouped": wt.GroupedGemm([wt.Gemm(m=m, n=16, k=16, **types, activation="clamp") for m in (9, 20)]),
    }
    kernels = {stem: wt.generate(problem, "gfx942") for stem, problem in problems.items()}
    kernels |= {stem: wt.generate(wt.Gemm(m=16, n=16, k=16), "gfx942", TILE | each) for stem, each in SPLITS.items()}
    for stem, kernel in kernels.items():
        for name, data in files_of(kernel).items():
            (tmp_path / f"{stem}{Path(name).suffix}").write_bytes(data)
    first, second = (json.loads((tmp_path / f"{stem}.json").read_text()) for stem in ("two_dispatches", "stream_k"))
    assert first["name"] in wt.compile(tmp_path / "two_dispatches.s", "gfx942") and len(first["dispatches"]) == 2

    with library_folder() as library:
        build = [
            "clang++-22",
            Path(__file__).with_name("uses_headers.cpp"),
            "-std=c++17",
            "-Wall",
            "-Wextra",
            "-Werror",
        ]
        build += ["-D__HIP_PLATFORM_AMD__", "-isystem", include, f"-I{tmp_path}", f"-L{library}", "-lamdhip64"]
        subprocess.run([*build, "-o", tmp_path / "program"], check=True, timeout=300)
    done = finish([*EXEC, "--target", "gfx942", "--", tmp_path / "program"], cwd=tmp_path)
    sizes = f"{first['workspace_bytes']} {second['workspace_bytes']} {second['synchronizer_bytes']}"
    assert (done.returncode, done.stderr, done.stdout.partition("\n")[0]) == (0, "", sizes), done.stdout

    # The header shares out K by its own copy of the rule.
    plans = np.loadtxt(done.stdout.splitlines()[1:], int).reshape(len(SPLITS), 300, 10).tolist()
    for stem, rows in zip(SPLITS, plans, strict=True):
        for m, n, k, batches, *found in rows:
            (shares,), *memory = kernels[stem]._dispatches({"m": m, "n": n, "k": k, "batches": batches})
            assert found == [*shares.values(), *memory], (stem, m, n, k, batches)
