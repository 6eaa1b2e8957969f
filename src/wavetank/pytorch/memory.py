"""Device memory for torch: storage that says it is the GPU's, and the CPU tensors that share its bytes."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from wavetank.hip.identity import HOST_MEMORY
from wavetank.pytorch import allocator
from wavetank.pytorch.accelerator import swap_data
from wavetank.pytorch.allocator import TensorBlock
from wavetank.pytorch.state import NotProvidedError
from wavetank.pytorch.versions import DLPACK_DEVICE
from wavetank.runtime.memory import Bytes

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
_ON_CPU, _COMPOSITE = torch._C.DispatchKey.CPU, torch._C.DispatchKey.CompositeExplicitAutograd
_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64, 16: torch.complex128}
_from_dlpack = torch._C._from_dlpack
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _DLTensor(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("device_type", ctypes.c_int32))


def new_storage(size: int, *, is_written: bool) -> Any:
    """With `is_written`, the caller fills it."""
    if size > (free := HOST_MEMORY - allocator.bytes_in_use.current):
        raise torch.OutOfMemoryError(f"HIP out of memory. wavetank's GPU has {free:,} bytes free, and not {size:,}")
    return _storage_of(*allocator.allocate(size, is_written=is_written))


def resize_storage(storage: Any, size: int) -> None:
    """As on a GPU, it moves to a new block, and all its views go with it."""
    other = new_storage(size, is_written=False)
    swap_data(storage, other)
    storage.wavetank_block, other.wavetank_block = other.wavetank_block, storage.wavetank_block
    storage.wavetank_lease, other.wavetank_lease = other.wavetank_lease, storage.wavetank_lease
    vars(storage).pop("wavetank_host", None)
    if kept := min(size, other.nbytes()):
        as_bytes(storage)[:kept].copy_(as_bytes(other)[:kept])


def _storage_of(block: TensorBlock, lease: object) -> Any:
    storage = _as_gpu_tensor(block.data).untyped_storage()
    storage.wavetank_block, storage.wavetank_lease = block, lease
    return storage


def _as_gpu_tensor(array: Bytes) -> Any:
    """DLPack is torch's one public way to take memory that it is told is a GPU's."""
    capsule = array.__dlpack__()
    described = _DLTensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    described.device_type, described.data = DLPACK_DEVICE, described.data if array.size else None
    return _from_dlpack(capsule)


def imported(capsule: object) -> Any:
    """From DLPack. A tensor that has come back that way still has its block's unwritten bytes and its races."""
    tensor = _from_dlpack(capsule)
    if not tensor.is_cuda:
        return tensor
    if not tensor.numel():
        return tensor_on(new_storage(0, is_written=True), tensor.dtype, tensor.shape, tensor.stride())
    for address, block in allocator.live.copy().items():
        if 0 <= (offset := tensor.data_ptr() - address) < block.data.size:
            storage, first = _storage_of(block, tensor), offset // tensor.element_size()
            return tensor_on(storage, tensor.dtype, tensor.shape, tensor.stride(), first)
    return tensor


def tensor_on(storage: Any, dtype: Any, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Any:
    blank = _as_gpu_tensor(np.empty(max(_INTEGERS), np.uint8))
    return place(torch.ops.aten.view.dtype._op_dk(_COMPOSITE, blank, dtype), storage, shape, strides, offset)


def as_bytes(storage: Any) -> Any:
    return tensor_on(storage, torch.uint8, [storage.nbytes()], [1])


def place(tensor: Any, storage: Any, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Any:
    """The CPU's kernel only changes the tensor's description, so it serves for the GPU too."""
    torch.ops.aten.set_.source_Storage_storage_offset._op_dk(_ON_CPU, tensor, storage, offset, shape, strides)
    return tensor


def unwritten_like(meta: Any) -> Any:
    storage = new_storage(meta.untyped_storage().nbytes(), is_written=False)
    return tensor_on(storage, meta.dtype, meta.shape, meta.stride())


def uploaded(host: Any) -> Any:
    """A result of one of the CPU's kernels."""
    if host.layout != torch.strided or host.is_quantized or host.is_nested:
        raise NotProvidedError("sparse, quantised or nested tensors")
    host = host.resolve_conj().resolve_neg()
    source = host.untyped_storage()
    storage = new_storage(source.nbytes(), is_written=True)
    ctypes.memmove(storage.data_ptr(), source.data_ptr(), source.nbytes())
    return tensor_on(storage, host.dtype, host.shape, host.stride(), host.storage_offset())


def on_host(tensor: Any) -> Any:
    """A CPU tensor of the same bytes. It does not keep them alive."""
    storage = tensor.untyped_storage()
    if block := getattr(storage, "wavetank_block", None):
        block.refuse_if_overwritten()
    if not hasattr(storage, "wavetank_host"):  # one for all views, so that torch sees which of them overlap
        storage.wavetank_host = torch._C._construct_storage_from_data_pointer(storage.data_ptr(), CPU, storage.nbytes())
    alias = torch.empty(0, dtype=tensor.dtype, device=CPU)
    alias.set_(storage.wavetank_host, tensor.storage_offset(), tensor.shape, tensor.stride())
    if tensor.is_conj() or tensor.is_neg():
        torch._C._set_conj(alias, tensor.is_conj())
        torch._C._set_neg(alias, tensor.is_neg())
    return alias


def note_written(tensor: Any, source: Any = None) -> None:
    """Its elements now count as written, or as those of `source` do, of which they are a copy."""
    block = block_of(tensor)
    origin = None if source is None else block_of(source)
    if block is None or not tensor.numel():
        return
    if origin and not origin.is_written:
        unwritten = _shadow_of(source, origin)
        if source.dtype != tensor.dtype:  # a conversion spreads one such bit over the whole element
            unwritten = -(unwritten != 0).to(torch.int8)
        _shadow_of(tensor, block).copy_(unwritten)
    elif tensor.nbytes == block.data.size and tensor.is_contiguous():
        block.note_all_written()
    elif not block.is_written:
        _shadow_of(tensor, block).zero_()


def note_scattered(tensor: Any, clear: Callable[[Any], object]) -> None:
    """Only the elements that a scatter has replaced count as written. `clear` zeroes those of a CPU tensor."""
    if (block := block_of(tensor)) and not block.is_written and tensor.numel():
        clear(_shadow_of(tensor, block).view(tensor.dtype))


def note_reduced_into(tensor: Any, scatter: Callable[[Any], object]) -> None:
    """The same for a scatter that reduces. It is tried on two CPU tensors of known contents, which is slower."""
    block = block_of(tensor)
    if block is None or block.is_written or not (shadow := _shadow_of(tensor, block)).any():
        return
    for byte in (0, 1):
        contents = torch.full([*tensor.shape, tensor.element_size()], byte, dtype=torch.uint8, device=CPU)
        scatter(contents.view(tensor.dtype).squeeze(-1))
        shadow.masked_fill_((contents != byte).any(-1), 0)


def block_of(tensor: Any) -> TensorBlock | None:
    return getattr(tensor.untyped_storage(), "wavetank_block", None) if tensor.is_cuda else None


def _shadow_of(tensor: Any, block: TensorBlock) -> Any:
    size = tensor.element_size()
    elements = torch.from_numpy(block.shadow()[: block.data.size // size * size]).view(_INTEGERS[size])
    return elements.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
