"""Assembly as text: statements that keep their spelling, and know the instructions that they stand for.

`splitter` cuts the source up, `llvm_listing` asks LLVM what each piece means, and `parser` makes the statements that a
`program` edits and prints. `addresses` and `offsets` keep code addresses true. The `stir` files read and write .stir.
"""
