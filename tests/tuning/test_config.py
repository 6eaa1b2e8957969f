"""Reading tuning files."""

import re

import pytest
from cli.commands import EXAMPLES, refusal, wavetank

import wavetank as wt
from wavetank.tuning.config import config_from, read_config

FILE = """\
TestParameters: {marks: [skip-gfx1100]}
GlobalParameters: {NumElementsToValidate: 128, DataInitTypeAlpha: 1, DataInitTypeBeta: 0}
BenchmarkProblems:
  - - OperationType: GEMM
      DataType: b
      DestDataType: s
      TransposeA: True
      TransposeB: False
      Batched: True
    - InitialSolutionParameters:
      BenchmarkCommonParameters:
        - KernelLanguage: ["Assembly"]
      ForkParameters:
        - DepthU: [32, 64]
        - SourceSwap: [False, True]
      BenchmarkJoinParameters:
      BenchmarkFinalParameters:
        - ProblemSizes:
            - Exact: [512, 384, 2, 200]
"""
SIZES, FORK, KIND = "Exact: [512, 384, 2, 200]", "- DepthU: [32, 64]", "Batched: True"


def changed(old, new, target="gfx942", text=FILE):
    assert text.count(old) == 1
    return config_from(text.replace(old, new), target)


def forked(*lines):
    config = changed(f"{FORK}\n        - SourceSwap: [False, True]", "\n        ".join(lines))
    return list(config.searches[0].spaces[0]), config.notes


def test_a_benchmark_file():
    config = config_from(FILE, "gfx942")
    (search,) = config.searches
    types = {"a_type": "bf16", "b_type": "bf16", "out_type": "f32", "bias_along": "m"}
    orders = {"a_order": "row", "b_order": "column", "out_order": "column"}
    assert search.case.problem == wt.Gemm(m=512, n=384, k=200, batches=2, **types, **orders)
    assert list(search.spaces[0]) == [{"DepthU": depth, "SourceSwap": swap} for depth in (32, 64) for swap in (0, 1)]
    assert (search.line, search.case.operands.alpha, search.case.operands.beta) == (19, 1, 0)
    assert config.notes == ["these have no effect, and are not searched: KernelLanguage"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace(": ", ":\xa0").encode(),
        lambda text: text.replace("True", "true").replace("False", "false").encode(),
        lambda text: text.replace("True", "1").replace("False", "0").encode(),
        lambda text: text.replace("True", "yes").replace("False", "'FALSE'").encode(),
        lambda text: text.replace("\n", "\t \n").replace("GEMM", "GEMM  # d\xe9j\xe0").encode("cp1252"),
    ],
)
def test_a_file_reads_alike_however_it_is_saved(save, tmp_path):
    (tmp_path / "saved.yaml").write_bytes(save(FILE))
    assert read_config(tmp_path / "saved.yaml", "gfx942") == config_from(FILE, "gfx942")


@pytest.mark.parametrize(
    ("entry", "sizes"),
    [
        ("Range: [[128], [384], [1], [128, 32, 200]]", [(128, 384, 1, k) for k in (128, 160, 192)]),
        ("Range: [[16, 50], 0, [1], [8]]", [(16, 16, 1, 8), (32, 32, 1, 8), (48, 48, 1, 8)]),
        ("Range: [[1, 1, 2, 16], [2], [3], 1]", [(m, 2, 3, 2) for m in (1, 2, 5, 10)]),
        ("Range: [[1, 2], [3, 1, 4], [1], [5]]", [(1, 3, 1, 5), (2, 3, 1, 5), (1, 4, 1, 5), (2, 4, 1, 5)]),
    ],
)
def test_ranges(entry, sizes):
    problems = [each.case.problem for each in changed(SIZES, entry).searches]
    assert [(each.m, each.n, each.batches, each.k) for each in problems] == sizes


