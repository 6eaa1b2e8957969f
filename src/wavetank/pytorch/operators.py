"""Torch's own operators on the GPU's tensors. The CPU's kernels do the work, under the GPU's rules."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import torch

from wavetank.pytorch import collectives, memory, ordering, state, stream_races
from wavetank.pytorch.footprints import (
    ATOMIC_SCATTERS,
    SCATTERS,
    Footprint,
    Named,
    is_pinned_copy,
    makes_host_wait,
    tensors_in,
)
from wavetank.pytorch.generators import numbers_from
from wavetank.pytorch.gpu_operators import ALLOCATORS, ON_HOST, as_on_gpu, refuse_integer_product
from wavetank.pytorch.memory import CPU
from wavetank.pytorch.versions import naming_an_untested_release

_has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
_CPU_KEY = torch._C.DispatchKey.CPU
# Arguments that may be on the CPU, besides tensors of no dimensions and the subscripts of x[...].
_FROM_THE_HOST = {"input_lengths", "target_lengths", "batch_sizes", "lengths"}
_OTHER_LAYOUTS = ("SparseCUDA", "SparseCsrCUDA", "QuantizedCUDA", "NestedTensorCUDA")
_SCATTERED = {"src", "source", "value", "values"}  # the arguments that scatters store
_COPIES = ("copy_", "_foreach_copy_")
_NAMES = {"_local_scalar_dense": "item", "_index_put_impl_": "index_put_"}  # as users know them
_WAITS = ("_local_scalar_dense", "equal")
_ONLY_ON_GPU = re.compile("Invalid scaling configuration|FFT doesn't support|storage that is not resizable")
_TAKE_NUMBERS = ("add", "sub", "mul", "div", "floor_divide")  # as operands whose type is Tensor


def _zeros_like(value: Any) -> Any:
    return torch.zeros(value.shape, dtype=value.dtype, device=CPU) if torch.is_tensor(value) else 0


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return function(value)
    return type(value)(_mapped(function, each) for each in value) if type(value) in (list, tuple) else value


class _Kernel:
    """Over a thousand are registered, so each looks at its operator only when it is first called."""

    def __init__(self, name: str) -> None:
        self._name, _, self._overload = name.removeprefix("aten::").partition(".")

    @cached_property
    def _operator(self) -> Any:
        return getattr(getattr(torch.ops.aten, self._name), self._overload or "default")

    @cached_property
    def _parameters(self) -> Named:
        return {each.name: each for each in self._operator._schema.arguments}

    @cached_property
    def _written(self) -> list[str]:
        return [name for name, each in self._parameters.items() if each.alias_info and each.alias_info.is_write]

    @naming_an_untested_release
    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        with torch._C.DisableTorchFunction(), torch._C._DisableAutocast():
            if self._name in ALLOCATORS:
                return ALLOCATORS[self._name](self._operator, *arguments, **keywords)
            if self._operator.is_view:
                return self._operator._op_dk(_CPU_KEY, *arguments, **keywords)
            named = dict(zip(self._parameters, arguments, strict=False)) | keywords
            self._check_devices(named)
            refuse_integer_product(self._name, named)
            return self._issue(named) if (graph := state.capture()) is None else self._capture(named, graph)

    def decomposed(self, *arguments: Any, **keywords: Any) -> Any:
        return self._operator.decompose(*arguments, **keywords)

    def _check_devices(self, named: Named) -> None:
        for name, value in named.items():
            may_be_on_cpu = name in _FROM_THE_HOST or (name == "indices" and isinstance(value, list | tuple))
            for each in tensors_in(value):
                is_scalar = not each.dim() and name not in self._written
                if not (each.is_cuda or self._name in _COPIES or is_scalar or may_be_on_cpu):
                    raise RuntimeError(
                        f"Expected all tensors to be on the same device, but {self._name} got cuda:0 and, as its "
                        f"argument {name}, {each.device}"
                    )

    def _issue(self, named: Named, outputs: Any = None) -> Any:
        """On the current stream. A graph has `outputs` ready for the results."""
        stream = state.this_thread.stream
        ordering.finish_queued_work()
        if torch.Tag.inplace_view in self._operator.tags:
            return self._run(named)
        pinned = [
            each for each in tensors_in(list(named.values())) if each.is_cpu and each.numel() and each.is_pinned()
        ]
        for each in pinned:
            ordering.before_use_of_pinned(each.untyped_storage())
        footprint = Footprint(self._name, named, self._written, is_exact=ordering.wants_accesses(stream))
        results = self._run(named)
        for output, value in zip(tensors_in(outputs), tensors_in(results), strict=False):
            if output.data_ptr() != value.data_ptr():
                memory.on_host(output).copy_(memory.on_host(value))
                memory.note_written(output)
        footprint.finish(named, self._written, results if outputs is None else outputs, partial(self._varied, named))
        if found := ordering.submit(ordering.Step(_NAMES.get(self._name, self._name), footprint.accesses), stream):
            stream_races.report(found)
        if outputs is None and makes_host_wait(self._name, self._operator, named):
            ordering.host_waits_for(ordering.point_in(stream))
        elif pinned and self._name == "copy_" and is_pinned_copy(named["self"], named["src"]):
            host, is_upload = pinned[0], pinned[0] is named["src"]
            ordering.note_pinned_copy(host.untyped_storage(), host.data_ptr(), host.nbytes, stream, is_upload=is_upload)
        return results

    def _varied(self, named: Named, changes: Named) -> Any:
        return self._on_host(
            {name: _mapped(partial(self._for_host, name), value) for name, value in named.items()} | changes
        )

    def _run(self, named: Named) -> Any:
        host = {name: _mapped(partial(self._for_host, name), value) for name, value in named.items()}
        try:
            results = self._on_host(host)
        except (RuntimeError, ValueError) as error:
            if isinstance(error, NotImplementedError) or _ONLY_ON_GPU.search(str(error)):
                what = f"{self._name} for these arguments, which the CPU's kernel refuses: {error}"
                raise state.NotProvidedError(what) from error
            raise
        if self._name in SCATTERS or self._name == "masked_fill_":
            self._note_scattered(named)
            return self._returned(named, results)
        for name in self._written:
            for tensor, alias in zip(tensors_in(named.get(name)), tensors_in(host.get(name)), strict=True):
                if tensor.is_cuda and tensor.shape != alias.shape:  # an `out` was resized
                    storage = (tensor if tensor.numel() else memory.uploaded(alias)).untyped_storage()
                    memory.place(tensor, storage, alias.shape, alias.stride(), alias.storage_offset())
                memory.note_written(tensor, next(tensors_in(named["src"]), None) if self._name == "copy_" else None)
        return self._returned(named, results)

    def _note_scattered(self, named: Named) -> None:
        def clear(shadow: Any) -> None:
            zeros = {name: _zeros_like(named[name]) for name in _SCATTERED & named.keys()}
            self._varied(named, zeros | {"self": shadow})

        if self._name in ATOMIC_SCATTERS or "reduce" in named or named.get("accumulate"):
            memory.note_reduced_into(named["self"], lambda probe: self._varied(named, {"self": probe}))
        else:
            memory.note_scattered(named["self"], clear)

    def _for_host(self, name: str, tensor: Any) -> Any:
        if not tensor.is_cuda:
            return tensor
        if name in self._written and not tensor.numel():  # the operator may resize it
            return torch.empty(tensor.shape, dtype=tensor.dtype, device=CPU)
        return memory.on_host(tensor)

    def _on_host(self, host: Named) -> Any:
        if "device" in self._parameters:
            host["device"] = CPU
        if self._name.rstrip("_") not in _TAKE_NUMBERS:
            self._wrap_numbers(host)
        function = ON_HOST.get(f"{self._name}.{self._overload}") or self._operator
        call = partial(_by_name, self._operator, function=function)
        call = partial(as_on_gpu, self._name, call, self._written)
        if torch.Tag.nondeterministic_seeded not in self._operator.tags and "generator" not in self._parameters:
            return call(host)
        generator = numbers_from(host.get("generator"))
        if "generator" in self._parameters:
            return call(host | {"generator": generator})
        with _as_the_default(generator):
            return call(host)

    def _wrap_numbers(self, host: Named) -> None:
        """Torch hands Python a number where its caller gave one for a tensor, but will not take it back."""
        first = next(tensors_in(list(host.values())), None)
        for name, value in host.items():
            if isinstance(value, int | float | complex) and str(self._parameters[name].type) == "Tensor":
                host[name] = torch.tensor(value, dtype=torch.result_type(first, value), device=CPU)

    def _returned(self, named: Named, results: Any, on_gpu: Callable[[Any], Any] = memory.uploaded) -> Any:
        """What an operator writes in place, it returns as the same tensor."""
        returns = self._operator._schema.returns
        by_alias = {frozenset(self._parameters[name].alias_info.before_set): name for name in self._written}
        values = [
            named[by_alias[frozenset(each.alias_info.before_set)]] if each.alias_info else _mapped(on_gpu, value)
            for each, value in zip(returns, results if len(returns) > 1 else [results], strict=False)
        ]
        return tuple(values) if len(returns) > 1 else values[0] if returns else None

    def _capture(self, named: Named, graph: state.Capture) -> Any:
        """No work is done until a replay. A trial on meta tensors shows what to allocate for the results."""
        is_to_host = any(not each.is_cuda for name in self._written for each in tensors_in(named.get(name)))
        is_from_host = self._name == "copy_" and any(each.is_cpu and each.dim() for each in tensors_in(named["src"]))
        is_sized_by_data = torch.Tag.dynamic_output_shape in self._operator.tags
        if self._name == "index":
            is_sized_by_data = makes_host_wait(self._name, self._operator, named)
        is_blocking = (is_to_host or is_from_host) and not named.get("non_blocking")
        if self._name in _WAITS or is_sized_by_data or is_blocking:
            state.refuse_in_capture(f"{self._name}, which waits for the GPU,")
        meta = {name: _mapped(_as_meta, value) for name, value in named.items() if name != "generator"}
        is_in_place = all(each.alias_info for each in self._operator._schema.returns)
        meta |= {"device": "meta"} if "device" in meta else {}
        shapes = self._operator._schema.returns if is_in_place else _by_name(self._operator, meta)
        returned = self._returned(named, shapes, memory.unwritten_like)
        # The program may give its tensors other storage later, and the graph must keep to the same memory.
        kept, outputs = (
            {name: _mapped(_as_it_is_now, value) for name, value in named.items()},
            _mapped(_as_it_is_now, returned),
        )

        def replay() -> None:
            with torch._C.DisableTorchFunction(), torch._C._DisableAutocast(), torch.no_grad():
                self._issue(kept, [outputs])

        graph.add(replay, state.this_thread.stream)
        return returned


def _by_name(operator: Any, named: Named, function: Any = None) -> Any:
    """By position as far as it can, since some parameters have names that Python's own methods take, such as self."""
    parameters = operator._schema.arguments
    last = max((n for n, each in enumerate(parameters) if each.name in named and not each.kwarg_only), default=-1)
    positional = [named.get(each.name, each.default_value) for each in parameters[: last + 1]]
    keywords = {each.name: named[each.name] for each in parameters[last + 1 :] if each.name in named}
    return (function or operator)(*positional, **keywords)


