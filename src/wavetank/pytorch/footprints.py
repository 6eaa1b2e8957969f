"""Which bytes one of torch's operators would touch on a GPU, and whether the host would wait for it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from wavetank.checks.streams.accesses import Access, Mode
from wavetank.checks.streams.spans import Spans
from wavetank.pytorch import memory
from wavetank.pytorch.memory import CPU
from wavetank.pytorch.stream_races import TensorMemory, note_unchecked
from wavetank.pytorch.user_lines import site_of

Named = dict[str, Any]
# These touch only some of their first argument, so two streams may share it.
_GATHERS = {"index", "index_select", "gather", "take", "masked_select"}
ATOMIC_SCATTERS = {"index_add_", "index_reduce_", "scatter_add_", "scatter_reduce_"}
SCATTERS = {"_index_put_impl_", "index_copy_", "index_fill_", "scatter_", "put_", "masked_scatter_", *ATOMIC_SCATTERS}
_UNKNOWN_PART = {"_embedding_bag", "_embedding_bag_forward_only", "embedding_renorm_"}
_PARTIAL = _GATHERS | SCATTERS | _UNKNOWN_PART
_MOST_TRACED = 1 << 24  # elements of such an argument; a larger one is left out
_LARGEST_STAGED = 1 << 20  # as for HIP's copies from pageable memory
_WAITS = {"_local_scalar_dense", "equal", "histc", "_ctc_loss"}
_MASKS = (torch.bool, torch.uint8)


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for each in value:
            yield from tensors_in(each)


class _View(NamedTuple):
    """A tensor's elements, without its storage."""

    memory: TensorMemory
    mode: Mode
    spans: Callable[[], Spans]


class Footprint:
    """It is made before the operator runs."""

    def __init__(self, name: str, named: Named, written: Sequence[str], *, is_exact: bool) -> None:
        """Finding the part that an indexing operator touches takes time, so without `is_exact` it is left out."""
        self._name, self._views = name, list[_View]()
        self._partly_touched = next(iter(named)) if name in _PARTIAL else None
        self._before = None
        for key, value in named.items():
            if isinstance(value, torch.Tensor | list | tuple) and key not in written and key != self._partly_touched:
                self._add(tensors_in(value), Mode.READ)
        first = named[self._partly_touched] if self._partly_touched else None
        self._is_traced = is_exact and first is not None and first.is_cuda and 0 < first.numel() <= _MOST_TRACED
        if is_exact and first is not None and first.is_cuda and (first.numel() > _MOST_TRACED or name in _UNKNOWN_PART):
            note_unchecked(f"races between streams in the argument that {name} indexes")
        if self._is_traced and name in SCATTERS:
            self._before = _bits(first).clone()

    def finish(self, named: Named, written: Sequence[str], results: Any, gather: Callable[[Named], Any]) -> None:
        """`gather` runs the operator on the CPU, with some other arguments."""
        given = [each for key in written for each in tensors_in(named.get(key))]
        self._add((each for each in tensors_in(results) if not any(each is other for other in given)), Mode.WRITE)
        for key in written:
            if key != self._partly_touched:
                self._add(tensors_in(named.get(key)), Mode.WRITE)
        if not (self._is_traced and self._partly_touched):
            return
        first = named[self._partly_touched]
        if self._before is not None:
            is_atomic = (
                self._name in ATOMIC_SCATTERS or "reduce" in named or (self._name == "put_" and named.get("accumulate"))
            )
            changed = (_bits(first) != self._before).any(-1)
            self._add_elements(first, _offsets(first)[changed], Mode.SIGNAL if is_atomic else Mode.WRITE)
        elif self._name in _GATHERS and not written:
            self._add_elements(first, gather({self._partly_touched: _offsets(first)}), Mode.READ)

    def accesses(self, line: str) -> Iterator[Access]:
        site = site_of(self._name, line)
        return (Access(each.memory, each.mode, each.spans(), lambda address: site) for each in self._views)

    def _add(self, tensors: Iterable[Any], mode: Mode) -> None:
        for each in tensors:
            if (block := memory.block_of(each)) and each.numel():
                spans = partial(_spans, each.data_ptr(), each.element_size(), each.shape, each.stride())
                self._views.append(_View(block.memory, mode, spans))

    def _add_elements(self, tensor: Any, offsets: Any, mode: Mode) -> None:
        if (block := memory.block_of(tensor)) and offsets.numel():
            starts = tensor.data_ptr() + tensor.element_size() * offsets.numpy().ravel()
            self._views.append(_View(block.memory, mode, partial(_runs, starts, tensor.element_size())))


