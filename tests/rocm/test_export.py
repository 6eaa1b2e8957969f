"""Debian's unmodified hipblaslt-bench, on a library that `wavetank export` wrote."""

import hashlib
import json
import re
import shutil
import sys
from pathlib import Path

import msgpack
import pytest
from cli.commands import wavetank
from tuning.folders import own_row

from tools.rocm_packages import EXPERIMENTAL, HIPBLASLT, SID
from wavetank.tuning.hipblaslt.installation import MAPPING

TARGETS = ("gfx90a", "gfx1151", "gfx1201")
PLAIN = "-m 200 -n 136 -k 264 --transA T"
BATCHED = "-m 72 -n 40 -k 96 --batch_count 3 --transB T -r bf16_r"
SPLIT = "-m 70 -n 40 -k 1000 --batch_count 2"
STREAMED = "-m 150 -n 70 -k 520 --transA T --transB T -r f32_r"
INTEGERS = (
    "-m 64 -n 48 -k 128 --transA T --a_type i8_r --b_type i8_r --c_type i32_r --d_type i32_r --compute_type i32_r"
)
DOUBLES = "-m 40 -n 36 -k 50 -r f64_r --compute_type f64_r"
FP8 = "-m 96 -n 80 -k 128 --transA T --a_type f8_r --b_type bf8_r --c_type bf16_r --d_type bf16_r"
PLAIN_FP8 = FP8.replace("bf8_r", "f8_r")
TO_FP8 = "-m 96 -n 80 -k 128 --transA T -r f8_r --scaleA 1 --scaleB 1 --scaleD 1"
VECTORS = f"{FP8} --scaleA 2 --scaleB 2"
MIXED = "-m 96 -n 80 -k 128 --transA T --a_type f16_r --b_type f8_r --compute_type f32_f16_r"
QUANTIZED = VECTORS.replace("bf8_r", "i8_r").replace("f8_r", "i8_r") + " --compute_type f32_r"
NARROWED = "-m 96 -n 80 -k 128 -r f32_r --compute_type f32_bf16_r --initialization rand_int"
LONG_FP8 = VECTORS.replace("-k 128", "-k 1100")
SKINNY = "-m 130 -n 4 -k 700 --transA T"
ROW_MAJOR = "rocmlir-gen --operation gemm -t f16 -m 56 -n 88 -k 64 --transB"
# Lines, and the parameters that they are tuned with.
SEARCHES = [
    ([PLAIN, BATCHED, INTEGERS, DOUBLES, ROW_MAJOR], "DepthU: [32]"),
    ([f"{PLAIN} --bias_vector --activation_type relu"], "DepthU: [64]"),
    ([SPLIT], "GlobalSplitU: [4]"),
    ([STREAMED], "StreamK: [3]"),
    ([SKINNY], "LocalSplitU: [4]"),
]
ON_GFX1201 = [
    ([FP8, PLAIN_FP8, VECTORS, TO_FP8, MIXED, QUANTIZED, NARROWED], "DepthU: [64]"),
    ([LONG_FP8, f"{VECTORS} --batch_count 2"], "StreamK: [2]"),
]


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    for target in TARGETS:
        for lines, fork in SEARCHES + ON_GFX1201 * (target == "gfx1201"):
            commands = [each if each is ROW_MAJOR else f"hipblaslt-bench {each}" for each in lines]
            (folder / "search.yaml").write_text(f"Commands: {commands}\nForkParameters: [{fork}]")
            wavetank(f"tune {folder}/search.yaml --target {target} -o {folder}/out --keep 1 --jobs 1")
    return folder / "out"


