"""Groups of different sizes in one dispatch, from a table in device memory."""

import json
import struct
from contextlib import nullcontext
from functools import cache

import numpy as np
import pytest
from cli.commands import wavetank
from codegen.cases import BF16, FNUZ, verify_groups
from docs.pages import ROOT, blocks_of

import wavetank as wt
from wavetank.codegen.gemm.problem import Operands
from wavetank.codegen.kernel import files_of
from wavetank.codegen.trials import try_out
from wavetank.profile.settings import ProfileSettings

TILE = {"MatrixInstruction": [16, 16, 16, 1, 1, 1, 1, 1, 2], "DepthU": 32}


def integers(*shape, dtype=np.float16, seed=0):
    return np.random.default_rng([seed, *shape]).integers(-3, 4, shape).astype(dtype)


def experts(counts, n=40, k=48, dtype=np.float16):
    """As a mixture of experts has them: slices of the sorted tokens and of their results, and stacked weights."""
    tokens, weights = integers(sum(counts), k, dtype=dtype), integers(len(counts), n, k, dtype=dtype)
    edges, out = np.cumsum(counts)[:-1], np.full((sum(counts), n), np.nan, np.float32)
    return list(zip(np.split(tokens, edges), weights.swapaxes(1, 2), np.split(out, edges), strict=True))


def named(groups, **lists):
    columns = dict(zip(("a", "b", "out"), zip(*groups, strict=True), strict=True)) | lists
    return [dict(zip(columns, each, strict=True)) for each in zip(*columns.values(), strict=True)]


@cache
def kernel_for(target="gfx942"):
    return wt.generate(wt.GroupedGemm.like(experts([20, 0, 1, 35])), target, TILE)


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
@pytest.mark.parametrize("workgroups", [None, 3, 500])
def test_one_kernel_takes_any_routing_on_any_grid(target, workgroups):
    """More experts than a wave has lanes, and long runs of them with no token."""
    counts = np.zeros(140, int)
    counts[[0, 15, 16, 31, 32, 63, 64, 128, 139]] = 1, 17, 2, 3, 40, 5, 6, 33, 8
    run = verify_groups(kernel_for(target), named(experts(counts)), workgroups=workgroups)
    assert len(run.dispatches) == 1


@pytest.mark.parametrize("groups", [[], experts([0, 0])])
def test_there_may_be_nothing_to_do(groups):
    assert not kernel_for().launch(groups, check=True).findings


def test_the_sizes_are_read_from_the_table_and_not_from_the_arguments():
    """A program that has only the emitted files launches with the same arguments twice."""
    files = {name.rpartition(".")[2]: data for name, data in files_of(kernel_for()).items()}
    about, groups = json.loads(files["json"]), experts([30, 30])
    kernel, table = wt.load(files["hsaco"])[about["name"]], np.zeros((2, about["group_size"]), np.uint8)
    assert [each["name"] for each in about["arguments"]] == ["groups", "group_count", "workgroups"]
    assert about["dispatches"] == [{"workgroups": 12, "group_count": 4}] and about["groups"][3]["m"] == 35
    for counts in ((5, 0), (17, 30)):
        for record, (a, b, out), m in zip(table, groups, counts, strict=True):
            values = {"m": m, "n": 40, "k": 48, "batches": 1, "ld_a": 48, "ld_b": 48, "ld_out": 40, "alpha": 1.0}
            values |= {"a": wt.address(a), "b": wt.address(b), "out": wt.address(out)}
            for each in about["group_arguments"]:
                letter = {"u32": "I", "f32": "f"}.get(each["type"], "Q")
                struct.pack_into(letter, record, each["offset"], values.get(each["name"], 0))
        run = kernel.launch(table, 2, 4, grid=4, block=about["block"], buffers=sum(groups, ()), check=True)
        assert not run.findings
        for (a, b, out), m in zip(groups, counts, strict=True):
            np.testing.assert_array_equal(out[:m], a[:m].astype(np.float32) @ b.astype(np.float32))
            assert np.isnan(out[m:]).all()


def test_scales_and_a_bias_are_shared_or_given_for_each_group():
    groups = experts([0, 1, 37, 40], dtype=FNUZ[0])
    per_token = [2.0 ** integers(len(a), 1, dtype=np.float32) for a, _, _ in groups]
    given = {"scale_a": per_token, "scale_b": 0.5, "bias": list(integers(4, 40, dtype=BF16))}
    kernel = wt.generate(wt.GroupedGemm.like(groups, **given, activation="relu"), "gfx942")
    assert not kernel.launch(groups, **given, alpha=[1, 2, 3, 4], check=True).findings
    for alpha, (a, b, out), scale, bias in zip([1, 2, 3, 4], groups, per_token, given["bias"], strict=True):
        wanted = alpha * (a.astype(float) * scale) @ (b.astype(float) * 0.5) + bias.astype(float)
        np.testing.assert_array_equal(out, np.maximum(wanted, 0))


