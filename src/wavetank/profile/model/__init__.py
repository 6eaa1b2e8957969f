"""The recorder, and the cache and timing models that replay its trace. Their loops are compiled with Numba."""
