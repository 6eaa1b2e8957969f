"""Run Triton and Gluon kernels, unmodified, on an emulated GPU.

`emulation` (for a block) and `whole_program` (under `wavetank exec`) install a `driver` and its `device`. For each
launch, `launcher` flattens the `arguments` and `descriptors`, and gathers the `memory` that they reach. `tensors` wraps
NumPy arrays, and `versions` has what differs between Triton's releases. A launch's `footprint` is for `stream-race`.
"""

try:
    import triton  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "triton":
        raise
    raise ModuleNotFoundError(
        "wavetank.triton needs Triton; in a clone of wavetank, run: pip install '.[triton]'", name="triton"
    ) from None

from wavetank.triton.versions import naming_an_untested_release

with naming_an_untested_release():
    from wavetank.triton.emulation import emulate
    from wavetank.triton.tensors import tensor

__all__ = ["emulate", "tensor"]
