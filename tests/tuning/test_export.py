"""wavetank export, with a mock of hipBLASLt's files. tests/rocm/test_export.py has the real library load its output."""

import json
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import msgpack
import numpy as np
import pytest
from cli.commands import refusal, wavetank
from hip.building import hip_files
from tuning.folders import contents, in_this_process, own_row

import wavetank as wt
from wavetank.codegen.hipblaslt.epilogue import RunTimeEpilogue
from wavetank.codegen.hipblaslt.kernel import HipblasltKernel
from wavetank.codegen.hipblaslt.signature import signature_of
from wavetank.codegen.parts.split_k import Shares
from wavetank.codegen.solution.selection_table import Choice, Entry, table_text
from wavetank.support import pools
from wavetank.tuning.hipblaslt import winners

SMALL = {"MatrixInstruction": [16, 16, 16, 1, 1, 1, 1, 1, 1], "DepthU": 16}
COLUMNS = {"a_order": "row", "b_order": "column", "out_order": "column"}
# The fields of a solution in Debian's hipBLASLt 7.1.1.
FIELDS = {
    "problemType": """operationIdentifier transA transB computeInputType aType bType cType dType eType computeType
        useBeta useBias biasSrcWhiteList useE useScaleAB useScaleCD useScaleAlphaVec biasDataTypeWhiteList
        highPrecisionAccumulate useInitialStridesAB useInitialStridesCD stridedBatched groupedGemm useGradient
        activationType activationArgLength activationComputeDataType activationNoGuard sparse f32XdlMathOp
        supportDeviceUserArguments outputAmaxD swizzleTensorA swizzleTensorB""",
    "sizeMapping": """waveNum workGroup macroTile threadTile matrixInstruction grvwA grvwB gwvwC gwvwD depthU staggerU
        staggerUMapping globalSplitUPGR globalSplitU staggerStrideShift workGroupMapping packBatchDims magicDivAlg
        streamK streamKAtomic sourceKernel globalAccumulation workspaceSizePerElemC workspaceSizePerElemBias
        activationFused CustomKernelName workGroupMappingXCC workGroupMappingXCCGroup globalSplitUCoalesced CUOccupancy
        PrefetchGlobalRead globalSplitUWorkGroupMappingRoundRobin MathClocksUnrolledLoop synchronizerSizePerWG
        nonTemporalA nonTemporalB""",
    "internalArgsSupport": """version gsu wgm staggerU useUniversalArgs""",
}


def install(version, rows=("its own",)):
    hip_files()
    (kernels := Path("rocm/lib/hipblaslt/library")).mkdir(parents=True, exist_ok=True)
    source = f"int hipblasLtGetVersion(void *handle, int *version) {{ *version = {version}; return 0; }}"
    build = ["clang-22", "-O1", "-shared", "-fPIC", "-nostdlib", "-xc", "-", "-o", "rocm/lib/libhipblaslt.so.1"]
    subprocess.run(build, input=source, text=True, check=True, timeout=60)
    own = {"index": 7} | {part: dict.fromkeys(names.split()) for part, names in FIELDS.items()}
    for name, document in {
        "TensileLiteLibrary_lazy_Mapping": {0: "Own"},
        "Own": {"solutions": [own]},
        "TensileLibrary_lazy_gfx942": {"library": {"type": "Hardware", "rows": rows}},
    }.items():
        (kernels / f"{name}.dat").write_bytes(msgpack.packb(document))


def write_table(*problems, params=SMALL, target="gfx942"):
    entries = [Entry.of(each, [Choice("", params, 1.0)]) for each in problems]
    Path("selection.json").write_bytes(table_text({target: entries}))


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pools, "processes", in_this_process)
    install(100100)
    write_table(wt.Gemm(m=20, n=24, k=64, **COLUMNS))


def export(options="-o out", status=0, source="."):
    line = f"export {source} --for hipblaslt --rocm rocm {options}"
    return refusal(line, status) if status else wavetank(line)


