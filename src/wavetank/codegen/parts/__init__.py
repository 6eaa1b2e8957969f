"""The parts of a tiled GEMM, in the order that data takes.

`workgroup_mapping` and `split_k` pick the work. `main_loop` drives `loaders` (`global_reads`, `tensor_reads`,
`element_reads`), whose `local_writes` fill `lds`, and `local_reads`, which feed the `mma` over the `macro_tile`.
`accumulator_loop`, `conversions` and `writeback` then store the results.
"""
