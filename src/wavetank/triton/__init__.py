"""Run Triton and Gluon kernels, unmodified, on an emulated GPU."""

try:
    import triton  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "triton":
        raise
    raise ModuleNotFoundError(
        "wavetank.triton needs Triton; in a clone of wavetank, run: pip install '.[triton]'", name="triton"
    ) from None

from wavetank.triton.emulation import emulate
from wavetank.triton.tensors import tensor

__all__ = ["emulate", "tensor"]