def test_winners_go_before_a_copy_of_its_own_kernels_and_the_rest_are_named():
    gemm = {"m": 20, "n": 24, "k": 64, **COLUMNS}
    fp8 = {"a_type": "fp8_fnuz", "b_type": "fp8_fnuz"}
    reasons = {
        wt.Conv(x_shape=(1, 8, 4, 4), w_shape=(8, 8, 1, 1)): "only plain and batched GEMMs",
        wt.GroupedGemm([wt.Gemm(**gemm)]): "only plain and batched GEMMs",
        wt.Gemm(**gemm, bias_type="f16", bias_along="n"): "a bias across the direction",
        wt.Gemm(**gemm, bias_type="bf16", bias_along="m"): "a bias of bf16 with these types",
        wt.Gemm(**gemm, c_order="row"): "in different orders",
        wt.Gemm(**gemm, **fp8, scale_a_block=(1, 32), scale_b_block=(32, 8)): "scales in blocks",
        wt.Gemm(**gemm, **fp8, scale_a_block=(1, 0), scale_b_block=(0, 0)): "both scalars, or both vectors",
        wt.Gemm(**gemm, a_type="i8", b_type="i8", out_type="i8"): "an i8 result with a float alpha",
        wt.Gemm(**gemm, b_type="bf16"): "narrower inputs that are multiplied as f32",
        wt.Gemm(**gemm, a_type="f32", b_type="f32", compute_type="xf32"): "xf32 with a C or a D that is not f32",
        wt.Gemm(**gemm, b_type="fp8_fnuz", compute_type="fp8_fnuz"): "narrowed to the other's type",
        wt.Gemm(**gemm, **fp8, scale_b_block=(0, 1)): "a vector scale of B with none of A",
    }
    write_table(wt.Gemm(**gemm), *reasons, params=SMALL | {"GlobalSplitU": 2})
    before, document = contents(Path("rocm")), export("-o out --handle-per-stream --json").json
    assert [each["solution_index"] for each in document["exported"]] == [8] and contents(Path("rocm")) == before
    assert all(wanted in each["reason"] for each, wanted in zip(document["skipped"], reasons.values(), strict=True))
    rows = msgpack.unpackb(Path("out/TensileLibrary_lazy_gfx942.dat").read_bytes())["library"]["rows"]
    assert (
        rows[1:] == ["its own"]
        and Path("out/Own.dat").read_bytes() == before[Path("rocm/lib/hipblaslt/library/Own.dat")]
    )
    assert document["exported"][0]["workspace_bytes"] and not document["exported"][0]["unsplit"]
    assert document["exported"][0]["kernel"] in wt.load(f"out/{rows[0]['library']['rows'][0]['library']['value']}.co")


def test_a_table_of_version_1_replaces_an_earlier_export_unless_that_fails():
    export()
    before = contents(Path())
    with mock.patch.object(shutil, "copyfile", side_effect=OSError(28, "No space left on device")):
        assert "out: No space left on device" in export(status=2)
    with mock.patch.object(RunTimeEpilogue, "_add_bias"):
        assert "failed verification: for f16 TN 19x21x40, 2 batches, f32 bias" in export(status=1)
    assert contents(Path()) == before and sorted(each.name for each in Path().iterdir()) == [
        "out",
        "rocm",
        "selection.json",
    ]
    output = export(source=Path(__file__).parents[1] / "formats/selection-1.json").output
    assert "gfx942: f16 TN 32x16x64, f16 bias, relu\n  verified, with no findings: solution 8\n" in output
    assert "32x16x64" in json.loads(Path("out/wavetank-export.json").read_text())["exported"][0]["problem"]


@pytest.mark.parametrize("split", [{"StreamK": 3}, {"GlobalSplitU": 2}])
def test_a_split_that_shares_no_tile_asks_for_no_workspace(split):
    kernels = [
        HipblasltKernel(signature_of(wt.Gemm(m=32, n=32, k=k, **COLUMNS)), "gfx942", SMALL | split) for k in (16, 64)
    ]
    assert [bool(each.workspace_bytes) for each in kernels] == [False, True]


def test_by_default_no_kernel_uses_the_counters_that_a_handles_streams_share():
    split, whole = (Choice("", SMALL | each, 1.0) for each in ({"StreamK": 3}, {"GlobalSplitU": 1}))
    kernels = {20: [split, whole], 21: [split], 22: [whole, split]}
    entries = [Entry.of(wt.Gemm(m=m, n=24, k=4096, **COLUMNS), each) for m, each in kernels.items()]
    Path("selection.json").write_bytes(table_text({"gfx942": entries}))
    with mock.patch.object(winners, "_verify"):
        output = export().output
    assert "the generator's untimed choice since the better ones split K, which needs --handle-per-stream" in output
    exported = json.loads(Path("out/wavetank-export.json").read_text())["exported"]
    found = [(each["rank"], each["unsplit"], each["workspace_bytes"]) for each in exported]
    assert found == [(1, True, 0), (None, True, 0), (0, False, 0)]