def test_leading_dimensions_are_raised_to_their_least():
    (search,) = changed(SIZES, "Exact: [512, 384, 2, 200, 520, -1, 256, 8]").searches
    assert search.case.operands.strides == {"a": (256, 256 * 512), "out": (520, 520 * 384)}


def test_what_is_left_out_of_a_problem_type_is_as_in_tensilelite():
    text = "BenchmarkProblems: [[{DataType: h}, {BenchmarkFinalParameters: [ProblemSizes: [Exact: [4, 5, 6]]]}]]"
    (search,) = config_from(text, "gfx942").searches
    assert search.case.title == "f16 NT 4x5x6, beta 2" and search.explores


def test_each_bias_and_activation_is_a_problem():
    final = "\n        - BiasTypeArgs: [s, b]\n        - ActivationArgs: [[Enum: none], [Enum: Relu], [Enum: tanh]]"
    config = changed(KIND, f"{KIND}\n      UseBias: 2\n      Activation: 1", text=FILE.rstrip() + final)
    found = [(each.bias_type, each.bias_along, each.activation) for each in (s.case.problem for s in config.searches)]
    assert found == [(bias, "n", activation) for bias in ("f32", "bf16") for activation in (None, "relu")]
    assert "line 23: Enum: left out: the activation 'tanh' is not implemented" in config.notes


@pytest.mark.parametrize(
    ("keys", "fields"),
    [
        ("UseScaleAB: Scalar, UseScaleCD: 1", {"scale_b_block": (0, 0), "has_scale_c": True, "has_scale_out": True}),
        ("UseScaleAB: 'Vector'", {"scale_a_block": (1, 0), "scale_b_block": (0, 1), "has_scale_out": False}),
        (
            "UseScaleAB: '', UseScaleAlphaVec: 2",
            {"scale_a_block": None, "alpha_vector_type": "f32", "alpha_vector_along": "n"},
        ),
        ("DataTypeA: F8", {"a_type": "fp8", "b_type": "f16", "compute_type": None}),
        ("DataTypeA: h, DataTypeB: h, DataType: F8B8", {"a_type": "f16", "compute_type": ("fp8", "bf8")}),
        ("DataType: s, F32XdlMathOp: x", {"a_type": "f32", "compute_type": ("xf32", "xf32")}),
        ("DataType: I8, DestDataType: I8, ComputeDataType: I", {"a_type": "i8", "out_type": "i8"}),
        ("Activation: 1, ActivationType: Swish", {"activation": "silu"}),
    ],
    ids=range(8),
)
def test_scales_and_mixed_types(keys, fields):
    kind = f"{{DataType: h, DestDataType: h, {keys}}}"
    text = f"BenchmarkProblems: [[{kind}, {{BenchmarkFinalParameters: [ProblemSizes: [Exact: [4, 5, 6]]]}}]]"
    (search,) = config_from(text, "gfx950").searches
    assert fields.items() <= vars(search.case.problem).items()


def test_a_bias_and_the_alpha_vector_lie_along_one_axis():
    text = FILE.rstrip() + "\n        - FactorDimArgs: [0, 1]"
    config = changed(KIND, f"{KIND}\n      UseBias: 3\n      UseScaleAlphaVec: 3", text=text)
    assert [each.case.problem.bias_along + each.case.problem.alpha_vector_along for each in config.searches] == [
        "mm",
        "nn",
    ]


def test_eight_bit_floats_are_the_targets_own():
    for target, types in {"gfx942": ("fp8_fnuz", "bf8_fnuz"), "gfx950": ("fp8", "bf8")}.items():
        problem = changed("DataType: b", "DataType: F8B8", target).searches[0].case.problem
        assert (problem.a_type, problem.b_type) == types


def test_groups_and_single_values():
    candidates, _ = forked(
        "- DepthU: 32",
        "- MatrixInstruction: [16, 16, 16, 1]",
        "- Groups: [[{SourceSwap: 1, DepthU: 64}, {StaggerU: 8, DepthU: -1}]]",
    )
    shared = {"MatrixInstruction": (16, 16, 16, 1)}
    assert candidates == [shared | {"DepthU": 64, "SourceSwap": 1}, shared | {"StaggerU": 8}]


