"""Parameters' types: numbers are converted to them, and arrays of other elements are refused."""

import random
from functools import cache

import ml_dtypes
import numpy as np
import pytest
from runtime.building import HERE, from_file, from_text

import wavetank as wt
from wavetank.binary.elf import Elf
from wavetank.support.byte_range import ByteRange
from wavetank.toolchain.compiler import compile_source

ONE = {"grid": 1, "block": 1}
DTYPES = ["bool", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float16", "bfloat16", "float32", "float64"]
DTYPES += ["complex64", "float8_e4m3fn", "float8_e5m2"]
FLOATS = {"float32", "complex64"}
# What each kernel takes, besides bytes. A symbol has only the names of the second group's types.
PLAIN = {
    **dict.fromkeys(("reals", "vectors", "rows", "reference"), FLOATS),
    "counts": {"int32", "uint32"},
    "halves": {"float16"},
    "bfloats": {"bfloat16"},
    "eights": {"float8_e4m3fn"},
    "flags": {"bool"},
    "quantised": set(),
    "table": {"int64", "uint64"},
    **dict.fromkeys(("anything", "text"), frozenset(DTYPES)),
}
NAMED = {
    "modes": {"int16", "uint16"},
    "points": FLOATS,
    "tagged": FLOATS | {"int32", "uint32"},
    "own": {"int16", "uint16", "float16", "bfloat16"},
}


@cache
def built(*flags):
    return compile_source(HERE / "types.hip", "gfx942", flags)


@pytest.fixture(params=["source", "DWARF 4", "DWARF 5"])
def module(request):
    if request.param == "source":
        return from_file("types.hip")
    return wt.load(built(f"-gdwarf-{request.param[-1]}", "-fstandalone-debug"))


def takes(kernel, *arguments):
    try:
        kernel.launch(*arguments, **ONE)
    except wt.InputError as error:
        assert "is of the type" in str(error)
        return False
    return True


def dtypes_taken(kernel):
    assert all(takes(kernel, np.zeros(4, dtype)) for dtype in ("i1", "u1", "V1", "V8"))
    return {name for name in DTYPES if takes(kernel, np.zeros(4, name))}


@pytest.mark.parametrize("kind", [int, np.int8, np.uint32, np.int64, float, np.float16, ml_dtypes.bfloat16, np.float32])
def test_a_number_of_any_type_becomes_a_float(module, kind):
    out = np.zeros(6)
    module["numbers"].launch(out, *map(kind, (2, 3, 4, 5)), np.int8(6), 2, **ONE)
    assert out.tolist() == [2, 3, 4, 5, 6, 1]


@pytest.mark.parametrize("value", [2.5, np.float32(2), ml_dtypes.bfloat16(2), np.complex64(2)], ids=repr)
def test_an_integer_takes_no_float(module, value):
    assert not takes(module["numbers"], np.zeros(6), 0, 0, 0, 0, value, 0)


def test_a_symbol_gives_a_templates_types_however_often_they_appear():
    out = np.zeros(7)
    wt.load(built())["templated"].launch(out, 1, 2, 3, 4, 5, 1, None, 7, **ONE)
    assert out.tolist() == [1, 2, 3, 4, 5, 1, 7]


def test_enums_and_structs_by_value(module):
    out, own = np.zeros(5, np.float32), ml_dtypes.bfloat16(1)
    arguments = [out, 1, 2, own, 1, np.complex64(3 + 4j)]
    module["wrapped"].launch(*arguments, **ONE)
    assert out.tolist() == [1, 2, 0x3F80, 0x38, 4]
    for place, wrong in ((1, 1.0), (3, 1), (3, 1.0), (5, 1), (5, np.float64(1)), (5, np.zeros(1, "i4,i4")[0])):
        assert not takes(module["wrapped"], *arguments[:place], wrong, *arguments[place + 1 :])
    with pytest.raises(wt.InputError, match="cannot be the float 1000"):
        module["wrapped"].launch(out, 1, 2, own, 1000, bytes(8), **ONE)


@pytest.mark.parametrize("prefix", ["", "c_"])
def test_the_arrays_that_each_pointer_takes(module, prefix):
    assert {name: dtypes_taken(module[prefix + name]) for name in PLAIN | NAMED} == PLAIN | NAMED


def test_a_symbol_alone_refuses_only_what_it_knows_to_be_wrong():
    module = wt.load(built())
    assert {name: dtypes_taken(module[name]) for name in PLAIN} == PLAIN
    assert all(dtypes_taken(module[name]) == set(DTYPES) for name in (*NAMED, "c_reals"))


def test_a_structured_array_is_judged_by_its_fields(module):
    assert takes(module["tagged"], np.zeros(1, [("point", "f4", 2), ("tag", "u4")]))
    assert not takes(module["tagged"], np.zeros(1, [("point", "f8", 2), ("tag", "u4")]))


def test_raw_items_are_judged_by_their_width(module):
    taken = {name for name in PLAIN if takes(module[name], np.zeros(4, "V2"))}
    assert taken == {"halves", "bfloats", "eights", "flags", "quantised", "anything", "text"}


def test_a_tensor_is_judged_as_an_array_is():
    torch, module = pytest.importorskip("torch"), from_file("types.hip")
    for name, expected in PLAIN.items():
        assert {each for each in DTYPES if takes(module[name], torch.empty(4, dtype=getattr(torch, each)))} == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("k.cl", "typedef float real;\nkernel void k(global real *x, real a) { *x = a; }"),
        ("k.c", "__attribute__((amdgpu_kernel)) void k(float *x, float a) { *x = a; }"),
        ("k.hip", "KERNEL void k(float *x, float a) { *x = a; }"),
        ("k.hip", "struct T { using R = float; };\n"
         "template <class S> __global__ void k(float *x, typename S::R a) { *x = a; }\n"
         "template __global__ void k<T>(float *, float);"),
    ],
    ids=["OpenCL typedef", "C", "linkage from a macro", "dependent type"],
)  # fmt: skip
def test_each_language_gives_its_types(name, text):
    flags = ['-DKERNEL=extern "C" __global__', "-g0"]
    kernel, x = from_text(name, text, "gfx942", *flags)["k"], np.zeros(1, np.float32)
    kernel.launch(x, 2, **ONE)
    assert x[0] == 2 and not takes(kernel, np.zeros(1), 2)


