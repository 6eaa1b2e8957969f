"""A matmul on tinygrad's HIP device, which compiles its kernels with comgr."""

import numpy as np
from tinygrad import Tensor, dtypes

chance = np.random.default_rng(0)
a, b = (chance.integers(-8, 8, shape).astype(np.float16) for shape in [(64, 128), (128, 96)])
product = Tensor(a, device="HIP").matmul(Tensor(b, device="HIP"), dtype=dtypes.float32)
np.testing.assert_array_equal(product.numpy(), a.astype(np.float32) @ b.astype(np.float32))
