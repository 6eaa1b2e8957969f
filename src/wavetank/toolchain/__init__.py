"""The calls to clang and lld.

`compiler` turns a source file into a code object, with the bundled `headers`, and hands assembly to `assembler`. Both
start their programs through `tools`. `expansion` first refuses assembly that would expand without end, by way of
`input_limits`, `expressions` and `includes`. `source_types` and `ir_types` ask clang for kernels' parameter types.
`rocm` finds AMD's headers and device libraries, where they are asked for, and `build_cache` keeps slow results.
The two workarounds make up for what the bundled LLVM lacks.
"""
