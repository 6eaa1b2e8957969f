"""Run under wavetank exec, on two gfx1250s. It makes calls that HIP 7.1's header lacks, or that need both."""

import ctypes as c
import os
import struct
import sys

hip = c.CDLL("libamdhip64.so.7")
PAGE, CLUSTER_DIMENSION, INVALID_CONFIGURATION, ILLEGAL_ADDRESS = 1 << 16, 4, 9, 700


def status(name, *arguments):
    return getattr(hip, name)(*(c.c_size_t(each) if isinstance(each, int) else each for each in arguments))


def call(name, *arguments):
    assert (found := status(name, *arguments)) == 0, (name, found)


def result(name, *arguments):
    out = c.c_size_t()
    call(name, c.byref(out), *arguments)
    return out.value


def launch(kernel, out, cluster):
    attribute = c.create_string_buffer(struct.pack("i4x3I", CLUSTER_DIMENSION, cluster, 1, 1), 72)
    configuration = struct.pack("7I2QI", 4, 1, 1, 1, 1, 1, 0, 0, c.addressof(attribute), 1)
    return status("hipDrvLaunchKernelEx", configuration, kernel, c.byref(c.pointer(c.c_size_t(out))), 0)


def fetch(address):
    call("hipMemcpy", values := (c.c_int * 4)(), address, 16, 4)
    return list(values)


library = result("hipLibraryLoadFromFile", sys.argv[1].encode(), 0, 0, 0, 0, 0, 0)
kernel = result("hipLibraryEnumerateKernels", 1, library)
assert c.string_at(result("hipKernelGetName", kernel)) == b"rank" and result("hipKernelGetLibrary", kernel) == library

spare = result("hipOccupancyAvailableDynamicSMemPerBlock", kernel, 4, 32)
resident = [result("hipOccupancyMaxActiveBlocksPerMultiprocessor", kernel, 32, lds) for lds in (spare, spare + 1)]
assert resident == [4, 3], resident

# The memory is device 1's, and a mapping decides who may use it.
physical = result("hipMemCreate", PAGE, struct.pack("4i16x", 1, 0, 1, 1), 0)
address = result("hipMemAddressReserve", PAGE, 0, 0, 0)
call("hipMemMap", address, PAGE, 0, physical, 0)
call("hipMemSetAccess", address, PAGE, struct.pack("6i", 1, 1, 3, 1, 0, 3), 2)
assert result("hipPointerGetAttribute", 9, address) == 1
assert launch(kernel, address, 2) == 0 and fetch(address) == [0, 1, 0, 1]
assert launch(kernel, address, 4) == 0 and fetch(address) == [0, 1, 2, 3]
assert launch(kernel, address, 3) == INVALID_CONFIGURATION

# A pool on device 1 is opened to device 0.
pool = result("hipMemPoolCreate", struct.pack("4i72x", 1, 1, 1, 1))
pooled = result("hipMallocFromPoolAsync", 16, pool, 0)
call("hipMemPoolSetAccess", pool, struct.pack("3i", 1, 0, 3), 1)
assert launch(kernel, pooled, 2) == 0 and fetch(pooled) == [0, 1, 0, 1]
call("hipMemPoolExportPointer", ticket := c.create_string_buffer(64), pooled)
descriptor = result("hipMemPoolExportToShareableHandle", pool, 1, 0)
if not (child := os.fork()):
    imported = result(
        "hipMemPoolImportPointer", result("hipMemPoolImportFromShareableHandle", descriptor, 1, 0), ticket
    )
    assert fetch(imported) == [0, 1, 0, 1]
    call("hipMemsetD32", imported, 7, 4)
    call("hipFree", imported)
    sys.exit()
assert os.waitpid(child, 0)[1] == 0
assert fetch(pooled) == [7] * 4

call("hipMemSetAccess", address, PAGE, struct.pack("3i", 1, 0, 0), 1)
assert launch(kernel, address, 1) == 0 and status("hipDeviceSynchronize") == ILLEGAL_ADDRESS
print("done")
