"""wavetank info"""

from math import prod
from typing import Annotated, Any

import typer

from wavetank.binary import list_targets, plain_name
from wavetank.cli import options
from wavetank.cli.output import columns, counted, progress, show, show_json
from wavetank.errors import InputError
from wavetank.profile.code_summary import resources_of
from wavetank.runtime.module import LoadedKernel
from wavetank.runtime.signature import Parameter
from wavetank.target import TARGETS

# Past these, a file gets one row for each kernel, and its code is not decoded.
_MOST_KERNELS_IN_FULL = 16
_MOST_BYTES_DECODED = 256 * 1024

Document = dict[str, Any]


def info(
    file: options.File,
    kernel: options.KernelName = None,
    target: options.TargetName = None,
    block: Annotated[
        str | None, typer.Option(metavar="X[,Y[,Z]]", help="Workgroup size for occupancy; the largest by default.")
    ] = None,
    lds: options.DynamicLds = 0,
    flags: options.Flags = None,
    compiler: options.Compiler = None,
    rocm: options.Rocm = None,
    as_json: options.Json = False,
) -> None:
    """Show kernels' arguments, resources, occupancy and unsupported instructions."""
    flags = options.with_rocm(flags, rocm)
    items = None if block is None else prod(options.dimensions("--block", block))
    if target is None and not (kernel or block or lds or flags or compiler or options.is_source(file)):
        targets = list_targets(file)
        if len(targets) > 1:
            _show_targets(targets, as_json)
            return
    module = options.open_module(file, target, flags, compiler)
    kernels = options.chosen_kernels(module, kernel)
    code_bytes = sum(each.info.code_size for each in kernels)
    decode = kernel is not None or code_bytes <= _MOST_BYTES_DECODED
    in_full = decode and len(kernels) <= _MOST_KERNELS_IN_FULL
    with progress("reading"):
        documents = [_describe(each, items, lds, decode=decode) for each in kernels]
        if as_json or in_full:
            for each, document in zip(kernels, documents, strict=True):
                document["arguments"] = each.parameters and list(map(_argument, each.parameters))
    if as_json:
        show_json({"target": module.target, "kernels": documents})
    else:
        heading = f"{module.target}: {counted(len(kernels), 'kernel')}"
        lines = [line for each in documents for line in _details(each)] if in_full else _summary(documents, decode)
        show("\n".join([heading, *lines]))


def _show_targets(targets: list[str], as_json: bool) -> None:
    if as_json:
        show_json({"targets": targets})
    else:
        rows = [f"  {name}" if name in TARGETS else f"  {name} (not supported)" for name in targets]
        show("\n".join([f"There is code for {len(targets)} targets; choose one with --target.", *rows]))


def _describe(kernel: LoadedKernel, items: int | None, dynamic_lds: int, *, decode: bool) -> Document:
    code, details = kernel.code, kernel.info
    descriptor, target = details.descriptor, code.target
    if items is not None and not 1 <= items <= details.max_workgroup_size:
        raise InputError(f"--block has {items:,} work-items; {kernel.name} allows 1 to {details.max_workgroup_size:,}")
    items = items or prod(details.required_workgroup_size or (details.max_workgroup_size,))
    if (lds := descriptor.lds_size + dynamic_lds) > target.lds_per_workgroup:
        raise InputError(
            f"{kernel.name} would need {lds:,} bytes of LDS; {target.name} has {target.lds_per_workgroup:,}"
        )
    resident = resources_of(details, target, items, dynamic_lds)
    return {
        "name": kernel.name,
        "code_object_version": code.version,
        "code_bytes": details.code_size,
        "wave_size": descriptor.wave_size,
        "max_workgroup_size": details.max_workgroup_size,
        "required_workgroup_size": details.required_workgroup_size,
        "vgprs": details.vgpr_count,
        "agprs": details.agpr_count,
        "sgprs": details.sgpr_count,
        "vgpr_spills": details.vgpr_spills,
        "sgpr_spills": details.sgpr_spills,
        "lds_bytes": descriptor.lds_size,
        "scratch_bytes": descriptor.scratch_size,
        "dynamic_stack": details.uses_dynamic_stack,
        "occupancy": {
            "waves_per_simd": resident.waves_per_simd,
            "max_waves_per_simd": target.waves_per_simd,
            "limited_by": resident.limited_by,
            "workgroup_size": items,
        },
        "unsupported": kernel.unsupported if decode else None,
    }


def _argument(parameter: Parameter) -> Document:
    argument = parameter.argument
    return {
        "name": argument.name,
        "kind": argument.kind,
        "type": parameter.type_name,
        "offset": argument.offset,
        "size": argument.size,
    }


def _details(kernel: Document) -> list[str]:
    name, resident = kernel["name"], kernel["occupancy"]
    required = kernel["required_workgroup_size"]
    workgroup = " x ".join(map(str, required)) if required else f"up to {kernel['max_workgroup_size']:,}"
    accumulators = f" ({kernel['agprs']} of them AGPRs)" if kernel["agprs"] else ""
    limiters = f"; limited by {' and '.join(resident['limited_by'])}" if resident["limited_by"] else ""
    arguments = columns([_argument_row(*each) for each in enumerate(kernel["arguments"] or (), 1)])
    first, *others = arguments or ["unknown: there is no metadata" if kernel["arguments"] is None else "none"]
    stack = ", and a stack" if kernel["dynamic_stack"] else ""
    rows = [
        ("arguments", first),
        *(("", other) for other in others),
        ("code", f"{kernel['code_bytes']:,} bytes, code object version {kernel['code_object_version']}"),
        ("workgroup", f"{workgroup} work-items, in waves of {kernel['wave_size']}"),
        ("registers", f"{kernel['vgprs']} VGPRs{accumulators}, {kernel['sgprs'] or 'unknown'} SGPRs"),
        ("spills", f"{kernel['vgpr_spills']} VGPRs, {kernel['sgpr_spills']} SGPRs"),
        ("LDS", f"{kernel['lds_bytes']:,} static bytes"),
        ("scratch", f"{kernel['scratch_bytes']:,} bytes a work-item" + stack),
        (
            "occupancy",
            f"{resident['waves_per_simd']} of {resident['max_waves_per_simd']} waves a SIMD, "
            f"in workgroups of {resident['workgroup_size']:,}{limiters}",
        ),
        ("unsupported", ", ".join(kernel["unsupported"]) or "nothing"),
    ]
    title = name if plain_name(name) == name else f"{plain_name(name)} ({name})"
    return ["", title, *(f"  {line}" for line in columns(rows))]


def _argument_row(number: int, argument: Document) -> tuple[object, ...]:
    kind = argument["kind"] + (f" ({argument['type']})" if argument["type"] else "")
    return number, argument["name"] or "-", kind, f"{argument['size']} bytes at offset {argument['offset']}"


def _summary(kernels: list[Document], decoded: bool) -> list[str]:
    rows: list[tuple[object, ...]] = [("code", "VGPRs", "SGPRs", "LDS", "scratch", "waves", "limited by", "kernel")]
    for kernel in kernels:
        resources = (kernel[key] for key in ("code_bytes", "vgprs", "sgprs", "lds_bytes", "scratch_bytes"))
        resident = kernel["occupancy"]
        name = kernel["name"] + (f" (unsupported: {', '.join(kernel['unsupported'])})" if kernel["unsupported"] else "")
        rows.append((*resources, resident["waves_per_simd"], ", ".join(resident["limited_by"]) or "-", name))
    hint = "Name a kernel to see its arguments" + ("." if decoded else " and any instructions that cannot run.")
    return [*columns(rows), hint]