def test_llvm_ir_gives_the_types_of_numbers():
    text = """define amdgpu_kernel void @"k.1"(ptr addrspace(1) align 4 %x, ; a comment, with a comma
        <2 x float> %pair, { i32, i32 } %both, float noundef %a, i32 %n) {
      store float %a, ptr addrspace(1) %x
      ret void
    }"""
    kernel, x = from_text("k.ll", text)["k.1"], np.zeros(1, np.float32)
    kernel.launch(x, bytes(8), bytes(8), 2, 0, **ONE)
    assert x[0] == 2 and not takes(kernel, x, bytes(8), bytes(8), 2, 0.5)


def test_tritons_llvm_ir_gives_every_width_of_integer():
    triton = pytest.importorskip("triton")
    from triton import language as tl
    from triton.backends.compiler import GPUTarget

    @triton.jit
    def k(out, wide, narrow):
        tl.store(out, wide + narrow.to(tl.int64))

    source = triton.compiler.ASTSource(k, {"out": "*i64", "wide": "i64", "narrow": "bf16"})
    text = triton.compile(source, target=GPUTarget("hip", "gfx942", 64)).asm["llir"]
    kernel, out = from_text("k.ll", text)["k"], np.zeros(1, np.int64)
    kernel.launch(out, 1 << 40, 2, None, None, grid=1, block=256)
    assert out[0] == (1 << 40) + 2
    with pytest.raises(wt.InputError, match=r"long\*, but got an array of int32"):
        kernel.launch(np.zeros(2, np.int32), 1, 2, None, None, grid=1, block=256)


def test_reading_types_does_not_change_the_code():
    assert from_file("types.hip")["numbers"].disassemble() == wt.load(built())["numbers"].disassemble()


def test_damaged_debug_information_does_not_stop_a_launch():
    data, rng = built("-gdwarf-5", "-fstandalone-debug"), random.Random(3)
    for name in (".debug_info", ".debug_abbrev") * 8:
        (section,), damaged = Elf(ByteRange.of(data)).sections_named(name), bytearray(data)
        for _ in range(12):
            damaged[section.offset + rng.randrange(section.size)] = rng.randrange(256)
        wt.load(bytes(damaged))["c_tagged"].launch(np.zeros(12, np.uint8), **ONE)
