"""Assembly text, with no knowledge of GEMMs. `builder` collects instructions and allocates registers; `arithmetic`,
`packing` and `thread_index` write short sequences with it; and `kernel_file` adds the descriptor and the metadata.
"""