def test_small_groups_take_the_layout_of_the_others():
    groups = [(np.zeros((m, 8), "f2", order="F"), integers(8, 8), np.zeros((m, 8), "f2", order="F")) for m in (0, 1, 5)]
    assert {(each.a_order, each.out_order) for each in wt.GroupedGemm.like(groups).groups} == {("column", "column")}


def changed(number, place, change):
    groups = [list(each) for each in experts([20, 0, 7])]
    groups[number][place] = change(groups[number][place])
    return groups


@pytest.mark.parametrize(
    ("groups", "when_made", "at_launch"),
    [
        (
            changed(2, 2, lambda out: out.astype(BF16)),
            r"group 2 \(7 x 40 x 48\) has out_type 'bf16', and group 0 \(20 x 40 x 48\) has out_type 'f32'",
            "group 2: out is bf16, and the kernel was generated for f32",
        ),
        (
            changed(2, 1, np.ascontiguousarray),
            r"group 2 \(7 x 40 x 48\) has b_order 'row', and group 0 .* has b_order 'column'",
            r"group 2: b has the strides \(40, 1\), in elements, and the kernel needs it to be column-major",
        ),
        (changed(1, 1, lambda b: b[:9]), *[r"group 1: the shapes do not agree: a is \(0, 48\), b is \(9, 40\)"] * 2),
        ([experts([3])[0][:2]], *[r"group 0 must be \(a, b, out\), not 2 values"] * 2),
        (experts([3])[0], *[r"group 0 must be \(a, b, out\), not ndarray"] * 2),
    ],
)
def test_groups_that_disagree_are_refused(groups, when_made, at_launch):
    with pytest.raises(wt.InputError, match=when_made):
        wt.GroupedGemm.like(groups)
    with pytest.raises(wt.InputError, match=at_launch):
        kernel_for().launch(groups)


def test_results_may_be_any_parts_of_a_matrix_that_share_no_element():
    random, outcomes = np.random.default_rng(0), set()
    matrix = np.zeros((14, 14), np.float32)
    for _ in range(60):
        corners, groups, owners = random.integers(0, 10, (3, 2)), [], np.zeros(matrix.shape, int)
        for (row, column), (m, n) in zip(corners, random.integers(1, 6, (3, 2)), strict=True):
            owners[row : row + m, column : column + n] += 1
            a, b, _ = experts([m], n=n)[0]
            groups.append((a, b, matrix[row : row + m, column : column + n]))
        outcomes.add(is_shared := owners.max() > 1)
        with pytest.raises(wt.InputError, match="shares memory") if is_shared else nullcontext():
            kernel_for().launch(groups)
    assert len(outcomes) == 2


def test_other_refusals():
    groups = experts([4, 4])
    with pytest.raises(wt.InputError, match="out of group 0 shares memory with out of group 1"):
        kernel_for().launch([groups[0], (*groups[1][:2], groups[0][2])])
    with pytest.raises(wt.InputError, match="alpha is a list of 3, and there are 2 groups"):
        kernel_for().launch(groups, alpha=[1, 2, 3])
    with pytest.raises(wt.InputError, match="there are 0 groups"):
        wt.GroupedGemm.like([])
    for name in ("StreamK", "GlobalSplitU"):
        with pytest.raises(wt.InputError, match=f"{name} needs the sizes.*LocalSplitU"):
            wt.generate(kernel_for().problem, "gfx942", {name: 2})
    assert np.isnan(groups[0][2]).all()


def test_verification_notices_a_wrong_group():
    problem = wt.GroupedGemm((wt.Gemm(m=16, n=32, k=32),) * 2)
    kernel = wt.generate(problem, "gfx942", TILE)
    assert try_out(kernel, Operands(beta=1)).verdict.passed
    launch = kernel.launch
    kernel.launch = lambda groups, **keywords: launch([(a, groups[0][1], out) for a, _, out in groups], **keywords)
    assert not try_out(kernel, Operands()).verdict.passed


@pytest.mark.filterwarnings("error")
def test_tdm_load_wave_sync_is_turned_off():
    params = {"TDMInst": 3, "TDMSplit": True, "TDMLoadWaveSync": True, "ScheduleIterAlg": 4}
    params |= {"MatrixInstruction": [16, 16, 32, 1, 1, 1, 1, 2, 2], "DepthU": 64}
    kernel = wt.generate(wt.GroupedGemm.like(experts([20, 7])), "gfx1250", params)
    assert not kernel.params["TDMLoadWaveSync"]
    assert kernel.notes == ["TDMLoadWaveSync is turned off: it needs a plain GEMM"]