class Exported:
    def __init__(self, suite, folder, document):
        self.suite, self.folder, self.document = suite, folder, document

    def entry(self, target, kernel):
        return next(
            (each for each in self.document["exported"] if (each["target"], each["kernel"]) == (target, kernel)), None
        )

    def run(self, target, line, *, check=False, is_used=True):
        """The program's figures, and the problem whose exported kernel ran, or None if hipBLASLt's own did."""
        log = self.folder.with_name("dispatches")
        options = ["--threads", "1", "--throughput", log, *["--check"] * check]
        words = [*line.split(), "--iters", "1", "--cold_iters", "0", "--verify"]
        variables = {"HIPBLASLT_TENSILE_LIBPATH": str(self.folder)} if is_used else {}
        done = self.suite.emulate(target, "hipblaslt-bench", *words, options=options, variables=variables)
        summary = r"wavetank: checked \d+ launch(es)?: 0 findings, 0 errors\n" if check else ""
        assert done.returncode == 0 and re.fullmatch(summary, done.stderr), done.stdout + done.stderr
        names, values = done.stdout.partition("[0]:")[2].splitlines()[:2]
        row = dict(zip(names.split(","), values.strip().split(","), strict=True))
        kernels = {json.loads(each)["kernel"] for each in log.read_text().splitlines()}
        products = [self.entry(target, each) for each in kernels if re.match(r"C\w+_A\w+_B", each)]
        assert products
        return row, products[0] and products[0]["problem"]

    def bench(self, target, line, *, check=False):
        """That problem. The result must be right."""
        row, problem = self.run(target, line, check=check)
        # The program succeeds regardless of its verdict. One wrong element in these would give about 0.005.
        assert float(row["norm_error"]) < 5e-4 and "failed" not in (row["atol"], row["rtol"]), row
        return problem


@pytest.fixture(scope="module", params=["1.1.0", "1.2.2"])
def version(request):
    return request.param


@pytest.fixture(scope="module")
def suite(version):
    suite = SID if version == "1.1.0" else EXPERIMENTAL
    suite.fetch(HIPBLASLT)
    return suite


@pytest.fixture(scope="module")
def exported(version, suite, tuned, tmp_path_factory):
    installed, folder = suite.libraries / "hipblaslt/library", tmp_path_factory.mktemp("export") / "library"

    def state():
        digests = [hashlib.sha256(each.read_bytes()).digest() for each in sorted(installed.glob("*lazy*"))]
        return digests, {each.name: each.stat().st_mtime_ns for each in installed.iterdir()}

    before = state()
    document = wavetank(
        f"export {tuned} --for hipblaslt -o {folder} --rocm {suite.root} --handle-per-stream --json"
    ).json
    assert (document["version"], document["skipped"]) == (version, []) and state() == before
    yield Exported(suite, folder, document)
    shutil.rmtree(folder)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (f"{PLAIN} --alpha 2 --beta 3 --lda 300 --ldc 203 --ldd 203", "f16 TN 200x136x264"),
        (f"{PLAIN} --bias_vector --activation_type relu", "f16 TN 200x136x264, f16 bias, relu"),
        (f"{BATCHED} --beta 1 --c_equal_d", "bf16 NT 72x40x96, 3 batches"),
        (f"{SPLIT} --beta 1 --bias_vector", "f16 NN 70x40x1000, 2 batches"),
        (f"{STREAMED} --activation_type gelu", "f32 TT 150x70x520"),
        (f"{INTEGERS} --alpha 2 --beta 1 --activation_type relu", "i8 to i32 TN 64x48x128"),
        (f"{SKINNY} --beta 1 --bias_vector --activation_type swish", "f16 TN 130x4x700"),
        (f"{DOUBLES} --beta 2", "f64 NN 40x36x50"),
        ("-m 88 -n 56 -k 64 --transA T --bias_vector", "f16 NT 56x88x64, row-major"),
    ],
)
@pytest.mark.parametrize("target", TARGETS)
def test_a_tuned_problem_runs_its_winner_with_no_findings(exported, target, line, problem):
    assert exported.bench(target, line, check=True) == problem


@pytest.mark.parametrize(
    "options",
    [
        "--bias_vector --bias_type f32_r --activation_type gelu",
        "--bias_vector --activation_type swish",
        "--activation_type clamp --activation_arg1 -1 --activation_arg2 0.5",
        "--scaleAlpha_vector --beta 1",
        "--alpha 0 --beta 2 --api_method cpp",
        "--api_method mix --bias_vector --wgm 2",
    ],
)
def test_a_winner_takes_any_epilogue(exported, options):
    assert exported.bench("gfx1151", f"{PLAIN} {options}") == "f16 TN 200x136x264"


@pytest.mark.parametrize(
    "options", ["", "--scaleA 1", "--scaleA 1 --scaleB 1 --scaleC 1 --scaleD 1 --beta 1 --bias_vector"]
)
def test_scalar_scales(exported, options):
    assert exported.bench("gfx1201", f"{FP8} {options}", check=True) == "fp8 and bf8 to bf16 TN 96x80x128"