def _bits(tensor: Any) -> Any:
    """With one more dimension, for each element's bytes."""
    size, whole = tensor.element_size(), memory.on_host(memory.as_bytes(tensor.untyped_storage()))
    strides = [size * each for each in tensor.stride()]
    return whole.as_strided([*tensor.shape, size], [*strides, 1], size * tensor.storage_offset())


def _offsets(tensor: Any) -> Any:
    """Of each element from the first."""
    offsets = torch.zeros((), dtype=torch.int64, device=CPU)
    for count, stride in zip(tensor.shape, tensor.stride(), strict=True):
        offsets = offsets[..., None] + stride * torch.arange(count, device=CPU)
    return offsets


def _spans(address: int, size: int, shape: Sequence[int], strides: Sequence[int]) -> Spans:
    starts, run = np.array([address]), size
    for stride, count in sorted(zip(strides, shape, strict=True)):
        if stride * size <= run:
            run += (count - 1) * stride * size
        elif count > 1:
            starts = np.add.outer(stride * size * np.arange(count), starts).ravel()
    return _runs(starts, run) if starts.size > 1 else Spans(starts, starts + run)


def _runs(starts: Any, size: int) -> Spans:
    starts = np.sort(starts)
    is_gap = starts[1:] > starts[:-1] + size
    return Spans(starts[np.r_[True, is_gap]], starts[np.r_[is_gap, True]] + size)


def makes_host_wait(name: str, operator: Any, named: Named) -> bool:
    """For the current stream. Where that depends on the case, it is taken to, which can hide a race but not add one."""
    if name in ("copy_", "_foreach_copy_"):
        pairs = zip(tensors_in(named["self"]), tensors_in(named["src"]), strict=False)
        return any(_is_blocking(*pair, non_blocking=bool(named.get("non_blocking"))) for pair in pairs)
    if "indices" in named and name in ("index", "_index_put_impl_"):
        is_masked = any(each.dtype in _MASKS for each in tensors_in(named["indices"]))
        return is_masked or any(each.is_cpu for each in tensors_in(list(named.values())))
    return (
        name in _WAITS
        or ("linalg_" in name[:8] and "norm" not in name)
        or torch.Tag.dynamic_output_shape in operator.tags
    )


def _is_blocking(to: Any, source: Any, *, non_blocking: bool) -> bool:
    if to.is_cuda and source.is_cuda:
        return False
    return not (non_blocking and (is_pinned_copy(to, source) or (to.is_cuda and source.nbytes <= _LARGEST_STAGED)))


def is_pinned_copy(to: Any, source: Any) -> bool:
    """Whether the GPU reaches a pinned tensor itself. For other layouts, torch goes through a pageable temporary."""
    host, other = (source, to) if to.is_cuda else (to, source)
    if not host.is_pinned() or (host is source and source.numel() != to.numel()):
        return False
    ours, its = ([step for step, n in zip(each.stride(), each.shape, strict=True) if n > 1] for each in (host, other))
    is_alike = host.dtype == other.dtype and ours == its
    return host.is_contiguous() or (is_alike and _spans(0, 1, host.shape, host.stride()).runs() == [(0, host.numel())])
