"""torch.distributed. Gloo stands in for RCCL, and works on the CPU's aliases of the tensors."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from wavetank.pytorch import memory, ordering, state
from wavetank.pytorch.footprints import tensors_in
from wavetank.pytorch.patching import Patches, Replacement

# Each collective is finished before it returns, and with these two ranks could then wait for each other.
_POINT_TO_POINT = ("send", "recv_", "recv_any_source_")


def _groups(module: Any) -> Iterator[Replacement]:
    new_group = module._new_process_group_helper

    def with_gloo(size: int, rank: int, ranks: list[int], backend: str, *arguments: Any, **keywords: Any) -> Any:
        if backend == "undefined" or "nccl" in backend.lower():
            backend = module.Backend.GLOO
        return new_group(size, rank, ranks, backend, *arguments, **keywords)

    yield module, "_new_process_group_helper", with_gloo
    # It would start DistributedDataParallel's statistics, which are timed with the driver's events.
    yield torch._C._distributed_c10d.Reducer, "prepare_for_forward", lambda self: None
    yield module, "default_pg_nccl_timeout", module.default_pg_nccl_timeout or module.default_pg_timeout


PATCHES: Patches = {"torch.distributed.distributed_c10d": _groups}


def _on_host(name: str, *arguments: Any, **keywords: Any) -> Any:
    """The first argument has the tensors that are written."""
    if name in _POINT_TO_POINT:
        raise state.NotProvidedError('torch.distributed\'s send and recv for "cuda" tensors')
    if state.capture():
        raise state.NotProvidedError("collectives in a graph")
    ordering.finish_queued_work()
    tensors = list(tensors_in(arguments))
    with torch._C.DisableTorchFunction():
        aliases = {id(each): memory.on_host(each) if each.is_cuda else each for each in tensors}
        given = tree_map_only(torch.Tensor, lambda each: aliases[id(each)], arguments)
        results = getattr(torch.ops.c10d, name)(*given, **keywords)
        if (work := results[-1] if isinstance(results, tuple) else results) is not None:
            torch.distributed.Work.unbox(work).wait()
        for each in tensors_in(arguments[0]):
            memory.note_written(each)
    return (arguments[0], work) if isinstance(results, tuple) else results


def register_kernels() -> Any:
    """They last as long as the library that this returns."""
    library = torch.library.Library("c10d", "IMPL")
    for name in torch._C._dispatch_get_registrations_for_dispatch_key("CUDA"):
        if name.startswith("c10d::"):
            library.impl(name, partial(_on_host, name.removeprefix("c10d::")), "CUDA", allow_override=True)
    return library