def test_a_clamp_of_integers(exported):
    options = "--activation_type clamp --activation_arg1 -3 --activation_arg2 5 --scaleAlpha_vector"
    assert exported.bench("gfx90a", f"{INTEGERS} {options}") == "i8 to i32 TN 64x48x128"


BY_VECTORS = "scale_a by 1 x all, scale_b by all x 1"


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (f"{VECTORS} --bias_vector --beta 1", f"fp8 and bf8 to bf16 TN 96x80x128, {BY_VECTORS}"),
        (f"{FP8} --scaleA 2 --scaleAlpha_vector", f"fp8 and bf8 to bf16 TN 96x80x128, {BY_VECTORS}"),
        (f"{VECTORS} --batch_count 2 --scaleD 1", f"fp8 and bf8 to bf16 TN 96x80x128, 2 batches, {BY_VECTORS}"),
        (f"{LONG_FP8} --bias_vector --activation_type gelu", f"fp8 and bf8 to bf16 TN 96x80x1100, {BY_VECTORS}"),
        (f"{TO_FP8} --alpha 300 --scaleC 1 --beta 1", "fp8 TN 96x80x128, scale_a, scale_b, scale_out"),  # it saturates
        (MIXED, "f16 and fp8 to f16 TN 96x80x128"),
        (QUANTIZED, f"i8 to bf16 TN 96x80x128, {BY_VECTORS}"),
        (NARROWED, "f32 NN 96x80x128, as bf16"),
    ],
)
def test_scales_and_mixed_types(exported, line, problem):
    assert exported.bench("gfx1201", line, check=True) == problem


@pytest.mark.parametrize(
    "line",
    [
        LONG_FP8.replace("--scaleA 2 --scaleB 2", "--scaleA 1 --scaleB 1"),
        LONG_FP8.replace("--scaleA 2 --scaleB 2", ""),
        FP8.replace("--a_type f8_r --b_type bf8_r", "--a_type bf8_r --b_type f8_r"),
        NARROWED.replace("f32_bf16_r", "f32_r"),
    ],
)
def test_other_scales_and_types_run_hipblaslts_own_kernels(exported, line):
    assert exported.bench("gfx1201", line) is None


@pytest.mark.parametrize(
    "line", [INTEGERS.replace("compute_type i32_r", "compute_type f32_r"), f"{PLAIN_FP8} --scaleB 2"]
)
def test_calls_that_hipblaslt_mistakes_are_as_wrong_without_an_export(exported, line):
    (ours, winner), (own, _) = (exported.run("gfx1201", line, is_used=each) for each in (True, False))
    assert winner and own["atol"] == "failed"
    assert float(ours["norm_error"]) == pytest.approx(float(own["norm_error"]), rel=1e-3)


@pytest.mark.parametrize("line", [f"{MIXED} --scaleB 2", f"{FP8} --scaleA 2 --scaleB 1"])
def test_calls_that_it_refuses_are_not_given_to_a_winner_that_would_be_wrong(exported, line):
    log, variables = exported.folder.with_name("refused"), {"HIPBLASLT_TENSILE_LIBPATH": str(exported.folder)}
    log.write_text("")
    words = [*line.split(), "--iters", "1", "--cold_iters", "0"]
    done = exported.suite.emulate(
        "gfx1201", "hipblaslt-bench", *words, options=["--throughput", log], variables=variables
    )
    assert "NO solution found" in done.stderr and not re.search(r'"C\w+_A\w+_B', log.read_text())


def test_by_default_a_winner_that_splits_k_gives_way_to_one_that_does_not(suite, tmp_path):
    (tmp_path / "search.yaml").write_text(f"Commands: [hipblaslt-bench {SPLIT}]\nForkParameters: [GlobalSplitU: [4]]")
    wavetank(f"tune {tmp_path}/search.yaml --target gfx90a -o {tmp_path}/tuned --keep 1 --jobs 1")
    folder = tmp_path / "library"
    document = wavetank(f"export {tmp_path}/tuned --for hipblaslt -o {folder} --rocm {suite.root} --json").json
    (entry,) = document["exported"]
    assert (entry["rank"], entry["unsplit"], entry["workspace_bytes"]) == (None, True, 0)
    unsplit = Exported(suite, folder, document)
    assert unsplit.bench("gfx90a", f"{SPLIT} --beta 1 --bias_vector --workspace 0", check=True) == entry["problem"]
    shutil.rmtree(folder)