def test_what_has_no_effect_does_not_multiply_the_space():
    candidates, notes = forked(
        "- NonTemporalA: [0, 4]",
        "- InnerUnroll: [1, 2]",
        "- WaveSplitK: [0, 1]",
        "- GlobalSplitUAlgorithm: [MultipleBuffer, SingleBuffer]",
        "- PrefetchGlobalRead: [1]",
        "- PrefetchGlobalRead: [3, 3]",
    )
    shared = {"GlobalSplitUAlgorithm": "MultipleBuffer", "PrefetchGlobalRead": 3}
    assert candidates == [shared, shared | {"WaveSplitK": 1}]
    assert notes == [
        "line 19: PrefetchGlobalRead: replaces the one on line 18",
        "these have no effect, and are not searched: GlobalSplitUAlgorithm SingleBuffer, InnerUnroll, KernelLanguage, "
        "NonTemporalA",
    ]


def test_anchors_and_merges():
    text = """BenchmarkProblems:
      - [&type {DataType: h, TransposeB: 0}, &sizes {BenchmarkFinalParameters: [ProblemSizes: [Exact: [4, 5, 6]]]}]
      - [{<<: *type, DataType: s}, *sizes]"""
    assert [each.case.title[:6] for each in config_from(text, "gfx942").searches] == ["f16 NN", "f32 NN"]


@pytest.mark.parametrize("key", ["Sparse: 1", "UseE: True", "MXBlockA: 16", "Gradient: 1", "StochasticRounding: 1"])
def test_a_problem_type_that_cannot_be_generated_is_skipped(key):
    other = FILE.partition("BenchmarkProblems:\n")[2].replace("512", "256")
    config = config_from(FILE.replace(KIND, f"{KIND}\n      {key}") + other, "gfx942")
    assert [each.case.problem.m for each in config.searches] == [256]
    assert re.fullmatch(rf"line 10: {key.split()[0]} \S+ is not implemented.*", *config.skipped)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (FORK, "- DepthV: [32]", "line 14: DepthV: not a known parameter; did you mean DepthU?"),
        (FORK, "- DepthU:\n          - 32\n          - deep", "line 16: DepthU cannot be 'deep'; it takes 1 to 1024"),
        (FORK, "- DepthU: []", "line 14: DepthU: expected a list of values, not []"),
        (FORK, "- DepthU: [1,024]", "line 14: DepthU: 024 starts with 0"),
        (FORK, "- DepthU: [32, 64", "line 15: not valid YAML"),
        (FORK, "- DepthU [32]", "line 14: ForkParameters: expected lines of `Name: value`, not 'DepthU [32]'"),
        (f"        {FORK}", f"\t{FORK}", "line 14: not valid YAML: found character '\\t'"),
        (FORK, "- DepthU: !!python/name:os.getcwd", "line 14: DepthU: the tag !!python/name:os.getcwd is not allowed"),
        (FORK, "- DepthU: &endless [*endless]", "line 14: DepthU: lists and maps are nested more than 16 deep"),
        (FORK, "- DepthU: " + "[" * 600, "nested more than 16 deep"),
        (FORK, "- DepthU: \0", "line 14: YAML cannot have the character 0x0"),
        ("TransposeA: True", "TransposA: True", "line 7: TransposA: not a known key of a problem type; did you mean"),
        ("TransposeA: True", "TransposeA: T", "line 7: TransposeA: expected True or False, not 'T'"),
        ("DataType: b", "DataType: q", "line 5: DataType: expected one of the types D, S, H, B"),
        ("ForkParameters", "ForkParameter", "line 13: ForkParameter: not a known key of a group of sizes; did you"),
        ("BenchmarkProblems", "BenchmarkProblem", "line 3: BenchmarkProblem: not a known section; did you mean"),
        (SIZES, "Exact: [512, 384, 200]", "line 19: Exact: expected [M, N, batches, K]"),
        (SIZES, "Exact: [512, 384, 1, 2.5]", "line 19: Exact: expected a whole number"),
        (SIZES, "Exact: [512, -1, 1, 2]", "line 19: Exact: a size cannot be negative"),
        (SIZES, "Exact: [512, 0, 1, 2]", "nothing to tune:\n  line 19: Exact: a size is 0"),
        (SIZES, "Exact: [65536, 65536, 1, 2]", "line 19: Exact: the tensors have 8,590,196,736 elements"),
        (SIZES, "Range: [[8], [8], 1, 8]", "line 19: Range: a bare number copies that dimension"),
        (SIZES, "Range: [[8, 0, 16], 0, [1], 0]", "line 19: Range: [8, 0, 16] never reaches 16"),
        (SIZES, "Range: [[1, 1000000], [1, 1000000], [1], 0]", "line 19: Range: it has 1,000,000,000,000 sizes"),
    ],
    ids=lambda each: each[:30],
)
def test_an_error_names_its_key_and_line(old, new, message):
    with pytest.raises(wt.InputError, match=re.escape(message)):
        changed(old, new)


