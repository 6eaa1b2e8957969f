"""hip-python, which opens HIP by its full path: a kernel from hipRTC, in a module, against NumPy."""

import ctypes

import numpy as np
from hip import hip, hiprtc

SOURCE = b"""extern "C" __global__ void saxpy(float a, const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}"""


def checked(answer):
    status, *results = answer
    assert int(status) == 0, status
    return results[0] if results else None


properties = hip.hipDeviceProp_t()
checked(hip.hipGetDeviceProperties(properties, 0))
program = checked(hiprtc.hiprtcCreateProgram(SOURCE, b"saxpy", 0, [], []))
checked(hiprtc.hiprtcCompileProgram(program, 0, []))  # with no target, so that hipRTC asks HIP for it
code = bytearray(checked(hiprtc.hiprtcGetCodeSize(program)))
checked(hiprtc.hiprtcGetCode(program, code))
kernel = checked(hip.hipModuleGetFunction(checked(hip.hipModuleLoadData(code)), b"saxpy"))

x, y = np.arange(1000, dtype=np.float32), np.ones(1000, np.float32)
on_device = [checked(hip.hipMalloc(x.nbytes)) for _ in range(2)]
for pointer, array in zip(on_device, (x, y), strict=True):
    checked(hip.hipMemcpy(pointer, array, array.nbytes, hip.hipMemcpyKind.hipMemcpyHostToDevice))
arguments = (ctypes.c_float(3), *on_device, ctypes.c_int(x.size))
checked(hip.hipModuleLaunchKernel(kernel, 4, 1, 1, 256, 1, 1, 0, None, None, arguments))
checked(hip.hipMemcpy(y, on_device[1], y.nbytes, hip.hipMemcpyKind.hipMemcpyDeviceToHost))
np.testing.assert_array_equal(y, 3 * x + 1)
print(properties.name.decode())
