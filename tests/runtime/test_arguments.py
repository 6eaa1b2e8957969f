"""Python values as kernel arguments."""

import gc
import struct

import ml_dtypes
import numpy as np
import pytest
from runtime.building import from_file, from_text, output_of, python, zeros

import wavetank as wt

ONE = {"grid": 1, "block": 1}
OPENCL = """
kernel void typed(global float *out, float real, int whole, float2 pair) {
  out[0] = real, out[1] = whole, out[2] = pair.x, out[3] = pair.y;
}
kernel void locals(global uint *out, local char *bytes, local uint4 *vectors) {
  local volatile char fixed[5];
  fixed[out[0]] = 1;
  out[0] = (uint)(size_t)bytes, out[1] = (uint)(size_t)vectors;
}
kernel void picture(read_only image2d_t image) {}
"""


@pytest.fixture(scope="module")
def module():
    return from_file("arguments.hip")


@pytest.fixture(scope="module")
def opencl():
    return from_text("k.cl", OPENCL)


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


def seen_address(module, value, **options):
    out = np.ones(1, np.uint64)
    module["address_of"].launch(out, value, **ONE, **options)
    return int(out[0])


def copy_bytes(module, to, to_stride, source, source_stride, count):
    module["copy_bytes"].launch(to, to_stride, source, source_stride, grid=1, block=count)


@pytest.mark.parametrize("as_numpy", [False, True])
def test_numbers_take_the_size_in_the_metadata(module, as_numpy):
    values = [-128, -300, -(2**31), -(2**40), 2**32 - 1, 0.5, 1.25, 0.1, True]
    types = [np.int8, np.int64, np.int32, np.int64, np.uint32, np.float16, np.float64, np.float64, np.bool_]
    out = np.zeros(9)
    module["scalars"].launch(out, *(t(v) if as_numpy else v for t, v in zip(types, values, strict=True)), **ONE)
    assert out.tolist() == values


@pytest.mark.parametrize("form", ["bytes", "bytearray", "record"])
def test_a_struct_is_passed_as_its_bytes(module, form):
    packed = struct.pack("<b7xdh6x", 7, 2.5, -9)
    record = np.frombuffer(packed, np.dtype("i1,f8,i2", align=True))[0]
    out = np.zeros(4)
    module["structure"].launch(1, {"bytes": packed, "bytearray": bytearray(packed), "record": record}[form], out, **ONE)
    assert out.tolist() == [1, 7, 2.5, -9]


def test_an_integer_becomes_a_float_where_the_type_is_recorded(module, opencl):
    out = np.zeros(4, np.float32)
    opencl["typed"].launch(out, 3, 4, struct.pack("<2f", 5, 6), **ONE)
    assert out.tolist() == [3, 4, 5, 6]
    module["scale"].launch(out, 2, 3, grid=1, block=4)
    assert out.tolist() == [6, 8, 10, 6]


def test_a_scalar_of_another_type_keeps_its_value(module):
    out = np.zeros(9)
    module["scalars"].launch(out, 0, 0, 0, 0, 0, ml_dtypes.bfloat16(1.5), 0, 0, 2, **ONE)
    assert (out[5], out[8]) == (1.5, 1)


def test_types_are_read_from_cxx_symbols():
    source = """
    namespace outer { template <int N, typename... Rest> struct Tile { int size[N]; }; enum Kind { A, B }; }
    namespace outer::inner {
    template <Kind K, typename Index, typename Real>
    __global__ void k(const Tile<2, float, Tile<1>> *, Kind kind, Real real, Index index, __bf16 narrow, float *out) {
      out[0] = kind, out[1] = real, out[2] = index, out[3] = narrow;
    }
    template __global__ void k<B, long, double>(const Tile<2, float, Tile<1>> *, Kind, double, long, __bf16, float *);
    }"""
    kernel, out = from_text("k.hip", source)["k"], np.zeros(4, np.float32)
    for narrow in (4.5, np.float16(4.5), ml_dtypes.bfloat16(4.5)):
        kernel.launch(None, 1, 2, 3, narrow, out, **ONE)
        assert out.tolist() == [1, 2, 3, 4.5]
    with pytest.raises(wt.InputError, match=r"argument 4 \(index\) is of the type long"):
        kernel.launch(None, 1, 2, 3.0, 4.5, out, **ONE)