def test_an_oversized_product_is_refused_with_its_size():
    names = ("DepthU", "GlobalSplitU", "WorkGroupMapping", "PrefetchLocalRead", "LdsPadA", "LdsPadB")
    with pytest.raises(
        wt.InputError, match=r"there are 15,625,000,000 candidates, and the limit is 1,000,000.* line 23"
    ):
        forked(*(f"- {name}: {list(range(1, 51))}" for name in names))


def test_aliases_cannot_make_a_vast_file():
    levels = "".join(f"  a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 30}]\n" for n in range(8))
    with pytest.raises(wt.InputError, match="more than 200,000 values"):
        config_from(f"TestParameters:\n  a0: &a0 0\n{levels}", "gfx942")


LINES = ["hipblaslt-bench -m 64 -n 32 -k 16 -r bf16_r", "./bin/MIOpenDriver convfp16 -n 2 -c 8 -H 6 -W 6 -k 4 -F 3"]


@pytest.mark.parametrize(
    "text",
    [
        f"# Logs.\n{LINES[0]}\n\nMIOpen(HIP): Command [LogCmdConvolution] {LINES[1]}  # two directions\n{LINES[0]}",
        LINES[0].replace(" -k", " \\\r\n  -k") + f"\r\n{LINES[1]}",
        f"[rank0]: {LINES[0]}\n{LINES[1]}",
        f"INFO: {LINES[0]}\n{LINES[1]}",
        "\n" * 1000 + "\n".join(LINES),
        f"```yaml\n- {LINES[0]}\n- {LINES[1]}\n```",
        f"Commands:\n  - {LINES[0]}\n  - {LINES[1]}",
    ],
)
def test_lists_of_command_lines(text):
    searches = config_from(text, "gfx942").searches
    assert all(each.explores for each in searches)
    assert [each.case.title for each in searches] == [
        "bf16 NN 64x32x16",
        "forward f16 NCHW 2x8x6x6 by 4x8x3x3",
        "backward-data f16 NCHW 2x8x6x6 by 4x8x3x3",
    ]


def test_a_whole_log_is_read_since_its_lines_repeat(tmp_path):
    warning = "MIOpen(HIP): Warning [IsEnoughWorkspace] Solver <GemmFwdRest>, workspace required: 1024\n"
    (log := tmp_path / "calls.log").write_text(
        "".join(f"[{n} ms] {LINES[0]}\n{warning}" for n in range(25_000)) + LINES[1]
    )
    assert [each.line for each in read_config(log, "gfx942").searches] == [1, 50_001, 50_001]


