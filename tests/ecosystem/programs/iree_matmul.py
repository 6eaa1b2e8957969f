"""A matmul that IREE compiles for a target and runs through its HIP driver: TARGET."""

import sys

import numpy as np
from iree import compiler, runtime

SOURCE = """
func.func @matmul(%a: tensor<64x128xf16>, %b: tensor<128x96xf16>) -> tensor<64x96xf32> {
  %zero = arith.constant dense<0.0> : tensor<64x96xf32>
  %c = linalg.matmul ins(%a, %b : tensor<64x128xf16>, tensor<128x96xf16>)
                     outs(%zero : tensor<64x96xf32>) -> tensor<64x96xf32>
  return %c : tensor<64x96xf32>
}
"""

flags = ["--iree-hal-target-device=hip", f"--iree-rocm-target={sys.argv[1]}"]
module = runtime.load_vm_flatbuffer(compiler.compile_str(SOURCE, extra_args=flags), driver="hip")
chance = np.random.default_rng(0)
a, b = (chance.integers(-8, 8, shape).astype(np.float16) for shape in [(64, 128), (128, 96)])
np.testing.assert_array_equal(module.matmul(a, b).to_host(), a.astype(np.float32) @ b.astype(np.float32))