def _as_meta(tensor: Any) -> Any:
    if not (tensor.is_cuda or tensor.dim()):
        return tensor
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _as_it_is_now(tensor: Any) -> Any:
    return tensor.data if tensor.is_cuda or tensor.dim() else tensor.clone()


@contextmanager
def _as_the_default(generator: Any) -> Iterator[None]:
    before = torch.default_generator.get_state()
    torch.default_generator.set_state(generator.get_state())
    try:
        yield
    finally:
        torch.default_generator.set_state(before)


def _no_kernel(operator: Any, *_: object, **__: object) -> None:
    raise state.NotProvidedError(f'the operator {operator}, which has no kernel for "cuda" that can run here')


def _no_layout(*_: object, **__: object) -> None:
    raise state.NotProvidedError("sparse, quantised or nested tensors")


def register_kernels() -> list[Any]:
    """They last as long as the libraries that this returns."""
    aten, everything = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
    with warnings.catch_warnings(action="ignore"):  # that a CUDA build's kernels are replaced
        for name in torch._C._dispatch_get_all_op_names():
            if not name.startswith("aten::"):
                continue
            own = name.removeprefix("aten::")
            is_ours = (own if "." in own else f"{own}.") in ON_HOST or own in ALLOCATORS
            is_composite = _has_kernel(name, "CompositeExplicitAutograd")
            if is_ours or _has_kernel(name, "CPU") or (is_composite and _has_kernel(name, "CUDA")):
                aten.impl(name, _Kernel(name), "CUDA", allow_override=True)
            elif _has_kernel(name, "CUDA") and _has_kernel(name, "CompositeImplicitAutograd"):
                for key in ("CUDA", "AutogradCUDA"):  # its own derivative is an operator that only a GPU has
                    aten.impl(name, _Kernel(name).decomposed, key, allow_override=True)
            elif _has_kernel(name, "CUDA"):
                aten.impl(name, partial(_no_kernel, name), "CUDA", allow_override=True)
        for key in _OTHER_LAYOUTS:  # a GPU build's kernels for these would turn to its driver
            for name in torch._C._dispatch_get_registrations_for_dispatch_key(key):
                if name.startswith("aten::") and not _has_kernel(name, "CompositeImplicitAutograd"):
                    aten.impl(name, _no_layout, key, allow_override=True)
            everything.fallback(_no_layout, key)
        distributed = collectives.register_kernels()
    everything.fallback(_no_kernel, "CUDA")
    return [aten, everything, distributed]
