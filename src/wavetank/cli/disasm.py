"""wavetank disasm"""

from wavetank.asm.disassembly import Line, listing, listing_text
from wavetank.cli import options
from wavetank.cli.output import progress, show, show_json
from wavetank.runtime.module import LoadedKernel


def disasm(
    file: options.File,
    kernel: options.KernelName = None,
    target: options.TargetName = None,
    flags: options.Flags = None,
    compiler: options.Compiler = None,
    rocm: options.Rocm = None,
    as_json: options.Json = False,
) -> None:
    """Print kernels and the functions that they call, with source lines."""
    module = options.open_module(file, target, options.with_rocm(flags, rocm), compiler)
    kernels = options.chosen_kernels(module, kernel)
    if as_json:
        with progress("decoding"):
            document = {"target": module.target, "kernels": [_kernel_document(each) for each in kernels]}
        show_json(document)
        return
    show(f"// {module.target}")
    for each in kernels:
        show("\n" + listing_text(each.code, each.info).rstrip())


def _kernel_document(kernel: LoadedKernel) -> dict[str, object]:
    functions = [
        {"name": name, "instructions": [_line_document(line) for line in lines]}
        for name, lines in listing(kernel.code, kernel.info)
    ]
    return {"name": kernel.name, "functions": functions}


def _line_document(line: Line) -> dict[str, object]:
    return {
        "address": line.instruction.address,
        "bytes": line.instruction.code.hex(),
        "text": line.text,
        "label": line.label,
        "source": line.source and str(line.source),
    }
