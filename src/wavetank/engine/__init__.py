"""Runs kernels: native handlers, device memory, and the threads that workgroups run on."""