def test_a_plain_kernel_has_another_name():
    plain = wt.generate(kernel_for().problem.groups[0], "gfx942", kernel_for().params)
    assert kernel_for().name.replace("_GG", "") == plain.name != kernel_for().name


def test_blocks_of_scales_as_a_mixture_of_experts_has_them():
    """1 x 128 on the tokens and 128 x 128 on each expert's weights, for a routing that the problem did not have."""

    def scaled(counts):
        groups = experts(counts, n=256, k=256, dtype=FNUZ[0])
        of_tokens = np.split(2.0 ** integers(sum(counts), 2, dtype=np.float32), np.cumsum(counts)[:-1])
        return groups, {"scale_a": of_tokens, "scale_b": list(2.0 ** integers(len(counts), 2, 2, dtype=np.float32) / 4)}

    groups, scales = scaled([1, 0, 30])
    problem = wt.GroupedGemm.like(groups, **scales)
    assert {(each.scale_a_block, each.scale_b_block) for each in problem.groups} == {((1, 128), (128, 128))}
    groups, scales = scaled([0, 19, 1, 0, 5])
    verify_groups(wt.generate(problem, "gfx942"), named(groups, **scales))


def test_a_line_of_hipblaslt_bench(tmp_path):
    line = "-m 40 -m 0 -m 7 -n 24 -k 32 -k 16 --ldb 24 --beta 1 --grouped_gemm --target gfx942 --param DepthU=32"
    found = wavetank(f"gemm {line} --verify --check --json --emit {tmp_path}").json
    assert found["verified"] and "_GG_" in found["kernel"]
    columns = [found["results"][name] for name in ("grouped_gemm", "m", "n", "k", "ldb")]
    assert columns == [3, "40 0 7", 24, 16, 24]
    assert found["results"]["hipblaslt-Gflops"] * found["results"]["us"] == pytest.approx(2 * 47 * 24 * 16 / 1000)


def test_tensilelites_sizes_are_one_problem(tmp_path):
    (path := tmp_path / "grouped.yaml").write_text(
        "BenchmarkProblems: [[{DataType: h, HighPrecisionAccumulate: true, Batched: true, GroupedGemm: true}, "
        "{BenchmarkFinalParameters: [ProblemSizes: [Exact: [8, 16, 1, 32], Exact: [24, 16, 1, 64]]]}]]"
    )
    assert "f16 NT 16x16x64, the mean of 2 groups" in wavetank(f"tune {path} --target gfx942 --dry-run").output


def test_the_manuals_example():
    (block,) = blocks_of((ROOT / "docs/grouped-gemm.md").read_text())
    exec(block.text, scope := {})
    assert len(scope["run"].dispatches) == 1


def test_a_modelled_time_counts_the_weights_of_every_group():
    """A sample of one die would take the others to share its groups' arrays."""
    kernel = wt.generate(wt.GroupedGemm([wt.Gemm(m=16, n=32, k=64)] * 16), "gfx942", TILE)
    whole, asked = (
        try_out(kernel, verify=False, profile=each).run.profile for each in (True, ProfileSettings(sample=True))
    )
    assert asked.seconds == pytest.approx(whole.seconds, rel=0.02) and "Scaled up" not in str(asked)


def test_equal_blocks_of_another_size_are_not_taken_for_partial_ones():
    """Two scales for 200 columns are for blocks of 100, and not for 128 and 72."""
    groups = [*experts([8], n=256), *experts([8], n=200)]
    with pytest.raises(wt.InputError, match=r"group 1 .* scale_b_block \(0, 100\), and group 0 .* \(0, 128\)"):
        wt.GroupedGemm.like(groups, scale_b=np.ones((1, 2), np.float32))


@pytest.mark.parametrize("is_grouped", [False, True])
def test_an_estimate_changes_no_result(is_grouped):
    groups = experts([20, 0, 35])
    arrays = [groups] if is_grouped else groups[0]
    kernel = kernel_for() if is_grouped else wt.generate(wt.Gemm.like(*arrays), "gfx942", TILE | {"GlobalSplitU": 2})
    estimate = kernel.estimate(*arrays, alpha=2, model="MI308X")
    assert np.isnan(groups[0][2]).all() and "MI308X" in estimate.product
    assert estimate.seconds == pytest.approx(kernel.launch(*arrays, profile="MI308X").profile.seconds, rel=0.02)
