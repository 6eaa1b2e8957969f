"""printf in kernels that are built with wavetank's own HIP headers."""

import numpy as np
import pytest
from toolchain.device import module_of

SOURCE = r"""
#include <cstdio>
__host__ __device__ void sign() { std::printf("eight ch"); }

extern "C" __global__ void greet(int *printed) {
  const char *word = threadIdx.x == 1 ? "one" : "a word that is much too long for one piece of a message to hold it";
  if (threadIdx.x % 2) printed[threadIdx.x] = printf("%u%% %s %*d %.2f %lld %p\n", threadIdx.x, word, 3, -7, 0.5f,
                                                     -1ll << 40, (char *)16);
  if (threadIdx.x == 0) sign();
}
"""


@pytest.mark.parametrize("build", [("gfx90a", "-mcode-object-version=4"), ("gfx1201",)], ids=" ".join)
def test_lanes_print_in_order(build, capsys):
    printed = np.zeros(4, np.int32)
    module_of(SOURCE, "greet.hip", *build)["greet"].launch(printed, grid=1, block=4)
    words = {1: "one", 3: "a word that is much too long for one piece of a message to hold it"}
    lines = [f"{lane}% {word}  -7 0.50 -1099511627776 0x10\n" for lane, word in words.items()]
    assert capsys.readouterr().out == "".join(lines) + "eight ch"
    assert printed.tolist() == [0, len(lines[0]), 0, len(lines[1])]


def test_many_waves_print_at_once(capsys):
    source = 'extern "C" __global__ void count() { printf("%d\\n", blockIdx.x * blockDim.x + threadIdx.x); }'
    module_of(source, "count.hip", "gfx1201")["count"].launch(grid=4, block=96, threads=2)
    assert sorted(map(int, capsys.readouterr().out.split())) == list(range(4 * 96))