class Reporting(HipblasltKernel):
    """It stores what its prologue worked out, and ends."""

    def _interface(self, code, solution):
        operands, arguments = super()._interface(code, solution)
        with code.scope():
            out, (offset, value) = arguments.load(code, "out"), code.vectors("Report", 2)
            for number, name in enumerate(Shares._fields):
                code.op("v_mov_b32", offset, 4 * number)
                code.op("v_mov_b32", value, arguments.load(code, name))
                code.op("global_store_dword", offset, value, out)
        code.op("s_endpgm")
        return operands, arguments


@pytest.mark.parametrize(("m", "n", "k"), [(20, 24, 1000), (210, 300, 97), (1000, 1100, 40)])
@pytest.mark.parametrize("split", [{"StreamK": 1}, {"StreamK": 3}, {"GlobalSplitU": 5}])
def test_an_exported_kernel_shares_out_k_as_the_one_that_was_tuned(split, m, n, k):
    problem = wt.Gemm(m=m, n=n, k=k, out_type="f32", **COLUMNS)
    tuned = wt.generate(problem, "gfx1201", SMALL | split).description()
    kernel, out = Reporting(signature_of(problem), "gfx1201", tuned["params"]), np.zeros((m, n), np.float32, "F")
    kernel.launch(np.zeros((m, k), np.float16), np.zeros((k, n), np.float16, "F"), out)
    assert out[:4, 0].view(np.uint32).tolist() == [tuned["dispatches"][0][name] for name in Shares._fields]
    assert kernel.workspace_bytes >= tuned["workspace_bytes"] > 0


INTEGERS = ["Int8", "Int8", "Int32", "Int32", "Int8"]
FP8 = ["Float8_fnuz", "Float8_fnuz", "Half", "Half", "Float8_fnuz"]


@pytest.mark.parametrize(
    ("rows", "reasons", "scales"),
    [
        ([own_row(INTEGERS, "Int32"), own_row(FP8, scales="Scalar")], [], "Scalar"),
        ([own_row(INTEGERS, "Float"), own_row(INTEGERS, "Int32"), own_row(FP8)], ["it now computes", "B alone"], ""),
        ([own_row(FP8, scales="Scalar", indices="Ailk_Bljk")], ["it now refuses", "B alone"], ""),
    ],
)
def test_a_winner_gets_a_call_that_hipblaslt_misreads_only_if_its_own_kernels_do(rows, reasons, scales):
    install(100100, rows)
    gemm, fp8 = {"m": 20, "n": 24, "k": 64, **COLUMNS}, {"a_type": "fp8_fnuz", "b_type": "fp8_fnuz"}
    integers = wt.Gemm(**gemm, a_type="i8", b_type="i8", out_type="i32")
    write_table(wt.Gemm(**gemm, **fp8), integers, wt.Gemm(**gemm, **fp8, scale_a_block=(0, 0)), params={})
    with mock.patch.object(winners, "_verify"):
        skipped = export("-o out --json").json["skipped"]
    assert all(wanted in each["reason"] for each, wanted in zip(skipped, reasons, strict=True))
    ours = msgpack.unpackb(Path("out/TensileLibrary_lazy_gfx942.dat").read_bytes())["library"]["rows"][0]["library"]
    conditions = [each for row in ours["rows"] for each in row["predicate"]["value"]]
    assert {each["value"] for each in conditions if each["type"] == "UseScaleAB"} == {"", scales}


def test_refusals():
    Path("mine").mkdir()
    Path("mine/notes").touch()
    before = contents(Path())
    assert "it has notes, which no export wrote" in export("-o mine", 2)
    for folder in ("rocm", "rocm/lib/hipblaslt/library", "rocm/lib/hipblaslt/library/new"):
        assert "which is never changed" in export(f"-o {folder}", 2)
    assert "Not a directory" in export("-o selection.json", 2)
    assert "there is no libhipblaslt.so" in export("-o out --rocm mine", 2)
    assert "selection.json" in export(status=2, source="mine")
    assert "'rocblas' is not one of 'hipblaslt'" in export("-o out --for rocblas", 2)
    assert contents(Path()) == before
    install(100202)
    assert "not from the release of hipBLASLt 1.2.2: its solutions differ in useSFC" in export(status=2)
    write_table(wt.Gemm(m=20, n=24, k=64), target="gfx950")
    assert "has nothing to export\n  gfx950: f16 NN 20x24x64, row-major: this hipBLASLt was not built" in export(
        status=2
    )
    install(1201)
    assert "has hipBLASLt 0.12.1. Its kernel ABI changes between versions, and only that of 1.1.0" in export(status=2)
    assert not Path("out").exists()
