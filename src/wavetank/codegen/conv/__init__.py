"""What only a convolution has. `problem` is its public face, which `implicit_gemm` turns into an `im2col_view` of each
tensor. `operands` gives the kernel `loads` and `stores` over those, which find addresses with `index_to_offset`, and in
the main loop with `k_iterator`.
"""