def test_local_pointers_are_allocated_in_order_and_aligned(opencl):
    out = zeros(2)
    opencl["locals"].launch(out, 20, 64, **ONE)
    assert out.tolist() == [5, 32]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), r"takes 3 arguments \(x: pointer, factor: .*, n: .*\), but got 0"),
        ((zeros(1), 1.0, 1, 1), "takes 3 arguments .* but got 4"),
        (([1.0], 1.0, 1), r"argument 1 \(x\) is a pointer, so it takes an array or None, not list"),
        ((1.0, 1.0, 1), "is a pointer, .* not float"),
        ((4096, 1.0, 1), "4096, which is not the address of any of the buffers"),
        ((zeros(1), zeros(1), 1), r"argument 2 \(factor\) is a value of 4 bytes, .* not an array"),
        ((zeros(1), "2", 1), "not str"),
        ((zeros(1), None, 1), "not NoneType"),
        ((zeros(1), 1j, 1), "not complex"),
        ((zeros(1), b"123", 1), "takes 4 bytes, but got 3"),
        ((zeros(1), np.complex64(1), 1), "is of the type float, of 4 bytes, but got complex64"),
        (
            (zeros(1), 1.0, 1),
            r"argument 1 \(x\) is of the type float\*, but got an array of uint32; give one of float32",
        ),
        ((zeros(1), 1e39, 1), "cannot be the float 1e"),
        ((zeros(1), 1.0, 1.0), r"argument 3 \(n\) is of the type int, but got the float 1.0"),
        ((zeros(1), 1.0, 2**32), "cannot be the integer 4294967296"),
        ((zeros(1), 1.0, -(2**31) - 1), "cannot be the integer -2147483649"),
        ((zeros(1), 1.0, 10**5000), "cannot be the integer"),
        ((np.array([object()]), 1.0, 1), "holds Python objects"),
        ((np.zeros(1, ">f4"), 1.0, 1), "big-endian"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_argument_is_named(module, arguments, message):
    with pytest.raises(wt.InputError, match=message):
        module["scale"].launch(*arguments, **ONE)


def test_wrong_opencl_arguments(opencl):
    with pytest.raises(wt.InputError, match=r"is of the type int, but got the float 1\.5"):
        opencl["typed"].launch(zeros(4), 1.0, 1.5, bytes(8), **ONE)
    with pytest.raises(wt.InputError, match=r"argument 4 \(pair\) is of the type float2, so it takes 8 bytes"):
        opencl["typed"].launch(zeros(4), 1.0, 1, 2.0, **ONE)
    with pytest.raises(wt.InputError, match="takes the number of bytes"):
        opencl["locals"].launch(zeros(2), zeros(2), 4, **ONE)
    with pytest.raises(wt.UnsupportedError, match="image"):
        opencl["picture"].launch(zeros(2), **ONE)


def test_kernels_are_found_by_symbol_or_by_source_name(module):
    assert module["scale"] is module["_Z5scalePffi"] is module.kernels["_Z5scalePffi"]
    assert "scale" in module and "_Z5scalePffi" in module and "sclae" not in module
    with pytest.raises(wt.InputError, match=r"several kernels are called twin.*_Z4twinIiEvPT_"):
        module["twin"]
    with pytest.raises(wt.InputError, match=r"no kernel called 'sclae'; .*_Z5scalePffi"):
        module["sclae"]


def test_addresses_are_aligned_far_apart_and_what_the_kernel_sees(module):
    first, second = np.zeros(1001, np.uint8), np.zeros(3, ml_dtypes.bfloat16)
    assert seen_address(module, None) == 0
    assert seen_address(module, first) == wt.address(first)
    assert wt.address(first) % 256 == wt.address(second) % 256 == 0
    assert abs(wt.address(first) - wt.address(second)) > 1 << 20
    assert seen_address(module, first[7:][::-2]) == wt.address(first) + 1000
    assert seen_address(module, wt.address(first) + 5, buffers=[first]) == wt.address(first) + 5
    with pytest.raises(wt.InputError, match="not list"):
        wt.address([1])


def test_addresses_are_the_same_in_every_run():
    code = "import numpy as np, wavetank as wt; print([wt.address(a) for a in [np.ones(3), np.ones(1 << 20)]])"
    assert output_of(python(code)) == output_of(python(code))


def test_thousands_of_arrays_can_be_alive_at_once_and_their_addresses_come_back():
    arrays = [zeros(1) for _ in range(20_000)]
    addresses = list(map(wt.address, arrays))
    assert len(set(addresses)) == len(arrays)
    del arrays
    gc.collect()
    assert wt.address(zeros(1)) <= min(addresses)


def test_views_are_used_in_place_with_their_own_strides(module):
    source, to = np.arange(40, dtype=np.uint8), np.zeros((10, 3), np.uint8)
    copy_bytes(module, to[:, 1], 3, source[::-4], -4, 10)
    assert to.tolist() == [[0, value, 0] for value in range(39, 0, -4)]
    copy_bytes(module, to.T, 1, np.broadcast_to(np.uint8(9), (30,)), 0, 30)
    assert (to == 9).all()


def test_a_view_has_its_own_bounds(module):
    whole = np.zeros(30, np.uint8)
    with pytest.raises(wt.KernelFault, match=r"1 byte past the end of argument 1 \(to\) \(10 bytes"):
        copy_bytes(module, whole[10:20], 1, np.ones(11, np.uint8), 1, 11)
    assert not whole[20:].any()


def test_two_arguments_may_share_memory(module):
    whole = np.arange(20, dtype=np.uint8)
    frozen = whole[:]
    frozen.flags.writeable = False
    copy_bytes(module, whole[10:], 1, frozen, 1, 10)
    assert whole.tolist() == [*range(10)] * 2


def test_a_mapped_file_is_changed_in_place(module, tmp_path):
    (tmp_path / "data").write_bytes(b"abcdef")
    copy_bytes(module, np.memmap(tmp_path / "data", mode="r+", offset=1), 1, np.frombuffer(b"XY", np.uint8), 1, 2)
    assert (tmp_path / "data").read_bytes() == b"aXYdef"


def test_stored_pointers_reach_the_arrays_in_buffers(module):
    arrays = [np.arange(count, dtype=np.uint32) * 10 for count in range(1, 301)]
    spans = np.array([(wt.address(array), array.size) for array in arrays], np.uint64)
    extra, out = np.array([0, 5], np.uint32), zeros(300)
    arguments = (out, spans, struct.pack("<QI4x", wt.address(extra), 2))
    module["gather"].launch(*arguments, grid=1, block=300, buffers=(array for array in [*arrays, extra]))
    assert out.tolist() == list(range(5, 3000, 10))
    with pytest.raises(wt.KernelFault, match="out of bounds"):
        module["gather"].launch(*arguments, grid=1, block=300, buffers=arrays)
    for buffers, message in ((extra, "must be a list"), (3, "must be a list"), ([extra, 3], r"buffers\[1\] must be")):
        with pytest.raises(wt.InputError, match=message):
            module["gather"].launch(*arguments, grid=1, block=300, buffers=buffers)


def test_tensors_are_used_in_place(module, torch):
    x = torch.ones(2, 4, requires_grad=True)
    module["scale"].launch(x[1, 1:], 3.0, 3, grid=1, block=64)
    assert x.tolist() == [[1, 1, 1, 1], [1, 3, 3, 3]]
    assert wt.address(x.T[1]) == wt.address(x) + 4 == wt.address(x.detach().numpy()) + 4
    with pytest.raises(wt.KernelFault, match="4 bytes past the end"):
        module["scale"].launch(x[0], 1.0, 5, grid=1, block=64)


def test_a_tensors_numpy_view_keeps_its_offset(torch):
    x = torch.ones(8)
    assert wt.address(x[3:].numpy()) == wt.address(x) + 12


def test_tensors_with_no_plain_memory_are_refused(module, torch):
    freed = torch.ones(4)
    freed.untyped_storage().resize_(0)
    refused = {
        "on the device meta": torch.ones(4, device="meta"),
        "only dense": torch.ones(4).to_sparse(),
        "resolve_conj": torch.ones(4, dtype=torch.complex64).conj(),
        "resolve_neg": torch.ones(4, dtype=torch.complex64).conj().imag,
        "storage": freed,
    }
    for message, tensor in refused.items():
        with pytest.raises(wt.InputError, match=message):
            module["scale"].launch(tensor, 1.0, 0, **ONE)
