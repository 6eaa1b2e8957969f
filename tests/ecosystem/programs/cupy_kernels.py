"""CuPy, which compiles each kernel with hipRTC as it runs, against NumPy."""

import cupy as cp
import numpy as np

SOURCE = """template <int SIZE> __global__ void reverse_blocks(const float *from, float *to) {
    __shared__ float tile[SIZE];
    tile[threadIdx.x] = from[blockIdx.x * SIZE + threadIdx.x];
    __syncthreads();
    to[blockIdx.x * SIZE + threadIdx.x] = tile[SIZE - 1 - threadIdx.x];
}"""

host = np.random.default_rng(0).standard_normal((4, 128), np.float32)
x = cp.asarray(host)
print(cp.cuda.runtime.getDeviceProperties(x.device.id)["name"].decode())

reversed_blocks = cp.empty_like(x)
module = cp.RawModule(code=SOURCE, name_expressions=["reverse_blocks<128>"])
module.get_function("reverse_blocks<128>")((4,), (128,), (x, reversed_blocks))
np.testing.assert_array_equal(reversed_blocks.get(), host[:, ::-1])

softplus = cp.ElementwiseKernel("float32 x", "float32 y", "y = log1pf(expf(x))", "softplus")
np.testing.assert_allclose(softplus(x).get(), np.logaddexp(host, 0), rtol=1e-5)
np.testing.assert_allclose(x.sum(axis=0).get(), host.sum(axis=0), atol=1e-5)
np.testing.assert_allclose((x @ x.T).get(), host @ host.T, atol=1e-4)