def test_fnuz_and_xf32_on_gfx942(exported, tmp_path):
    """Debian has neither kernels nor a benchmark for gfx942. So its library is given none that run, and is called."""
    suite, kernels = exported.suite, tmp_path / "rocm/hipblaslt/library"
    installed = suite.libraries / "hipblaslt/library"
    kernels.mkdir(parents=True)
    mapping = msgpack.unpackb((installed / MAPPING).read_bytes(), strict_map_key=False)
    for name in (MAPPING, f"{mapping[max(mapping)]}.dat"):
        (kernels / name).symlink_to(installed / name)
    (tmp_path / "rocm/libhipblaslt.so.1").symlink_to(suite.libraries / "libhipblaslt.so.1")
    empty = msgpack.unpackb((installed / "TensileLibrary_lazy_gfx90a.dat").read_bytes())
    types = ["Float8_fnuz", "BFloat8_fnuz", "Float", "Float", "Float8BFloat8_fnuz"]
    empty["library"]["rows"] = [own_row(types, scales="Scalar", file=mapping[max(mapping)])]  # for another GPU
    (kernels / "TensileLibrary_lazy_gfx942.dat").write_bytes(msgpack.packb(empty))

    sizes = "hipblaslt-bench -m 72 -n 40 -k 520 --transA T"
    fnuz = f"{sizes} --a_type f8_fnuz_r --b_type bf8_fnuz_r --c_type f32_r --d_type f32_r"
    lines = [f"{fnuz} --scaleA {mode} --scaleB {mode}" for mode in (1, 2)] + [f"{sizes} -r f32_r --compute_type xf32_r"]
    (tmp_path / "search.yaml").write_text(f"Commands: {lines}\nForkParameters: [StreamK: [3]]")
    wavetank(f"tune {tmp_path}/search.yaml --target gfx942 -o {tmp_path}/tuned --keep 1 --jobs 1")
    options = f"--for hipblaslt -o {tmp_path}/out --rocm {tmp_path}/rocm --handle-per-stream --json"
    document = wavetank(f"export {tmp_path}/tuned {options}").json
    done = suite.emulate(
        "gfx942",
        sys.executable,
        Path(__file__).with_name("calls_hipblaslt.py"),
        options=["--check", "--throughput", tmp_path / "dispatches"],
        variables={"HIPBLASLT_TENSILE_LIBPATH": str(tmp_path / "out")},
    )
    assert (done.returncode, done.stdout) == (0, "right\n" * 3 + "no kernel\n"), done.stderr
    ran = [json.loads(each)["kernel"] for each in (tmp_path / "dispatches").read_text().splitlines()]
    assert ran == [each["kernel"] for each in document["exported"]]


@pytest.mark.parametrize(
    "line",
    [
        PLAIN.replace("264", "256"),
        PLAIN.replace("--transA T", ""),
        f"{PLAIN} -r bf16_r",
        f"{PLAIN} --batch_count 2",
        f"{PLAIN} --c_type f32_r --d_type f32_r",
        f"{PLAIN} --use_e --activation_type gelu",
        f"{BATCHED} --stride_a 8000",
        f"{SPLIT} --workspace 1000",
    ],
)
def test_other_problems_run_hipblaslts_own_kernels(exported, line):
    assert exported.bench("gfx1151", line) is None


@pytest.mark.parametrize("target", ["gfx90a", "gfx1201", "gfx1100"])
def test_so_they_do_on_other_targets(exported, target):
    assert exported.bench(target, "-m 127 -n 93 -k 201 --beta 1") is None


def test_a_winner_runs_by_its_index_and_in_just_the_workspace_that_is_stated(exported):
    (entry,) = (
        each for each in exported.document["exported"] if each["target"] == "gfx90a" and " TT " in each["problem"]
    )
    line = f"{STREAMED} --algo_method index --solution_index {entry['solution_index']}"
    assert exported.bench("gfx90a", f"{line} --workspace {entry['workspace_bytes']}", check=True) == entry["problem"]
    assert exported.bench("gfx90a", f"{STREAMED} --workspace {entry['workspace_bytes'] - 1}") is None
