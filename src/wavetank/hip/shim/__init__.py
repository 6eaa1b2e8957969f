"""The libamdhip64 that is preloaded into the program. `shim.h` lists the C files in the order that they build on each
other, `stubs` generates a forwarding function for each entry point and compiles it all, and `build` caches the result.
Two small libraries go with it: `loader` makes the dynamic loader find it, and `driver` shows the driver's files.
"""