def test_other_output_in_a_log_is_passed_over_with_a_note():
    text = (
        f"------\nEpoch 1: it's at -0.5\n{LINES[0]}\nMIOpen(HIP): \talpha = 0x7ffe\n-m 8 -n 8 -k 8\nrocblas-bench -m 4"
    )
    config = config_from(text, "gfx942")
    assert [each.line for each in config.searches] == [3, 5]
    assert config.notes == ["line 1 is no command, and is passed over, as are 3 more"]
    with pytest.raises(wt.InputError, match="line 2: there is no option m"):
        config_from("-m 8\nm 16", "gfx942")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("MIOpenDriver conv -c 64 -k 1 -g 64 -m trans", "give -k 64"),
        ("MIOpenDriver convint8 -F 2", "i8 is for forward"),
        ("MIOpenDriver convint8 -F 1 -m trans", "i8 is for forward"),
        ("MIOpenDriver CAInferint8 -m 1", "with i8 inputs"),
        ("MIOpenDriver convfp8_fp8 -F 1", "not convfp8_fp8"),
        ("hipblaslt-bench -m 64 --lda 1", "must be at least 64"),
        ("hipblaslt-bench --initialization special", "special is not implemented"),
    ],
)
def test_one_logged_line_that_cannot_be_served_does_not_stop_the_rest(line, reason):
    config = config_from(f"{line}\n{LINES[0]}", "gfx942")
    assert len(config.searches) == 1 and reason in config.skipped[0]


def test_limits_on_a_file():
    for text, message in (
        ("".join(f"{LINES[0]} -i {n}\n" for n in range(25_000)), "without its repeated lines, the text takes 1,"),
        (f"- {LINES[0]}\n" * 25_000, "the YAML takes 1,150,000 bytes; the limit is 1 MiB"),
        ("\n" * 1_000_000 + LINES[0], "more than 1,000,000 lines"),
    ):
        with pytest.raises(wt.InputError, match=message):
            config_from(text, "gfx942")


def test_a_line_may_name_its_target():
    line = "rocmlir-gen --operation gemm -m 8 -n 8 -k 8 --arch "
    assert config_from(f"{line}gfx1201", None).target == "gfx1201"
    assert config_from(f"{line}gfx1201\n{line}gfx942", "gfx90a").target == "gfx90a"
    with pytest.raises(wt.InputError, match="line 2: it is for gfx942, and an earlier line is for gfx1201"):
        config_from(f"{line}gfx1201\n{line}gfx942", None)


def test_a_dry_run_counts():
    document = wavetank(f"tune {EXAMPLES}/tune/tiles.yaml --target gfx942 --dry-run --json").json
    assert document["problems"] == [{"number": 1, "line": 3, "problem": "bf16 TN 16x512x256", "candidates": 6}]
    for line in (f"-- {LINES[0]}", f"'{LINES[0]}'"):
        assert "bf16 NN 64x32x16: up to 100 candidates" in wavetank(f"tune --target gfx942 --dry-run {line}").output


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("absent.yaml --target gfx942 -o out", "absent.yaml: cannot be read"),
        ("empty.yaml --target gfx942 -o out", "empty.yaml: there is nothing to tune"),
        ("good.yaml -o out", "name the GPU"),
        ("good.yaml --target gfx9 -o out", "not a supported target"),
        ("good.yaml --target gfx942", "name a folder"),
        ("good.yaml good.yaml --target gfx942 -o out", "only one file"),
        ("good.yaml --target gfx942 -o good.yaml", "good.yaml: File exists"),
        ("good.yaml --target gfx942 -o out --jobs 2 --scheduler 127.0.0.1:1", "cannot go with --scheduler"),
        ("--target gfx942 -o out -- hipblaslt-bench -m many", "line 1: -m/--sizem: invalid"),
    ],
)
def test_a_bad_command_writes_nothing(words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "good.yaml").write_text(f"- {LINES[0]}")
    (tmp_path / "empty.yaml").write_text("# Nothing yet.\n")
    assert message in refusal(f"tune {words}")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["empty.yaml", "good.yaml"]
