"""Races between the operations of a whole program. A front end puts each in an `order`, and gives its `accesses`, as
`spans` of bytes, to `races`, which keeps a `history`. A kernel's come from `recorder`, which is compiled. Between
devices, `scopes` judges each hand-off too, by what `fences` has seen of both kernels.
"""
