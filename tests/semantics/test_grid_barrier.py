"""ds_gws_barrier, at which waves of different workgroups meet."""

import numpy as np
import pytest

import wavetank as wt

ROTATE = """
__attribute__((amdgpu_kernel)) void rotate(volatile int __attribute__((address_space(1))) *data, int groups) {
  int group = __builtin_amdgcn_workgroup_id_x();
  for (int round = 0; round < 5; round++) {
    int next = data[group + 1 == groups ? 0 : group + 1];
    __builtin_amdgcn_ds_gws_barrier(groups - 1, 0);
    data[group] = next;
    __builtin_amdgcn_ds_gws_barrier(groups - 1, 0);
  }
}
"""


@pytest.mark.parametrize("target", ["gfx90a", "gfx1100"])
def test_every_workgroup_reads_before_any_writes(target, tmp_path):
    (tmp_path / "rotate.c").write_text(ROTATE)
    rotate = wt.compile(tmp_path / "rotate.c", target=target)["rotate"]
    for threads in (1, 2):
        data = np.arange(40, dtype=np.int32)
        rotate.launch(data, data.size, grid=data.size, block=1, threads=threads, max_instructions=10**8)
        np.testing.assert_array_equal(data, np.roll(np.arange(40), -5))
