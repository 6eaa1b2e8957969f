"""gfx1250's clusters, named barriers and VGPR banks, as clang uses them."""

from pathlib import Path

import numpy as np
import pytest
from engine.fusing import fuse_everything

import wavetank as wt

SOURCE = Path(__file__).with_name("clusters.hip")


@pytest.fixture(scope="module")
def module():
    return wt.compile(SOURCE, "gfx1250")


@pytest.mark.parametrize("cluster", [(2, 3, 2), (4, 1, 1), (1, 1, 1)])
def test_each_workgroup_knows_its_place(module, cluster):
    out = np.zeros((4, 6, 4, 8), np.uint32)
    module["places"].launch(out, grid=(4, 6, 4), block=64, cluster=cluster)
    groups = np.indices((4, 6, 4))[::-1].transpose(1, 2, 3, 0)
    within = groups % cluster
    np.testing.assert_array_equal(out[..., :3], groups // cluster)
    np.testing.assert_array_equal(out[..., 3:6], within)
    np.testing.assert_array_equal(out[..., 6], within @ (1, cluster[0], cluster[0] * cluster[1]))
    assert (out[..., 7] == np.prod(cluster) - 1).all()


@pytest.mark.parametrize("ring", [4, 3])
def test_the_cluster_barrier_orders_workgroups_and_forgets_those_that_ended(module, ring):
    values = np.arange(3 * 4 * 64, dtype=np.int32).reshape(3, 4, 64)
    expected = values.copy()
    expected[:, :ring] = np.roll(values[:, :ring], -5, axis=1)
    module["rotate"].launch(values, ring, 5, grid=12, block=64, cluster=4)
    np.testing.assert_array_equal(values, expected)


def test_the_cluster_barrier_deadlocks_only_in_a_cluster(module):
    assert module["wait_for_nobody"].launch(grid=4, block=32).instructions > 0
    with pytest.raises(wt.KernelFault, match=r"(?s)deadlock.*workgroup \(1, 0, 0\), wave 0"):
        module["wait_for_nobody"].launch(grid=4, block=32, cluster=2)


@pytest.mark.parametrize(("cluster", "message"), [(3, "multiple of cluster"), (32, "may have 16"), (0, "cluster is 0")])
def test_impossible_clusters(module, cluster, message):
    with pytest.raises(wt.InputError, match=message):
        module["wait_for_nobody"].launch(grid=32, block=32, cluster=cluster)


def test_other_targets_have_no_clusters(tmp_path):
    (tmp_path / "k.hip").write_text('extern "C" __global__ void k() {}')
    with pytest.raises(wt.InputError, match="gfx1201 has no clusters"):
        wt.compile(tmp_path / "k.hip", "gfx1201")["k"].launch(grid=2, block=32, cluster=2)


def test_named_barriers(module):
    values, facts = np.arange(128, dtype=np.int32) * 10, np.zeros(4, np.int32)
    expected = np.concatenate([np.roll(values[:64], 32) + 3, values[64:] + 4])
    module["pairs"].launch(values, facts, grid=1, block=128)
    np.testing.assert_array_equal(values, expected)
    assert (facts == 1 << 24 | 2 << 4 | 1).all()


@pytest.mark.parametrize("fused", [False, True])
def test_a_kernel_with_600_live_registers(module, fused, monkeypatch):
    if fused:
        fuse_everything(monkeypatch)
        module = wt.compile(SOURCE, "gfx1250")
    kernel = module["many_registers"]
    assert "s_set_vgpr_msb" in kernel.disassemble()
    rows = np.random.default_rng(0).integers(-9, 10, (600, 32)).astype(np.float32)
    expected = rows.copy()
    for _ in range(3):
        for i in range(600):
            expected[i] = expected[(i + 263) % 600] - expected[i]
    kernel.launch(rows, 3, grid=1, block=32)
    np.testing.assert_array_equal(rows, expected)
