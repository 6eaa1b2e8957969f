"""Small sources, and containers built around their code from the published layouts."""

import shutil
import struct
import subprocess
import tempfile
import zlib
from functools import cache
from pathlib import Path

import msgpack
import pytest
import zstandard

from wavetank.binary import find_code_objects
from wavetank.toolchain.compiler import compile_source
from wavetank.toolchain.tools import bundled_tool, link_object

SCALE = """\
__device__ int table[4] = {10, 20, 30, 40};
__device__ int *second = &table[1];
__device__ int zeros[100];
__device__ __attribute__((noinline)) int look_up(int i) { return second[i] + zeros[i]; }
extern "C" __global__ void __launch_bounds__(128) scale(const float *in, float *out, short factor) {
  __shared__ float staged[128];
  staged[threadIdx.x] = in[threadIdx.x + blockDim.x * blockIdx.x];
  __syncthreads();
  out[threadIdx.x] = staged[127 - threadIdx.x] * factor + look_up(factor);
}
"""


def assembly(body="s_endpgm", directives="", name="k", accumulators=False):
    """A kernel with a descriptor, but no metadata and no .size."""
    return f"""\
.text
.globl {name}
.p2align 8
{name}:
{body}
.rodata
.p2align 6
.amdhsa_kernel {name}
.amdhsa_next_free_vgpr 21
.amdhsa_next_free_sgpr 16
{".amdhsa_accum_offset 12" if accumulators else ""}
{directives}
.end_amdhsa_kernel
"""


@cache
def build(text, name, target, *flags):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, name)
        path.write_text(text)
        return compile_source(path, target, flags)


def load(data, target=None):
    (code,) = find_code_objects(data, target, link_object)
    return code


def scale(target="gfx942", *flags):
    return build(SCALE, "scale.hip", target, *flags)


def tiny(target, name="k"):
    return build(assembly(name=name, accumulators=target.startswith("gfx9")), "k.s", target)


def run(*command):
    return subprocess.run([str(part) for part in command], check=True, capture_output=True, text=True).stdout


def llvm_tool(name):
    return shutil.which(f"{name}-22") or pytest.skip(f"{name}-22 is not installed")


def relocatable(directory, text, *flags, triple="amdgcn-amd-amdhsa"):
    (directory / "object.s").write_text(text)
    output = directory / "object.o"
    run(*bundled_tool("clang"), f"--target={triple}", *flags, "-c", directory / "object.s", "-o", output)
    return output


def host_object(directory, fat_binary, section=".hip_fatbin"):
    (directory / "fat.bin").write_bytes(fat_binary)
    text = f'.section {section},"a"\n.p2align 12\n.incbin "{(directory / "fat.bin").as_posix()}"\n'
    return relocatable(directory, text, triple="x86_64-linux-gnu")


def bundle(code_by_target):
    entries = {b"host-x86_64-unknown-linux-gnu-": b""}
    entries |= {f"hipv4-amdgcn-amd-amdhsa--{target}".encode(): code for target, code in code_by_target.items()}
    table = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries))
    offset = len(table) + sum(24 + len(name) for name in entries)
    for name, code in entries.items():
        table += struct.pack("<QQQ", offset, len(code), len(name)) + name
        offset += len(code)
    return table + b"".join(entries.values())


def compressed(data, version=3, method="zstd", declared=None):
    payload = zlib.compress(data) if method == "zlib" else zstandard.compress(data)
    size = len(data) if declared is None else declared
    if version == 1:
        sizes = struct.pack("<I", size)
    elif version == 2:
        sizes = struct.pack("<II", 24 + len(payload), size)
    else:
        sizes = struct.pack("<QQ", 32 + len(payload), size)
    return b"CCOB" + struct.pack("<HH", version, method == "zstd") + sizes + bytes(8) + payload


def kpack_table(units, scheme="zstd-per-kernel"):
    """An archive's body and its table. `units` has each unit's code by its target."""
    codes = [code for by_target in units.values() for code in by_target.values()]
    ordinals = iter(range(len(codes)))
    contents = {
        name: {
            target: {"type": "hsaco", "ordinal": next(ordinals), "original_size": len(code)}
            for target, code in by_target.items()
        }
        for name, by_target in units.items()
    }
    table = {"format_version": 1, "group_name": "g", "gfx_arch_family": "f", "compression_scheme": scheme}
    table |= {"gfx_arches": sorted({target for each in units.values() for target in each}), "toc": contents}
    if scheme == "none":
        blobs = [{"offset": 64 + sum(map(len, codes[:at])), "size": len(code)} for at, code in enumerate(codes)]
        return b"".join(codes), table | {"blobs": blobs}
    frames = map(zstandard.compress, codes)
    body = struct.pack("<I", len(codes)) + b"".join(struct.pack("<I", len(frame)) + frame for frame in frames)
    return body, table | {"zstd_offset": 64, "zstd_size": len(body)}


def kpack_file(body, table):
    return struct.pack("<4sIQ48x", b"KPAK", 1, 64 + len(body)) + body + msgpack.packb(table)


def kpack(units, scheme="zstd-per-kernel"):
    return kpack_file(*kpack_table(units, scheme))


def kpack_marker(name, *paths):
    return msgpack.packb({"kpack_search_paths": paths, "kernel_name": name})


def patched(data, offset, layout, *values):
    result = bytearray(data)
    struct.pack_into(layout, result, offset, *values)
    return bytes(result)


def with_metadata(document):
    """The kernel `k`, with any document at all as its metadata note."""
    note = msgpack.packb(document)
    text = f"""
.section .note,"a",@note
.p2align 2
.long 7, {len(note)}, 32
.asciz "AMDGPU"
.p2align 2
.byte {",".join(map(str, note))}
.p2align 2
"""
    return build(assembly() + text, "k.s", "gfx1100")
