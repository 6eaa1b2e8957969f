"""The parts that a tiled matrix product is put together from."""
